"""The recourse methods that a benchmark compares, and what each of them is given."""

"""From settings and training data to a fit, and from rows to their outcomes."""

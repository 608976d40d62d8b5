"""What a benchmark runs on: tables, models, and the cells that combine them."""

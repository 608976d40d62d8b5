"""The space of admissible models: changes, training, and batched prediction."""

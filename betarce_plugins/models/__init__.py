"""Calling one model, retraining it, and the bank that owns the retrained ones."""

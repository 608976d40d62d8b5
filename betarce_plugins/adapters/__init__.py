"""Adapters translate in, call BetaRCE and translate out. Import the one that you need."""

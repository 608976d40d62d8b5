"""Scores for many points at once, from fast stand-ins where those fit. They decide nothing."""

from .scorer import Scorer

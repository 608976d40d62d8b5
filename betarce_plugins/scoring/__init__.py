"""Scores for many points at once, from fast scorers where possible. They decide no vote."""

from .scorer import Found, Scorer

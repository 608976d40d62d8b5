"""The page for a model-risk reviewer. It is made from the evidence alone."""

from .page import write_review

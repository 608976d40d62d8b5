"""Given two of delta, confidence and the number of models, print the third."""

from __future__ import annotations

import argparse
import math

from ..certification import GUARANTEES, MAX_MODELS, Guarantee, max_confidence, max_delta


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--delta", type=float, help="the share of retrained models, such as 0.9")
    parser.add_argument("--confidence", type=float, help="of the claim, such as 0.9")
    parser.add_argument("--n-models", "-k", type=int, help="the models that the test counts")


def run(arguments: argparse.Namespace) -> int:
    delta, confidence, k = arguments.delta, arguments.confidence, arguments.n_models
    if [delta, confidence, k].count(None) != 1:
        raise ValueError("give exactly two of --delta, --confidence and --n-models.")
    for guarantee in GUARANTEES.values():
        bound = guarantee.bound
        if delta is None:
            answer = f"delta up to {_rounded_down(max_delta(k, confidence, bound=bound))}"
        elif confidence is None:
            answer = f"confidence up to {_rounded_down(max_confidence(k, delta, bound=bound))}"
        else:
            answer = _models_needed(delta, confidence, guarantee)
        print(f"{guarantee.name:8}({bound} bound): {answer}")
    return 0


def _models_needed(delta: float, confidence: float, guarantee: Guarantee) -> str:
    usual = guarantee.default_voters(delta, confidence)
    answer = f"at least {guarantee.fewest_voters(delta, confidence)} models"
    if guarantee.has_search_models:
        answer += f"; by default {usual}, and {guarantee.default_search_models} more to search"
    return answer + (f" (the limit is {MAX_MODELS})" if usual > MAX_MODELS else "")


def _rounded_down(share: float) -> str:
    return f"{min(math.floor(share * 1e4), 9999) / 1e4:.4f}"  # so that the printed value works

"""A target and its cut-off in words, for the summary and the page."""

from __future__ import annotations

from typing import Iterable

from .._types import Label
from ..postprocessor.outcomes import Answer
from ..targets import Between, HasClass, HasProbability, InTopShare, Target, labels_of


def goal(answer: Answer, target: Target) -> str:
    words, deployed = answer.batch.schema.words, answer.fitted.deployed.predictor

    def named(labels: Iterable[Label]) -> str:
        labels = list(labels)
        kind = "" if all(label in words.labels for label in labels) else "the class "
        return kind + " or ".join(map(words.quoted, labels))

    if not isinstance(target, (HasClass, HasProbability, InTopShare)):
        assert isinstance(target, Between)
        ends = (("at least", target.low), ("at most", target.high))
        limits = [f"{side} {end:.12g}" for side, end in ends if end is not None]
        return f"a prediction of {' and '.join(limits)}"
    wanted = named(labels_of(target.label))
    if isinstance(target, HasClass):
        return f"{wanted}, at the cut-off of the model's own predict"
    if isinstance(target, InTopShare):
        return (
            f"{wanted}, at the cut-off that accepts {100 * target.share:.6g}% of the training "
            "rows, which each model sets anew; the deployed model's is a probability of "
            f"{deployed.cutoffs[target.key]:.4g}"
        )
    other = named(label for label in deployed.classes if label not in labels_of(target.label))
    if target.other_below is not None:
        return f"{wanted}, with a probability below {target.other_below:g} for {other}"
    least = f"a probability of at least {target.threshold:g} for {wanted}"
    # A cut-off that was meant for the other class would be easy to miss.
    lenient = f", which leaves up to {1 - target.threshold:g} for {other}"
    return least + (lenient if target.threshold < 0.5 else "")

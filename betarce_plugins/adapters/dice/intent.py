"""What DiCE was asked to reach, as our targets."""

from __future__ import annotations

import math
import numbers
import warnings
from typing import NamedTuple, Sequence, Union

from ... import Between
from ..._support import as_float, check_share
from ..._types import HostObject, Label

DesiredClass = Union[int, str]  # a class's index, or "opposite"
USUAL_THRESHOLD = 0.5
# DiCE's thresholds on the second class, for when the given one lies on the wrong side of 0.5.
_FALLBACK_TO_FIRST, _FALLBACK_TO_SECOND = 0.25, 0.75


class Desire(NamedTuple):
    """DiCE's arguments on success. Earlier results record their own class and range."""

    desired_class: DesiredClass | None
    desired_range: Sequence[float] | None
    stopping_threshold: float

    def towards(self, target: Label, classes: list[Label]) -> Desire:
        """With the post-processor's own `target`, if it has one and the call names none."""
        if isinstance(target, Between) and self.desired_range is None:
            low = -math.inf if target.low is None else target.low
            return self._replace(
                desired_range=[low, math.inf if target.high is None else target.high]
            )
        if target is None or isinstance(target, Between):
            return self
        if target not in classes:
            raise ValueError(f"target {target!r} is no class of the model. Choose from {classes}.")
        is_named = self.desired_class is not None
        return self if is_named else self._replace(desired_class=classes.index(target))

    def check(self, classes: list[Label]) -> None:
        """`classes` is empty for a regressor."""
        threshold = check_share("stopping_threshold", self.stopping_threshold)
        if not classes:
            if threshold != USUAL_THRESHOLD or self.desired_class not in (None, "opposite"):
                raise ValueError(
                    "A regressor takes desired_range, but no desired_class or stopping_threshold."
                )
            if self.desired_range is not None:
                interval(self.desired_range)
            return
        if self.desired_range is not None:
            raise ValueError("desired_range is for regressors. Pass desired_class.")
        if self.desired_class is not None:
            requested_label(self.desired_class, classes)
        if len(classes) > 2 and threshold != USUAL_THRESHOLD:
            warnings.warn(
                "Among more than two classes, stopping_threshold has no effect, in DiCE or here: "
                "the target must be the model's prediction. To certify a probability, call "
                "explainer.rce.robustify(..., threshold=).",
                stacklevel=4,
            )

    def for_everybody(self, classes: list[Label]) -> tuple[Label, float | None]:
        """One target and its threshold, for a call without queries to take the opposite of."""
        self.check(classes)
        if not classes:
            return interval(self.desired_range), None
        if self.desired_class is None or self.desired_class == "opposite":
            raise ValueError(f"Pass desired_class=, the index into {classes} that people want.")
        target = requested_label(self.desired_class, classes)
        thresholds = self.thresholds([target], classes)
        return target, None if thresholds is None else thresholds[0]

    def for_dice(self, own: Label, classes: list[Label]) -> DesiredClass:
        """One query's `desired_class`. DiCE would take the opposite of its likeliest class."""
        if classes and self.desired_class == "opposite":
            return 1 - classes.index(own)
        if isinstance(self.desired_class, numbers.Integral):
            return int(self.desired_class)
        return "opposite"

    def thresholds(self, targets: Sequence[Label], classes: list[Label]) -> list[float] | None:
        """The probability that each row's target must reach; None if `predict` decides."""
        given = as_float(self.stopping_threshold)
        if given == USUAL_THRESHOLD or len(classes) > 2:
            return None
        # DiCE's number is always the probability of the second class: at least it, or at most.
        to_first = round(1 - (given if given < USUAL_THRESHOLD else _FALLBACK_TO_FIRST), 12)
        to_second = given if given > USUAL_THRESHOLD else _FALLBACK_TO_SECOND
        return [to_first if target == classes[0] else to_second for target in targets]


def interval(desired_range: Sequence[float] | None) -> Between:
    if desired_range is None or len(desired_range) != 2:
        raise ValueError(f"A regressor needs desired_range=[low, high]; got {desired_range!r}.")
    return Between(*desired_range)


def requested_label(desired_class: DesiredClass, classes: list[Label]) -> Label:
    """The label for DiCE's `desired_class`, which is an index; None for "opposite"."""
    if isinstance(desired_class, str) and desired_class == "opposite":
        if len(classes) > 2:
            raise ValueError(f'"opposite" is unclear among {classes}. Pass a class\'s index.')
        return None
    if not isinstance(desired_class, numbers.Integral) or not 0 <= int(desired_class) < len(
        classes
    ):
        raise ValueError(
            f'desired_class must be "opposite" or an index into {classes}, as in DiCE; got '
            f"{desired_class!r}."
        )
    return classes[int(desired_class)]


def recorded_label(example: HostObject, outcomes: list[Label], classes: list[Label]) -> Label:
    """The label that an earlier result was aimed at; None for the opposite of the query's."""
    stored = example.desired_class
    if stored not in classes:
        return classes[stored] if isinstance(stored, int) and stored < len(classes) else None
    was_loaded = not hasattr(example.data_interface, "feature_names")
    if len(classes) > 2 or not was_loaded or example.test_pred not in classes:
        return stored
    # JSON keeps only the last query's class, so for the others it may be the wrong one.
    if stored == example.test_pred and all(outcome == stored for outcome in outcomes):
        return stored
    return classes[1 - classes.index(example.test_pred)]

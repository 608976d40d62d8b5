"""What a call asks of DiCE, and the targets that this means for BetaRCE."""

from __future__ import annotations

import math
import warnings
from dataclasses import replace
from numbers import Integral
from typing import Mapping, NamedTuple, Sequence, Union

from dice_ml.diverse_counterfactuals import CounterfactualExamples

from ... import BetaRCE, Between
from ..._support import as_float, check_share
from ..._types import Label
from ..toolkit import NoEffectWarning
from .tables import shown

DesiredClass = Union[int, str]  # a class's index, or "opposite"
FeaturesToVary = Union[str, Sequence[str]]  # names, or "all"
PermittedRange = Mapping[str, Sequence[Label]]
FeatureWeights = Union[str, Mapping[str, float]]  # by name, or "inverse_mad"
USUAL_THRESHOLD = 0.5
# DiCE's thresholds on the second class, for when the given one lies on the wrong side of 0.5.
_FALLBACK_TO_FIRST, _FALLBACK_TO_SECOND = 0.25, 0.75


class Request(NamedTuple):
    """DiCE's arguments that also bind our search. The methods' `classes` are [] for a regressor.

    For earlier results, the class, the range and the features are None unless the user gave them.
    """

    desired_class: DesiredClass | None
    desired_range: Sequence[float] | None
    stopping_threshold: float | None
    permitted_range: PermittedRange | None = None
    features_to_vary: FeaturesToVary | None = "all"

    def with_default(self, target: Label, classes: list[Label]) -> Request:
        """Fill in a class or a range that the call left out: BetaRCE's `target`, or "opposite"."""
        desired_class: DesiredClass = "opposite"
        desired_range = None
        if isinstance(target, Between):
            low = -math.inf if target.low is None else target.low
            desired_range = [low, math.inf if target.high is None else target.high]
        elif target in classes:
            desired_class = classes.index(target)
        elif target is not None:
            raise ValueError(f"target {target!r} is not one of the model's classes, {classes}.")
        return self._replace(
            desired_class=desired_class if self.desired_class is None else self.desired_class,
            desired_range=desired_range if self.desired_range is None else self.desired_range,
        )

    def for_dice(self) -> dict[str, object]:
        return {**self._asdict(), "stopping_threshold": self._threshold}

    def overriding(self, rce: BetaRCE) -> BetaRCE:
        """The post-processor, without its policy's threshold if the call has one."""
        if self.stopping_threshold is None or rce.policy is None:
            return rce
        return rce.with_params(policy=replace(rce.policy, threshold=None))

    @property
    def _threshold(self) -> float:
        return USUAL_THRESHOLD if self.stopping_threshold is None else self.stopping_threshold

    def check(self, classes: list[Label]) -> None:
        is_usual = check_share("stopping_threshold", self._threshold) == USUAL_THRESHOLD
        if not classes and not (is_usual and self.desired_class in (None, "opposite")):
            raise ValueError(
                "The model is a regressor, which takes desired_range. Drop desired_class and "
                "stopping_threshold."
            )
        if self.desired_range is not None:
            if classes:
                raise ValueError("desired_range is for regressors. Pass desired_class instead.")
            _interval(self.desired_range)
        if classes and self.desired_class is not None:
            self.label(classes)
        if len(classes) > 2 and not is_usual:
            message = (
                "Among more than two classes, stopping_threshold has no effect, in DiCE or here: "
                "the target must be the model's prediction. To certify a probability, call "
                "explainer.rce.robustify(..., threshold=)."
            )
            warnings.warn(NoEffectWarning(message, {"classes": len(classes)}), stacklevel=4)

    def label(self, classes: list[Label]) -> Label:
        """The label for `desired_class`, which is an index; None for "opposite"."""
        desired = self.desired_class
        if isinstance(desired, str) and desired == "opposite":
            if len(classes) > 2:
                raise ValueError(f'No class is "opposite" among {classes}. Pass an index into it.')
            return None
        if not isinstance(desired, Integral) or not 0 <= int(desired) < len(classes):
            raise ValueError(
                f'desired_class must be "opposite" or an index into {classes}, as in DiCE; got '
                f"{desired!r}."
            )
        return classes[int(desired)]

    def target(
        self, example: CounterfactualExamples, current: Label, classes: list[Label]
    ) -> Label:
        """For a query that is predicted as `current`: as requested, or else as DiCE recorded."""
        if not classes:
            is_recorded = self.desired_range is None and example is not None
            return _interval(example.desired_range if is_recorded else self.desired_range)
        label = _recorded(example, classes) if self.desired_class is None else self.label(classes)
        opposite = classes[1] if current == classes[0] else classes[0]
        return opposite if label is None else label

    def thresholds(self, targets: Sequence[Label], classes: list[Label]) -> list[float] | None:
        """The probability that each row's target must reach; None if the post-processor decides."""
        given = as_float(self._threshold)
        if given == USUAL_THRESHOLD or len(classes) > 2:
            return None
        # DiCE's number is always the probability of the second class: at least it, or at most.
        to_first = round(1 - (given if given < USUAL_THRESHOLD else _FALLBACK_TO_FIRST), 12)
        to_second = given if given > USUAL_THRESHOLD else _FALLBACK_TO_SECOND
        return [to_first if target == classes[0] else to_second for target in targets]


def _interval(desired_range: Sequence[float] | None) -> Between:
    if desired_range is None or len(desired_range) != 2:
        raise ValueError(f"A regressor needs desired_range=[low, high]; got {desired_range!r}.")
    return Between(*desired_range)


def _recorded(example: CounterfactualExamples, classes: list[Label]) -> Label:
    """The label that an earlier result was aimed at; None for the opposite of the query's."""
    stored = example.desired_class
    if stored not in classes:
        return classes[stored] if isinstance(stored, int) and stored < len(classes) else None
    was_loaded = not hasattr(example.data_interface, "feature_names")
    if len(classes) > 2 or not was_loaded or example.test_pred not in classes:
        return stored
    # JSON keeps only the last query's class, so for the others it may be the wrong one.
    outcomes = shown(example)[example.data_interface.outcome_name].tolist()
    if stored == example.test_pred and all(outcome == stored for outcome in outcomes):
        return stored
    return classes[1 - classes.index(example.test_pred)]

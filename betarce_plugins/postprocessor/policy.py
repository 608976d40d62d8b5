"""A lender's rule, limits and words, in one object."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import partial
from typing import Callable, Mapping, Sequence, Sized

import pandas as pd

from .._support import by_feature, suggest
from .._types import Label, Name
from ..features import Constraints, Schema, check_form
from ..features.columns import Number
from ..features.words import Words, check_format
from .setting_checks import one_target
from .targeting import Threshold, checked_threshold


@dataclass(frozen=True)
class Policy:
    """Who is accepted, what advice may ask, and in which words. A fit is saved with it.

    A call's own arguments take precedence.

    Attributes:
        target: The class that people want, a set of them, or a `Between`.
        threshold: The probability that the target must reach; or a `TopShare`; or a cut-off that
            names its class, such as `{"leaves": 0.3}`. None lets the models' `predict` decide.
        constraints: What the advice may change: a `Constraints`, or a function of the person.
        labels: What to call some columns and classes in sentences, plots and pages.
        formats: How to write some numbers, as for `str.format`. A value that the person must reach
            gets more digits if it needs them.

    Raises:
        ValueError: For a malformed threshold or format. Names are checked when the data is known.
        TypeError: For a field of the wrong kind.

    Examples:
        >>> from betarce_plugins import Constraints, Policy, TopShare
        >>> limits = Constraints(changeable=["income", "debt"])
        >>> policy = Policy(1, TopShare(0.7), limits, {1: "approved"}, {"income": "€{:,.0f}"})
        >>> policy.threshold
        TopShare(share=0.7)
    """

    target: Label = None
    threshold: Threshold | None = None
    constraints: Constraints | Callable[[pd.Series], Constraints] | None = None
    labels: Mapping[Name, str] = field(default_factory=dict)
    formats: Mapping[Name, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        store = partial(object.__setattr__, self)  # copies, which later edits cannot reach
        one_target("target", self.target)
        if isinstance(self.target, set):
            store("target", frozenset(self.target))
        if self.threshold is not None:
            store("threshold", checked_threshold(self.threshold))
        check_form(self.constraints)
        if isinstance(self.constraints, Sized):
            raise TypeError(
                "A policy binds everybody, so its constraints cannot be a list. Pass one "
                "Constraints, or a function of the person."
            )
        for name in ("labels", "formats"):
            store(name, by_feature(name, getattr(self, name) or {}))
        for key, label in self.labels.items():
            if not (isinstance(label, str) and label.strip()):
                raise TypeError(f"labels[{key!r}] must be some text; got {label!r}.")
        for key, template in self.formats.items():
            check_format(key, template)


def words_of(policy: Policy | None, schema: Schema, classes: Sequence[Label]) -> Words:
    """Its labels and formats, once they are known to name something."""
    if policy is None:
        return Words({}, {})
    columns = list(dict.fromkeys([*schema.names, *schema.columns]))
    for key in policy.labels:
        if key not in [*columns, *classes]:
            raise ValueError(
                f"The policy has a label for {key!r}, which is no training column and no class. "
                f"{suggest(key, [*columns, *classes])}"
            )
        if key in columns and key in classes:
            raise ValueError(
                f"The policy has a label for {key!r}, which is both a column and a class. Fit on a "
                "DataFrame whose columns have other names, or drop that label."
            )
    numbers = [feature.name for feature in schema.features if isinstance(feature, Number)]
    for key in policy.formats:
        if key not in numbers:
            raise ValueError(
                f"The policy has a format for {key!r}, which is no numeric feature. "
                f"{suggest(key, numbers)}"
            )
    return Words(policy.labels, policy.formats)

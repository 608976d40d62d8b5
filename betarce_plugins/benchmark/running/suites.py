"""What to run, and the experiments that have a name."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial
from typing import Iterable, Iterator, Mapping, Sequence, TypeVar

from ..._support import check_choice, check_count
from ..._types import Model
from ...certification import MAX_MODELS
from ...models.changes import Changes, as_changes
from ..data.cell import CHANGES
from ..data.classifiers import MODEL_KINDS
from ..data.datasets import DATASET_NAMES, Dataset
from ..methods.case import Method
from ..methods.catalogue import METHODS
from ..methods.dice import dice_method
from ..methods.ours import LIBRARY_DEFAULTS, betarce_method
from ..vocabulary import COUNTERFACTUAL_COLUMNS, METRICS, NOTED, RUN_COLUMNS
from .metrics import Metric

T = TypeVar("T")
_RESERVED = {*RUN_COLUMNS, *METRICS, *COUNTERFACTUAL_COLUMNS, "format_version"}
_COUNT_LIMITS: dict[str, tuple[int, float]] = {
    "n_rows": (1, 10**9),
    "repeats": (1, MAX_MODELS),  # each trains a deployed model
    "n_evaluation_models": (1, MAX_MODELS),
    "seed": (0, math.inf),
    "max_train_rows": (20, 10**9),
}


@dataclass(frozen=True)
class Suite:
    """A grid of cells, and the methods to run in each.

    Attributes:
        name: The title of its report.
        datasets: Names of datasets, or `Dataset` objects.
        methods: Names in `METHODS`, or `Method` objects.
        models: Of "logistic", "mlp", "paper_mlp", "lightgbm" and "forest"; or pairs of a name and
            your classifier, which is cloned, or a function `trainer(X, y, seed)`.
        changes: Of "architecture", "bootstrap", "seed", "shift", "half_new" and "all_new"; or
            pairs of a name and a list of changes, as `BetaRCE` takes them.
        evaluate_on: The changes that judge each cell. None judges a cell on its change.
        base: The method whose counterfactuals the post-hoc methods start from.
        repeats: Each has another fold, other factuals and other models.
        n_rows: Factuals in a cell.
        n_evaluation_models: Fresh models that judge a cell.
        max_train_rows: Larger training sets are subsampled. None keeps them whole.
        seed: Everything random derives from it.
        metrics: Pairs of a name and a function `metric(case, counterfactuals)`, which gives a
            number for each row.
        norm: 1 or 2: what the methods minimise, where they can.

    Raises:
        ValueError: For an unknown or repeated name.
        TypeError: For a model, change or metric that has no name, or is of the wrong kind.
    """

    name: str
    datasets: Sequence[str | Dataset]
    methods: Sequence[str | Method]
    models: Sequence[str | tuple[str, Model]] = ("logistic", "mlp", "lightgbm")
    changes: Sequence[str | tuple[str, Changes]] = ("bootstrap",)
    evaluate_on: Sequence[str | tuple[str, Changes]] | None = None
    base: str | Method = "nearest"
    repeats: int = 3
    n_rows: int = 30
    n_evaluation_models: int = 100
    max_train_rows: int | None = 1000
    seed: int = 0
    metrics: Sequence[tuple[str, Metric]] = ()
    norm: int = 1

    def __post_init__(self) -> None:
        _check_entries("datasets", self.datasets, DATASET_NAMES, Dataset)
        _check_entries("methods", self.methods, METHODS, Method)
        _check_entries("models", self.models, MODEL_KINDS)
        for name, model in named(self.models).items():
            if isinstance(model, type) or not (hasattr(model, "fit") or callable(model)):
                raise TypeError(f"Model {name!r} must be an estimator or a trainer(X, y, seed).")
        _check_entries("changes", self.changes, CHANGES)
        changes = {name: as_changes(given) for name, given in named(self.changes).items()}
        if self.evaluate_on is not None:
            _check_entries("evaluate_on", self.evaluate_on, [*CHANGES, *changes])
        for name, given in named(self.evaluate_on or ()).items():
            if as_changes(given) != changes.get(name, as_changes(given)):
                raise ValueError(f"changes and evaluate_on mean different things by {name!r}.")
        if self.metrics:
            _check_entries("metrics", self.metrics, ())
        for name, metric in self.metrics or ():
            if not callable(metric):
                raise TypeError(f"The metric {name!r} must be a function(case, counterfactuals).")
            if name in _RESERVED or name.endswith("_se") or name.startswith(NOTED):
                raise ValueError(f"The results need the column {name!r}. Rename your metric.")
        if self.norm not in (1, 2):
            raise ValueError(f"norm must be 1 or 2; got {self.norm!r}.")
        if not isinstance(self.base, Method):
            check_choice("base", self.base, METHODS)
        if len(as_method(self.base).knobs) > 1:
            raise ValueError("The base must be a method with a single knob, such as 'dice'.")
        for name, limits in _COUNT_LIMITS.items():
            if name != "max_train_rows" or self.max_train_rows is not None:
                object.__setattr__(self, name, check_count(name, getattr(self, name), *limits))


def _check_entries(field: str, entries: object, known: Iterable[str], kind: type = tuple) -> None:
    """Each entry must be a known name, or of that kind. A tuple is a name and a value."""
    if not isinstance(entries, (list, tuple)) or not entries:
        raise ValueError(f"{field} must be a non-empty list; got {entries!r}.")
    for entry in entries:
        is_pair = isinstance(entry, (tuple, list)) and len(entry) == 2 and isinstance(entry[0], str)
        if kind is tuple and not is_pair and not (isinstance(entry, str) and known):
            raise TypeError(f'Give your entry of {field} a name: ("name", {entry!r}).')
        if not (is_pair if kind is tuple else isinstance(entry, kind)):
            check_choice(f"entry of {field}", entry, known)
    names = list(map(name_of, entries))
    if len(set(names)) < len(names):
        raise ValueError(f"{field} repeats a name: {names}. Give each entry a different one.")


def named(entries: Iterable[str | tuple[str, T]]) -> dict[str, T]:
    """The values that the user gave, by name. Built-in entries are only names, and are left out."""
    return dict(entry for entry in entries if not isinstance(entry, str))


def name_of(entry: str | Dataset | Method | tuple[str, object]) -> str:
    if isinstance(entry, (Dataset, Method)):
        return entry.name
    return entry if isinstance(entry, str) else entry[0]


def as_method(entry: str | Method) -> Method:
    return entry if isinstance(entry, Method) else METHODS[entry]


def _both_guarantees(deltas: Sequence[float], label: str = "", **settings: float) -> list[Method]:
    paper = {"guarantee": "paper", "optimizer": "growing_spheres"}
    return [
        betarce_method(f"betarce{label}", deltas, **settings),
        betarce_method(f"betarce_paper{label}", deltas, **paper, **settings),
    ]


def _varied(setting: str, label: str, values: Sequence[float]) -> list[Method]:
    return [m for v in values for m in _both_guarantees([0.9], f" {label}={v}", **{setting: v})]


def _built_in_suites() -> Iterator[Suite]:
    methods = ["nearest", "margin_l1", "wachter", "robx", "roar", "trex", "betarce"]
    quick = partial(Suite, repeats=2, n_rows=8, n_evaluation_models=50)
    yield quick("quick", ["breast_cancer"], [*methods, "betarce_factual"], ("logistic", "mlp"))

    comparison = partial(Suite, n_rows=10, n_evaluation_models=60)
    datasets = ("fico", "wine_quality", "diabetes", "breast_cancer", "car_eval", "rice")
    changes = ("bootstrap", "architecture")
    methods = [name for name in METHODS if name != "margin_l2"]
    yield comparison("comparison", datasets, methods, changes=changes)
    # These minimise L1 whatever the suite asks, or have no curve to compare.
    not_for_l2 = {"margin_l1", "margin_exact", "ellice_sparse", "treecf", "betarce_defaults"}
    not_for_l2 |= {"dice", "face", "betarce_paper"}
    methods = [name for name in METHODS if name not in not_for_l2]
    yield comparison("comparison_l2", datasets, methods, changes=changes, norm=2)
    # With 800 training rows, fico has twice as many unseen rows.
    large, changes = ("fico", "wine_quality", "rice", "adult"), ("half_new", "all_new")
    methods = ["nearest", "margin_l1", "wachter", "treecf", "trex", "betarce_factual"]
    yield comparison("unseen", large, methods, changes=changes, max_train_rows=800)
    advise = betarce_method("advise", [0.9], n_options=3, **LIBRARY_DEFAULTS)
    choices = [advise, dice_method(total_CFs=3)]
    yield comparison("options", ("german", "adult", "fico"), choices, ("logistic", "lightgbm"))

    # The paper's experiments, which start from the counterfactuals of Growing Spheres.
    experiment = partial(Suite, base="growing_spheres", n_rows=15)
    small, deltas = ("diabetes", "breast_cancer"), (0.6, 0.7, 0.8, 0.9, 0.95)
    with_our_search = betarce_method("betarce_paper_auto", deltas, guarantee="paper")
    yield experiment("delta", small, [*_both_guarantees(deltas), with_our_search])
    yield experiment("k", small, _varied("n_models", "k", (22, 32, 65, 128)))
    levels = (0.7, 0.8, 0.9, 0.95)
    yield experiment("confidence", small, _varied("confidence", "confidence", levels))
    both, three = _both_guarantees([0.9]), ("architecture", "bootstrap", "seed")
    yield experiment("generalisation", small, both, ["mlp"], changes=three, evaluate_on=three)
    shifting, models = ("wine_shift", "student_shift"), ("logistic", "lightgbm")
    with_base: list[str | Method] = ["growing_spheres", *both]
    yield experiment("shift", shifting, with_base, models, ("bootstrap", "shift"), ["shift"])


SUITES: Mapping[str, Suite] = {suite.name: suite for suite in _built_in_suites()}

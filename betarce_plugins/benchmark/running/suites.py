"""What to run, and the experiments that have a name."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Callable, Iterable, Mapping, Sequence

from ..._support import check_choice, check_count
from ..._types import ArrayLike, Model, Setting
from ...certification.bounds import MAX_MODELS
from ...models.changes import Changes, as_changes
from ..changes import CHANGES
from ..data.datasets import DATASET_NAMES, Dataset
from ..methods.catalogue import METHODS
from ..methods.method import Method
from ..methods.ours import betarce_method
from ..models import MODEL_KINDS
from ..vocabulary import RESERVED


@dataclass(frozen=True)
class Suite:
    """A grid of cells, and the methods to run in each.

    Attributes:
        name: The title of its report.
        datasets: Names of datasets, or `Dataset` objects.
        methods: Names in `METHODS`, or `Method` objects.
        models: Of "logistic", "mlp", "paper_mlp", "lightgbm" and "forest"; or pairs of a name and
            your own classifier, which is cloned, or a function `trainer(X, y, seed)`.
        changes: Of "architecture", "bootstrap", "seed", "shift", "half_new" and "all_new"; or
            pairs of a name and a list of changes, as `BetaRCE` takes them.
        evaluate_on: The changes that judge each cell. None is the cell's own.
        base: The method whose counterfactuals the post-hoc methods start from.
        repeats: Each has its own fold, factuals and models.
        n_rows: Factuals in a cell.
        n_evaluation_models: Fresh models that judge a cell.
        max_train_rows: Larger training sets are subsampled. None keeps them whole.
        seed: Everything random derives from it.
        metrics: Pairs of a name and a function `metric(case, counterfactuals)`, which gives a
            number for each row.
        norm: 1 or 2: what the methods minimise, where they can.

    Raises:
        ValueError: For an unknown or repeated name.
        TypeError: For an entry of your own that has no name, or is of the wrong kind.
    """

    name: str
    datasets: Sequence[str | Dataset]
    methods: Sequence[str | Method]
    models: Sequence[str | tuple[str, Model]] = ("logistic", "mlp", "lightgbm")
    changes: Sequence[str | tuple[str, Changes]] = ("bootstrap",)
    evaluate_on: Sequence[str | tuple[str, Changes]] | None = None
    base: str | Method = "growing_spheres"
    repeats: int = 3
    n_rows: int = 30
    n_evaluation_models: int = 100
    max_train_rows: int | None = 1000
    seed: int = 0
    metrics: Sequence[tuple[str, Callable[..., ArrayLike]]] = ()
    norm: int = 1

    def __post_init__(self) -> None:
        _check_entries("datasets", self.datasets, DATASET_NAMES, Dataset)
        _check_entries("methods", self.methods, METHODS, Method)
        for name, model in _check_entries("models", self.models, MODEL_KINDS):
            if isinstance(model, type) or not (hasattr(model, "fit") or callable(model)):
                raise TypeError(
                    f"The model {name!r} must be an estimator or a trainer(X, y, seed)."
                )
        own = _check_entries("changes", self.changes, CHANGES)
        if self.evaluate_on is not None:
            own += _check_entries("evaluate_on", self.evaluate_on, [*CHANGES, *dict(own)])
        for name, changes in own:
            if as_changes(changes) != as_changes(dict(own)[name]):
                raise ValueError(f"changes and evaluate_on mean different things by {name!r}.")
        for name, metric in _check_entries("metrics", self.metrics, ()) if self.metrics else ():
            if not callable(metric):
                raise TypeError(f"The metric {name!r} must be a function(case, counterfactuals).")
            if name in RESERVED or name.endswith("_se"):
                raise ValueError(f"The results need the column {name!r}. Rename your metric.")
        if self.norm not in (1, 2):
            raise ValueError(f"norm must be 1 or 2; got {self.norm!r}.")
        if not isinstance(self.base, Method):
            check_choice("base", self.base, METHODS)
        if len(as_method(self.base).knobs) > 1:
            raise ValueError("The base must be a method with a single knob, such as 'dice'.")
        self._keep_count("n_rows")
        self._keep_count("repeats", maximum=MAX_MODELS)  # each trains a deployed model
        self._keep_count("n_evaluation_models", maximum=MAX_MODELS)
        self._keep_count("seed", minimum=0, maximum=math.inf)
        if self.max_train_rows is not None:
            self._keep_count("max_train_rows", minimum=20)

    def _keep_count(self, name: str, **limits: Setting) -> None:
        object.__setattr__(self, name, check_count(name, getattr(self, name), **limits))


def _check_entries(
    field: str, entries: Setting, known: Iterable[str], own_type: type | None = None
) -> list[tuple[str, Setting]]:
    """Gives the user's pairs of a name and a value, for a field without a type of its own."""
    if not isinstance(entries, (list, tuple)) or not entries:
        raise ValueError(f"{field} must be a non-empty list; got {entries!r}.")
    pairs = []
    for entry in entries:
        is_pair = isinstance(entry, (tuple, list)) and len(entry) == 2 and isinstance(entry[0], str)
        if own_type is None and is_pair:
            pairs.append(tuple(entry))
        elif own_type is None and not (isinstance(entry, str) and known):
            raise TypeError(f'Give your own entry of {field} a name: ("name", {entry!r}).')
        elif not isinstance(entry, own_type or ()):
            check_choice(f"entry of {field}", entry, known)
    names = list(map(name_of, entries))
    if len(set(names)) < len(names):
        raise ValueError(f"{field} repeats a name: {names}. Give each its own.")
    return pairs


def name_of(entry: Setting) -> str:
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


_PAPER_DATASETS = ("fico", "wine_quality", "diabetes", "breast_cancer", "car_eval", "rice")
_COMPARING: dict[str, Setting] = {"base": "nearest", "n_rows": 10, "n_evaluation_models": 60}
# These minimise L1 whatever the suite asks, or have no curve to compare.
_NOT_FOR_L2 = ("margin_l1", "ellice_sparse", "treecf", "dice", "face", "betarce_paper")
_SMALL = ("diabetes", "breast_cancer")
_THREE_CHANGES = ("architecture", "bootstrap", "seed")
_SWEEP = (0.6, 0.7, 0.8, 0.9, 0.95)

SUITES: Mapping[str, Suite] = {
    suite.name: suite
    for suite in (
        Suite(
            "quick",
            ["breast_cancer"],
            [
                "nearest",
                "margin_l1",
                "wachter",
                "robx",
                "roar",
                "trex",
                "betarce",
                "betarce_factual",
            ],
            models=("logistic", "mlp"),
            base="nearest",
            repeats=2,
            n_rows=8,
            n_evaluation_models=50,
        ),
        Suite(
            "comparison",
            _PAPER_DATASETS,
            [name for name in METHODS if name != "margin_l2"],
            changes=("bootstrap", "architecture"),
            **_COMPARING,
        ),
        Suite(
            "comparison_l2",
            _PAPER_DATASETS,
            [name for name in METHODS if name not in _NOT_FOR_L2],
            changes=("bootstrap", "architecture"),
            norm=2,
            **_COMPARING,
        ),
        Suite(
            "unseen",
            ("fico", "wine_quality", "rice", "adult"),
            ["nearest", "margin_l1", "wachter", "treecf", "trex", "betarce_factual"],
            changes=("half_new", "all_new"),
            max_train_rows=800,  # which leaves fico twice as many unseen rows
            **_COMPARING,
        ),
        Suite(
            "delta",
            _SMALL,
            [
                *_both_guarantees(_SWEEP),
                betarce_method("betarce_paper_auto", _SWEEP, guarantee="paper"),
            ],
            n_rows=15,
        ),
        Suite(
            "k",
            _SMALL,
            [m for k in (22, 32, 65, 128) for m in _both_guarantees([0.9], f" k={k}", n_models=k)],
            n_rows=15,
        ),
        Suite(
            "confidence",
            _SMALL,
            [
                method
                for level in (0.7, 0.8, 0.9, 0.95)
                for method in _both_guarantees([0.9], f" confidence={level}", confidence=level)
            ],
            n_rows=15,
        ),
        Suite(
            "generalisation",
            _SMALL,
            _both_guarantees([0.9]),
            models=["mlp"],
            changes=_THREE_CHANGES,
            evaluate_on=_THREE_CHANGES,
            n_rows=15,
        ),
        Suite(
            "shift",
            ("wine_shift", "student_shift"),
            ["growing_spheres", *_both_guarantees([0.9])],
            models=("logistic", "lightgbm"),
            changes=("bootstrap", "shift"),
            evaluate_on=["shift"],
            n_rows=15,
        ),
    )
}

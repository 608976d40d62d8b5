"""What to run: the methods by name, and the paper's experiments as named suites."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Iterable, Mapping, Sequence

from .._support import check_choice, check_count
from .baselines.ellice import ellice
from .baselines.face import face
from .baselines.rbr import rbr
from .baselines.rnce import rnce
from .baselines.roar import roar, roar_by_weight
from .baselines.robx import robx
from .baselines.spheres import growing_spheres
from .baselines.trex import trex
from .datasets import DATASET_NAMES, Dataset
from .hosts import dice_method
from .method import Method
from .models import CHANGES, MODEL_KINDS
from .ours import betarce_method

_DELTAS = (0.7, 0.8, 0.9)
METHODS: Mapping[str, Method] = {
    method.name: method
    for method in (
        Method("growing_spheres", growing_spheres),
        dice_method(),
        Method("face", face),
        Method("margin", growing_spheres, (0.6, 0.7, 0.8, 0.9, 0.97), "probability"),
        Method("robx", robx, (0.3, 0.45, 0.6, 0.7, 0.8), "tau"),
        Method("roar", roar, (0.0, 0.05, 0.1, 0.2, 0.4), "weight change"),
        Method("roar_lambda", roar_by_weight, (0.5, 0.3, 0.15, 0.07, 0.02), "cost weight"),
        Method("rbr", rbr, (0.1, 0.2, 0.4, 0.7, 1.0), "extra budget"),
        Method("trex", trex, (0.4, 0.55, 0.7, 0.8, 0.9), "tau"),
        Method("rnce", rnce, (0.005, 0.01, 0.02, 0.05, 0.15), "weight change"),
        Method("ellice", ellice, (0.001, 0.01, 0.03, 0.1), "extra loss"),
        betarce_method("betarce", _DELTAS),
        betarce_method("betarce_factual", _DELTAS, cost_from="factual"),
        betarce_method("betarce_paper", _DELTAS, guarantee="paper", optimizer="growing_spheres"),
    )
}


@dataclass(frozen=True)
class Suite:
    """A grid of cells, and the methods to run in each.

    Attributes:
        name: The title of its report.
        datasets: Names of datasets, or `Dataset` objects.
        methods: Names in `METHODS`, or `Method` objects.
        models: Of "logistic", "mlp", "paper_mlp", "lightgbm" and "forest".
        changes: Of "architecture", "bootstrap", "seed" and "shift".
        evaluate_on: The changes that judge each cell. None is the cell's own.
        base: The method whose counterfactuals the post-hoc methods start from.
        repeats: Each has its own fold, factuals and models.
        n_rows: Factuals in a cell.
        n_evaluation_models: Fresh models that judge a cell.
        max_train_rows: Larger training sets are subsampled. None keeps them whole.
        seed: Everything random derives from it.
    """

    name: str
    datasets: Sequence[str | Dataset]
    methods: Sequence[str | Method]
    models: Sequence[str] = ("logistic", "mlp", "lightgbm")
    changes: Sequence[str] = ("bootstrap",)
    evaluate_on: Sequence[str] | None = None
    base: str | Method = "growing_spheres"
    repeats: int = 3
    n_rows: int = 30
    n_evaluation_models: int = 100
    max_train_rows: int | None = 1000
    seed: int = 0

    def __post_init__(self) -> None:
        choices: dict[str, tuple[Iterable[str], type | tuple[()]]] = {
            "datasets": (DATASET_NAMES, Dataset),
            "methods": (METHODS, Method),
            "models": (MODEL_KINDS, ()),
            "changes": (CHANGES, ()),
            "evaluate_on": (CHANGES, ()),
        }
        for field, (known, own_type) in choices.items():
            entries = getattr(self, field)
            if entries is None and field == "evaluate_on":
                continue
            if not isinstance(entries, (list, tuple)) or not entries:
                raise ValueError(f"{field} must be a non-empty list; got {entries!r}.")
            for entry in entries:
                if not isinstance(entry, own_type):
                    check_choice(f"entry of {field}", entry, known)
            names = [getattr(entry, "name", entry) for entry in entries]
            if len(set(names)) < len(names):
                raise ValueError(f"{field} repeats a name: {names}. Give each its own.")
        if not isinstance(self.base, Method):
            check_choice("base", self.base, METHODS)
        if len(as_method(self.base).knobs) > 1:
            raise ValueError("The base must be a method with a single knob, such as 'dice'.")
        for field in ("repeats", "n_rows", "n_evaluation_models"):
            check_count(field, getattr(self, field))
        check_count("seed", self.seed, minimum=0)
        if self.max_train_rows is not None:
            check_count("max_train_rows", self.max_train_rows, minimum=20)


def as_method(entry: str | Method) -> Method:
    return entry if isinstance(entry, Method) else METHODS[entry]


def _both_guarantees(deltas: Sequence[float], label: str = "", **settings: float) -> list[Method]:
    paper = {"guarantee": "paper", "optimizer": "growing_spheres"}
    return [
        betarce_method(f"betarce{label}", deltas, **settings),
        betarce_method(f"betarce_paper{label}", deltas, **paper, **settings),
    ]


_PAPER_DATASETS = ("fico", "wine_quality", "diabetes", "breast_cancer", "car_eval", "rice")
_SMALL = ("diabetes", "breast_cancer")
_THREE_CHANGES = ("architecture", "bootstrap", "seed")
_SWEEP = (0.6, 0.7, 0.8, 0.9, 0.95)

SUITES: Mapping[str, Suite] = {
    suite.name: suite
    for suite in (
        Suite(
            "quick",
            ["breast_cancer"],
            [name for name in METHODS if name not in ("dice", "ellice")],
            models=("logistic", "mlp"),
            repeats=2,
            n_rows=8,
            n_evaluation_models=50,
        ),
        Suite(
            "comparison",
            _PAPER_DATASETS,
            list(METHODS),
            changes=("bootstrap", "architecture"),
            n_rows=10,
            n_evaluation_models=60,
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

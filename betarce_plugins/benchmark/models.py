"""The kinds of model that a suite can name, and the architectures of each."""

from __future__ import annotations

from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

from .._support import require
from .._types import Model, Setting
from ..models.changes import Architecture

MODEL_KINDS = ("logistic", "mlp", "paper_mlp", "lightgbm", "forest")
_SEED = 42


def make_model(kind: str) -> Model:
    if kind == "logistic":
        return LogisticRegression(random_state=_SEED)
    if kind == "mlp":
        return MLPClassifier((32, 32), learning_rate_init=0.01, max_iter=30, random_state=_SEED)
    if kind == "paper_mlp":
        stopping = {"early_stopping": True, "validation_fraction": 0.2, "n_iter_no_change": 5}
        return MLPClassifier(
            (128,) * 3, batch_size=128, max_iter=100, random_state=_SEED, **stopping
        )
    if kind == "forest":
        return RandomForestClassifier(50, min_samples_leaf=2, random_state=_SEED)
    # Without subsample_freq, LightGBM ignores subsample and with it the seed.
    return require("lightgbm", "benchmark").LGBMClassifier(
        num_leaves=15,
        n_estimators=30,
        min_child_samples=20,
        subsample=0.8,
        subsample_freq=1,
        random_state=_SEED,
        n_jobs=1,
        verbose=-1,
    )


def architectures(kind: str) -> Architecture:
    def layers(depths: range, widths: range) -> dict[str, Setting]:
        return {"hidden_layer_sizes": [(width,) * depth for depth in depths for width in widths]}

    spaces: dict[str, dict[str, Setting]] = {
        "logistic": {
            # Half the models have no penalty, which a huge C stands for in every version.
            "C": [tenths / 10 for tenths in range(1, 11)] + [1e12] * 10,
            "max_iter": range(50, 201),
            "solver": ["lbfgs", "newton-cg", "sag"],
        },
        "mlp": layers(range(1, 4), range(16, 49)),
        "paper_mlp": layers(range(3, 6), range(32, 257)),
        "lightgbm": {
            "num_leaves": range(10, 21),
            "n_estimators": range(15, 41),
            "min_child_samples": range(10, 21),
            "subsample": [0.5 + step / 18 for step in range(10)],
        },
        "forest": {"n_estimators": range(30, 71), "min_samples_leaf": range(1, 6)},
    }
    return Architecture(spaces[kind])

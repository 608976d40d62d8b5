"""The models that a suite can name, and one interface for those and for the user's models."""

from __future__ import annotations

from typing import Sequence

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from ... import Architecture, Recipe
from ..._support import require
from ..._types import Label, Model, ModelInput
from ...models.cloning import ByCloning
from ...models.inputs import InputFormat
from ...models.outputs import read_deployed
from ...models.pipelines import estimators_in
from ...models.predictor import Predictor
from ...models.retraining import ByTrainer, Retraining
from .encoding import Encoding

_N_TRIAL_ROWS = 200  # enough to tell labels, probabilities and logits apart
_SETTINGS: dict[str, dict[str, object]] = {
    "logistic": {},
    "mlp": {"hidden_layer_sizes": (32, 32), "learning_rate_init": 0.01, "max_iter": 30},
    "paper_mlp": {
        "hidden_layer_sizes": (128, 128, 128),
        "batch_size": 128,
        "max_iter": 100,
        "early_stopping": True,
        "validation_fraction": 0.2,
        "n_iter_no_change": 5,
    },
    "lightgbm": {"num_leaves": 15, "n_estimators": 30, "min_child_samples": 20, "subsample": 0.8},
    "forest": {"n_estimators": 50, "min_samples_leaf": 2},
}
MODEL_KINDS = tuple(_SETTINGS)


def make_model(kind: str) -> Model:
    settings = {**_SETTINGS[kind], "random_state": 42}
    if kind == "lightgbm":  # without subsample_freq it ignores subsample, and with that the seed
        lightgbm = require("lightgbm", "benchmark")
        return lightgbm.LGBMClassifier(subsample_freq=1, n_jobs=1, verbose=-1, **settings)
    classes = {"logistic": LogisticRegression, "forest": RandomForestClassifier}
    return classes.get(kind, MLPClassifier)(**settings)


def architectures(kind: str) -> Architecture:
    def layers(depths: range, widths: range) -> dict[str, Sequence[object]]:
        return {"hidden_layer_sizes": [(width,) * depth for depth in depths for width in widths]}

    spaces: dict[str, dict[str, Sequence[object]]] = {
        "logistic": {
            # Half the models have no penalty. A huge C says so in every version of scikit-learn.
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


class Classifier(ClassifierMixin, BaseEstimator):
    """`predict` and `predict_proba` for a fitted model that lacks one, such as a torch module."""

    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor
        self.classes_ = np.array(predictor.classes)

    def fit(self, X: ModelInput, y: np.ndarray) -> Classifier:
        """It exists only because a pipeline demands this method of its last step."""
        raise TypeError(
            "The model that the benchmark gives to your method is shared, so it cannot be fitted "
            "again. For n retrained models, call retrained(n) on the Case that your method gets."
        )

    def predict(self, rows: ModelInput) -> np.ndarray:
        return self.classes_[self.predictor.decide(rows)]

    def predict_proba(self, rows: ModelInput) -> np.ndarray:
        model, classes = self.predictor.model, self.predictor.classes
        if self.predictor.output != "label" or hasattr(model, "predict_proba"):
            return self.predictor.probabilities(rows)
        if hasattr(model, "decision_function"):
            scores = np.asarray(model.decision_function(rows), dtype=float)
            return Predictor(model, classes, "logit").probabilities_of(scores)
        return np.eye(len(classes))[self.predictor.decide(rows)]


class ModelKind:
    """An estimator to clone, or a trainer, together with the form that it takes rows in."""

    def __init__(self, model: Model, encoding: Encoding, original: Recipe) -> None:
        self._encoding, self._original = encoding, original
        self._takes_table = _encodes_for_itself(model)
        transform = None if self._takes_table else encoding.encode
        self._inputs = InputFormat(model, encoding.schema, transform)
        self.retraining: Retraining = (
            ByCloning(model, self._inputs, original, {})
            if hasattr(model, "fit")
            else ByTrainer(model, self._inputs, original, {})
        )

    def classifier(self, fitted: Model) -> Model:
        """The model itself if it has scikit-learn's whole interface, else a `Classifier`."""
        if isinstance(fitted, BaseEstimator) and hasattr(fitted, "predict_proba"):
            return fitted
        rows = self._inputs.from_frame(self._original.X[:_N_TRIAL_ROWS])
        predictor = read_deployed(fitted, rows, self._original.y, None)
        if not predictor.classes:
            raise ValueError("It is a regressor, but the benchmark needs a classifier.")
        return Classifier(predictor)

    def on_rows(self, classifier: Model) -> Model:
        if self._takes_table:
            return classifier
        encode = FunctionTransformer(self._encoding.encode)
        return Pipeline([("encode", encode), ("classify", classifier)])

    def on_vectors(self, classifier: Model) -> Model:
        if not self._takes_table:
            return classifier
        decode = FunctionTransformer(self._encoding.decode)
        return Pipeline([("decode", decode), ("classify", classifier)])


def _encodes_for_itself(model: Model) -> bool:
    """Such a model expects the columns of the table, and not encoded vectors."""
    return any(
        type(part).__name__.endswith(("ColumnTransformer", "Encoder"))
        or part.get_params(deep=False).get("cat_features") is not None
        for part in estimators_in(model)
    )


def check_class_weights(model: Model, labels: Sequence[Label]) -> None:
    """Labels are recoded, so a weight for the label 1 could land on another class."""
    for part in estimators_in(model):
        weights = part.get_params(deep=False).get("class_weight")
        for code, label in enumerate(labels):
            if isinstance(weights, dict) and label in weights and label != code:
                raise ValueError(
                    f"Its class_weight names the label {label!r}, which the benchmark stores as "
                    f"{code}. Write both y and class_weight with 0, 1, ..."
                )

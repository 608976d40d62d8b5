"""DiCE's explainers and CARLA's methods as benchmark methods."""

from __future__ import annotations

import io
import sys
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from functools import partial
from types import SimpleNamespace
from typing import Callable, Iterator

import numpy as np
import pandas as pd

from .._process import global_seeds
from .._support import require
from .._types import ArrayLike, HostObject, Setting
from ..adapters.carla.views import paired_counterfactuals
from .baselines.network import Network
from .case import Case
from .encoded_case import EncodedCase, Query
from .method import Method


def dice_method(
    explainer: str | Callable[..., HostObject] = "random", name: str = "dice", **options: Setting
) -> Method:
    """Any DiCE explainer.

    Args:
        explainer: A `method` of `dice_ml.Dice`, or a function `(data, model) -> explainer`.
        name: Its name in the results.
        **options: Further arguments of `generate_counterfactuals`.
    """
    return Method(name, partial(_run_dice, explainer, **options))


def carla_method(name: str, build: Callable[[HostObject], HostObject]) -> Method:
    """Any CARLA method. `build(mlmodel)` returns it, such as CARLA's `GrowingSpheres` class.

    Linear models and MLPs come with the "pytorch" backend, the others with "sklearn".
    """
    return Method(name, partial(_run_carla, build))


@contextmanager
def _contained(case: Case) -> Iterator[None]:
    """Both hosts print, and draw from the global generators."""
    seed = int(case.rng.integers(2**31))
    with global_seeds(seed), redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        yield


def _run_dice(
    explainer: str | Callable[..., HostObject], case: Case, knob: None, **options: Setting
) -> pd.DataFrame:
    dice_ml = require("dice_ml", "dice")
    from ..adapters.dice import tables
    from ..adapters.dice.asking import ask_dice

    encoded = EncodedCase(case)
    schema, outcome = encoded.schema, "outcome of the benchmark"
    data = dice_ml.Data(
        dataframe=case.X_train.assign(**{outcome: case.y_train}),
        continuous_features=[schema.names[j] for j in encoded.encoding.numbers],
        outcome_name=outcome,
    )
    model = dice_ml.Model(case.model, backend="sklearn")
    built = explainer(data, model) if callable(explainer) else dice_ml.Dice(data, model, explainer)
    varied = [name for name in schema.names if name not in case.constraints.immutable]
    options = {"posthoc_sparsity_param": None, "features_to_vary": varied, **options}

    def solve(query: Query) -> np.ndarray | None:
        factual = case.factuals.iloc[[query.position]]
        (example,) = ask_dice(built, schema, factual, [query.target], 1, options)
        if example is None:
            return None
        rows = tables.repaired(example, factual, data, {})
        return encoded.encoding.vectors(schema.encode(rows).points[0])

    with _contained(case):
        return encoded.solve_each(solve)


def _run_carla(build: Callable[[HostObject], HostObject], case: Case, knob: None) -> pd.DataFrame:
    encoded = EncodedCase(case)

    def solve(query: Query) -> np.ndarray | None:
        view, method = methods[query.target]
        factual = pd.DataFrame([query.x], columns=view.feature_input_order)
        found = paired_counterfactuals(method, factual, view.feature_input_order)
        vector = found[view.feature_input_order].to_numpy(dtype=float)[0]
        return None if np.isnan(vector).any() else vector

    with _contained(case):
        views = {target: _CarlaModel(encoded, target) for target in sorted(set(case.targets))}
        methods = {target: (view, build(view)) for target, view in views.items()}
        return encoded.solve_each(solve)


class _CarlaData:
    """Names have one length, because CARLA matches features by substring."""

    name, target = "benchmark", "label"

    def __init__(self, encoded: EncodedCase, target: int) -> None:
        encoding = encoded.encoding
        names = [f"f{j:05}" for j in range(len(encoded.schema.names))]
        self.continuous = [names[j] for j in encoding.numbers]
        self.categorical = [names[j] for j in encoding.blocks]
        self.immutables = [
            names[encoded.schema.position(n)] for n in encoded.case.constraints.immutable
        ]
        self.columns = self.continuous + [
            f"{names[j]}_{level}"
            for j, block in encoding.blocks.items()
            for level in range(block.stop - block.start)
        ]
        labels = (encoded.case.y_train == target).astype(int)
        self.df = pd.DataFrame(encoded.train, columns=self.columns).assign(label=labels)
        self.df_train = self.df_test = self.df
        hot = self.columns[len(self.continuous) :]
        self.encoder = SimpleNamespace(get_feature_names=lambda features=None: np.array(hot))


class _CarlaModel:
    """The deployed model as an `MLModel` whose class 1 is the target, as CARLA assumes."""

    def __init__(self, encoded: EncodedCase, target: int) -> None:
        self._encoded, self._target = encoded, target
        self.data = _CarlaData(encoded, target)
        self.feature_input_order = self.data.columns
        self.backend, self.raw_model = "sklearn", encoded.estimator
        if Network.fits(encoded.estimator) and "torch" in sys.modules:
            torch = sys.modules["torch"]
            *hidden, (weights, bias) = Network.of(encoded.estimator, target).layers
            both = Network([*hidden, (weights * [0, 1], bias * [0, 1])])
            self.raw_model = torch.nn.Sequential(both.as_torch(), torch.nn.Softmax(dim=-1))
            self.backend = "pytorch"

    def get_ordered_features(self, rows: ArrayLike) -> ArrayLike:
        return rows[self.feature_input_order] if isinstance(rows, pd.DataFrame) else rows

    def predict_proba(self, rows: ArrayLike) -> ArrayLike:
        if hasattr(rows, "requires_grad"):
            self._encoded.meter.calls += len(rows)
            return self.raw_model(rows.float())
        # CARLA also asks about its all-NaN failures.
        vectors = np.nan_to_num(np.asarray(self.get_ordered_features(rows), dtype=float))
        favourable = self._encoded.probability(vectors, self._target)
        return np.column_stack([1 - favourable, favourable])

    def predict(self, rows: ArrayLike) -> ArrayLike:
        return self.predict_proba(rows)[:, 1].reshape(-1, 1)

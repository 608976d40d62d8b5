"""CARLA's methods as benchmark methods. They get the data and the model in CARLA's form."""

from __future__ import annotations

import sys
from collections import OrderedDict
from functools import partial
from types import SimpleNamespace
from typing import TYPE_CHECKING, Callable, NoReturn

import numpy as np
import pandas as pd

from ..._types import Model
from ...adapters.carla.views import paired_counterfactuals
from ..vocabulary import NotApplicable
from .baselines.shared import BaselineCase, silenced
from .case import Case, Method
from .encoded_case import Query
from .network import Network

if TYPE_CHECKING:
    from torch import Tensor


def carla_method(name: str, build: Callable[[CarlaModel], Model]) -> Method:
    """Any CARLA method.

    Args:
        name: Its name in the results.
        build: `build(mlmodel)` returns the method, as CARLA's `GrowingSpheres` class does. Linear
            models and MLPs come with the "pytorch" backend, the others with "sklearn".

    Returns:
        The method.
    """
    return Method(name, partial(_run_carla, build))


def _run_carla(build: Callable[[CarlaModel], Model], case: Case, knob: None) -> pd.DataFrame:
    encoded = BaselineCase(case)

    def solve(query: Query) -> np.ndarray | None:
        columns = models[query.target].feature_input_order
        factual = pd.DataFrame([query.x], columns=columns).assign(label=0)
        found = paired_counterfactuals(methods[query.target], factual, columns)
        vector = found[columns].to_numpy(dtype=float)[0]
        return None if np.isnan(vector).any() else vector

    models = {target: CarlaModel(encoded, target) for target in sorted(set(case.targets))}
    try:
        with silenced():
            methods = {target: build(model) for target, model in models.items()}
            return encoded.solve_each(solve)
    except Exception as error:
        if any(isinstance(error, model.objections) for model in models.values()):
            raise NotApplicable(f"it needs a linear model or an MLP: {error}") from error
        raise


class CarlaData:
    """The training rows. All names have one length, because CARLA matches features by substring."""

    name, target = "benchmark", "label"

    def __init__(self, encoded: BaselineCase, target: int) -> None:
        encoding = encoded.encoding
        names = [f"f{j:05}" for j in range(len(encoded.schema.names))]
        self.continuous = [names[j] for j in encoding.numbers]
        self.categorical = [names[j] for j in encoding.blocks]
        fixed = map(encoded.schema.position, encoded.case.constraints.immutable)
        self.immutables = [names[j] for j in fixed]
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


class CarlaModel:
    """The deployed model as an `MLModel` whose class 1 is the target, as CARLA assumes.

    Attributes:
        objections: The errors that mean that the method needs a torch model. CARLA has no class
            for those, so they are recognised by what the method has read of this model.
    """

    def __init__(self, encoded: BaselineCase, target: int) -> None:
        self._encoded, self._target = encoded, target
        self.data = CarlaData(encoded, target)
        self.feature_input_order = self.data.columns
        self.objections: tuple[type[Exception], ...] = ()
        network = encoded.find_network(target)
        is_usable = network and network.layers[-1][1].size == 1 and "torch" in sys.modules
        self._module = _with_softmax(network) if network and is_usable else None

    @property
    def backend(self) -> str:
        if self._module is not None:
            return "pytorch"
        self.objections += (ValueError,)  # from a method that does not support the backend
        return "sklearn"

    @property
    def raw_model(self) -> Model:
        if self._module is not None:
            return self._module
        self.objections += (TypeError,)  # from a method that calls it like a torch module
        return self._encoded.estimator

    @property
    def model_type(self) -> str:
        if self._module is None:
            raise NotApplicable("it needs a linear model or an MLP for two classes")
        return "ann" if len(self._module.hidden) else "linear"

    @property
    def tree_iterator(self) -> NoReturn:
        raise NotApplicable("it reads only the forests of CARLA's model catalog")

    def get_mutable_mask(self) -> np.ndarray:
        features = [column.partition("_")[0] for column in self.feature_input_order]
        return ~np.isin(features, self.data.immutables)

    def get_ordered_features(self, rows: pd.DataFrame | Tensor) -> pd.DataFrame | Tensor:
        return rows[self.feature_input_order] if isinstance(rows, pd.DataFrame) else rows

    def predict_proba(self, rows: pd.DataFrame | Tensor) -> np.ndarray | Tensor:
        if hasattr(rows, "requires_grad"):
            if self._module is None:
                raise NotApplicable("it needs the gradients of a linear model or an MLP")
            self._encoded.meter.calls += len(rows)
            return self._module(rows.float())
        # CARLA also asks about its all-NaN failures.
        vectors = np.nan_to_num(np.asarray(self.get_ordered_features(rows), dtype=float))
        favourable = self._encoded.probability(vectors, self._target)
        return np.column_stack([1 - favourable, favourable])

    def predict(self, rows: pd.DataFrame | Tensor) -> np.ndarray | Tensor:
        return self.predict_proba(rows)[:, 1].reshape(-1, 1)


def _with_softmax(network: Network) -> Model:
    """A module like CARLA's: its last layer is called `output`, with a column for each class."""
    nn, (*hidden, (weights, bias)) = sys.modules["torch"].nn, network.layers
    layers = [*hidden, (weights * [0, 1], bias * [0, 1])]
    *body, last = Network(layers, network.activation).as_torch()
    parts = OrderedDict(hidden=nn.Sequential(*body), output=last, softmax=nn.Softmax(dim=-1))
    return nn.Sequential(parts)

"""A benchmark cell's data and deployed model, with the attributes that CARLA's methods read."""

from __future__ import annotations

import sys
from collections import OrderedDict
from types import SimpleNamespace
from typing import NoReturn

import numpy as np
import pandas as pd

from ..._types import ArrayLike, Model
from .baselines.baseline_case import BaselineCase
from .method import NotApplicable
from .network import Network


class CarlaData:
    """Names have one length, because CARLA matches features by substring."""

    name, target = "benchmark", "label"

    def __init__(self, encoded: BaselineCase, target: int) -> None:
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


class CarlaModel:
    """The deployed model as an `MLModel` whose class 1 is the target, as CARLA assumes."""

    def __init__(self, encoded: BaselineCase, target: int) -> None:
        self._encoded, self._target = encoded, target
        self.data = CarlaData(encoded, target)
        self.feature_input_order = self.data.columns
        self.backend, self.raw_model = "sklearn", encoded.estimator
        self._network = encoded.find_network(target)
        if self._network and self._network.layers[-1][1].size == 1 and "torch" in sys.modules:
            self.backend, self.raw_model = "pytorch", _with_softmax(self._network)

    @property
    def model_type(self) -> str:
        if self._network is None or self.backend != "pytorch":
            raise NotApplicable("it needs a linear model or an MLP for two classes")
        return "linear" if len(self._network.layers) == 1 else "ann"

    @property
    def tree_iterator(self) -> NoReturn:
        raise NotApplicable("it reads only the forests of CARLA's own catalog")

    def get_mutable_mask(self) -> np.ndarray:
        features = [column.partition("_")[0] for column in self.feature_input_order]
        return ~np.isin(features, self.data.immutables)

    def get_ordered_features(self, rows: ArrayLike) -> ArrayLike:
        return rows[self.feature_input_order] if isinstance(rows, pd.DataFrame) else rows

    def predict_proba(self, rows: ArrayLike) -> ArrayLike:
        if hasattr(rows, "requires_grad"):
            if self.backend != "pytorch":
                raise NotApplicable("it needs the gradients of a linear model or an MLP")
            self._encoded.meter.calls += len(rows)
            return self.raw_model(rows.float())
        # CARLA also asks about its all-NaN failures.
        vectors = np.nan_to_num(np.asarray(self.get_ordered_features(rows), dtype=float))
        favourable = self._encoded.probability(vectors, self._target)
        return np.column_stack([1 - favourable, favourable])

    def predict(self, rows: ArrayLike) -> ArrayLike:
        return self.predict_proba(rows)[:, 1].reshape(-1, 1)


def _with_softmax(network: Network) -> Model:
    """As CARLA's own networks are: a last layer called `output`, with a column for each class."""
    nn, (*hidden, (weights, bias)) = sys.modules["torch"].nn, network.layers
    *body, last = Network(
        [*hidden, (weights * [0, 1], bias * [0, 1])], network.activation
    ).as_torch()
    parts = OrderedDict(hidden=nn.Sequential(*body), output=last, softmax=nn.Softmax(dim=-1))
    return nn.Sequential(parts)

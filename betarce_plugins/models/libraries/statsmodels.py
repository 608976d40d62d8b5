"""statsmodels: fitted results read columns by position, and expect their own constant."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ..._types import ArrayLike, Model, ModelInput
from .base import Library

_DISCRETE_CHOICE = {"BinaryModel", "OrderedModel"}  # Logit, Probit and MNLogit are the first


class Statsmodels(Library):
    def predict(self, model: Model, rows: ModelInput) -> ArrayLike:
        spec = model.model
        if getattr(spec, "formula", None) is not None:
            return model.predict(rows)
        names = list(spec.data.xnames)
        if isinstance(rows, pd.DataFrame) and set(names) - {"const"} <= set(rows.columns):
            rows = (rows if "const" in rows.columns else rows.assign(const=1.0))[names]
        values = np.asarray(rows, dtype=float)
        if "const" in names and values.shape[1] == len(names) - 1:  # from add_constant
            values = np.insert(values, names.index("const"), 1.0, axis=1)
        return model.predict(values)

    def output(self, model: Model) -> str | None:
        ancestry = {kind.__name__ for kind in type(model.model).__mro__}
        family = type(getattr(model.model, "family", None)).__name__
        return "probability" if ancestry & _DISCRETE_CHOICE or family == "Binomial" else "value"

    def n_training_rows(self, model: Model) -> int | None:
        return int(model.nobs) if hasattr(model, "nobs") else None

    def column_names(self, model: Model) -> list[str] | None:
        return None

"""statsmodels: fitted results order classes in several ways, and predict without their offset."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ..._types import Model, ModelInput
from .base import Library

_DISCRETE_CHOICE = {"BinaryModel", "OrderedModel"}  # Logit, Probit and MNLogit are the first
_UNKNOWN_OFFSET = (
    "the statsmodels model was fitted with {0}=, and we cannot tell what that is for a new row. "
    "Fit it by a formula, on a table that has the {0} as a column of X; or pass it as a function "
    "of the rows, such as lambda rows: result.predict(rows, {0}=...), and have the trainer "
    "return the same"
)


class Statsmodels(Library):
    def predict(self, model: Model, rows: ModelInput) -> ModelInput:
        spec = model.model
        offset = _offset(spec, rows)
        if getattr(spec, "formula", None) is not None:
            return model.predict(rows, **offset)
        names = list(spec.data.xnames)
        if isinstance(rows, pd.DataFrame) and set(names) - {"const"} <= set(rows.columns):
            rows = (rows if "const" in rows.columns else rows.assign(const=1.0))[names]
        values = np.asarray(rows, dtype=float)
        if "const" in names and values.shape[1] == len(names) - 1:  # from add_constant
            values = np.insert(values, names.index("const"), 1.0, axis=1)
        return model.predict(values, **offset)

    def output(self, model: Model) -> str | None:
        ancestry = {kind.__name__ for kind in type(model.model).__mro__}
        family = type(getattr(model.model, "family", None)).__name__
        return "probability" if ancestry & _DISCRETE_CHOICE or family == "Binomial" else "value"

    def class_names(self, model: Model) -> list[str]:
        spec = model.model
        if hasattr(spec, "labels"):  # an OrderedModel
            return list(map(str, spec.labels))
        if hasattr(spec, "_ynames_map"):  # an MNLogit
            names = list(spec._ynames_map.values())  # noqa: SLF001
        else:  # a GLM makes two columns of a text label, and models the first
            names = spec.endog_names[::-1] if isinstance(spec.endog_names, list) else []
        if getattr(spec, "formula", None) is None:
            return list(map(str, names))
        return [name.partition("[")[2][:-1] or name for name in names]  # from "repaid[yes]"

    def n_training_rows(self, model: Model) -> int | None:
        return int(model.nobs) if hasattr(model, "nobs") else None

    def column_names(self, model: Model) -> list[str] | None:
        return None


def _offset(spec: Model, rows: ModelInput) -> dict[str, np.ndarray]:
    """The argument of `predict` that adds the offset and the exposure, if it has either."""
    # It keeps the logarithm of an exposure, which is one more offset.
    kept = {name: getattr(spec, name, 0) for name in ("offset", "exposure")}
    terms = [
        _term(spec, name, np.asarray(values), rows)
        for name, values in kept.items()
        if np.any(values)
    ]
    return {"offset": np.sum(terms, axis=0)} if terms else {}


def _term(spec: Model, name: str, trained: np.ndarray, rows: ModelInput) -> np.ndarray:
    """An offset for new rows: the constant, column or logarithm of one that it was in training."""
    if np.ptp(trained) == 0:
        return np.full(len(rows), np.ravel(trained)[0])
    table = getattr(spec.data, "frame", None)
    if isinstance(table, pd.DataFrame) and isinstance(rows, pd.DataFrame):
        if len(table) > len(trained):  # it dropped the rows with a missing cell
            table = table[table.index.isin(spec.data.row_labels)]
        for column in table.select_dtypes("number").columns.intersection(rows.columns):
            for form in (np.asarray, np.log):
                with np.errstate(all="ignore"):
                    values = form(table[column].to_numpy(dtype=float))
                if values.shape == trained.shape and np.allclose(values, trained):
                    return form(rows[column].to_numpy(dtype=float))
    raise ValueError(_UNKNOWN_OFFSET.format(name))

"""Which of the advice that was issued does the next real model honour?"""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import replace
from typing import Mapping, Sequence

import numpy as np
import pandas as pd

from .._compat import fitted_on_array
from .._support import check_choice
from .._types import DType, Model, ModelInput, Stored, Table
from ..features import Container, as_frame, has_names
from ..features.columns import typed
from ..features.dtypes import dtype_from, from_json
from ..models.calling import check_model, model_output
from ..models.copies import finest_output
from ..models.inputs import Transform, fitted_names, spellings_of
from ..models.outputs import OUTPUTS
from ..models.pipelines import first_step
from ..models.predictor import Predictor, stated_classes
from ..models.unread import blanked, unread_columns
from ..postprocessor.plain import plain_cell
from ..postprocessor.targeting import Thresholds
from . import records
from .robustness import meets, read_for


def follow_up(
    evidence: Mapping[str, object],
    model: Model,
    *,
    threshold: Thresholds = None,
    X: Table | None = None,
    transform: Transform | None = None,
    output: str | None = None,
) -> pd.DataFrame:
    """Put the certified advice of a stored record to a later model. This needs no fit.

    Args:
        evidence: What `Result.evidence` gave, or `json.load` of its file.
        model: The later model, fitted. It judges the advice as it was issued, with no tolerance.
            If it or the first model took an array, their columns must be in the same order.
        threshold: That model's cut-off. None is the rule under which the advice was issued.
        X: The rows on which a `TopShare` sets that model's cut-off, such as its training rows.
        transform: As in `BetaRCE`. A record holds no functions, so pass it again.
        output: As in `BetaRCE`. None finds out, or raises.

    Returns:
        A line for each certified row, with its index, its `position`, `person` and `option`, the
        columns that the record was told to include, and whether it `holds`. A row on which the
        model fails does not hold, and has the cause as its `detail`.

    Raises:
        ValueError: If the record was edited, or lacks something that the model needs.
    """
    record: Stored = evidence
    records.check_format(record)
    for edit in records.edits(record):
        raise ValueError(f"The evidence is not as it was written: {edit}. Use the original file.")
    check_model(model)
    if output is not None:
        check_choice("output", output, OUTPUTS)
    if record["space"]["transform"] is not None and transform is None:
        raise ValueError(
            f"This advice was for a model behind the function {record['space']['transform']}. "
            "Pass the later model's as transform=, or lambda rows: rows if it needs none."
        )
    rows = [row for row in record["rows"] if row["certified"]]
    lines = _who(record, rows).assign(holds=False, detail="")
    if not rows:
        return lines
    later = _Later(record, model, transform)
    frame = later.with_what_it_reads(_table(record, rows, X))
    causes = later.failures(frame)
    read = [i for i in range(len(rows)) if i not in causes]
    table, classes = later.inputs(frame.iloc[read]), record["model"]["classes"]
    wanted = records.wanted_by([rows[i] for i in read], stated_classes(model) or classes)
    wanted = wanted if threshold is None else wanted._replace(threshold=threshold)
    predictor = read_for(model, table, wanted, output)
    if predictor.classes and not stated_classes(model) and len(predictor.classes) <= len(classes):
        predictor = replace(predictor, classes=classes)  # its columns are in the earlier order
    later.check_categories(predictor, frame.iloc[read], X)
    reference = None if X is None else later.inputs(_named(record, X))
    holds = np.zeros(len(rows), dtype=bool)
    holds[read] = meets(predictor, table, wanted, reference)
    return lines.assign(holds=holds, detail=[causes.get(i, "") for i in range(len(rows))])


class _Later:
    """A later model, and the form in which it takes rows."""

    def __init__(self, record: Stored, model: Model, transform: Transform | None) -> None:
        self._record, self._model, self._transform = record, model, transform
        self._names = fitted_names(model) if transform is None else None
        kind = record.get("container", "pandas")
        if transform is None and self._names is None and fitted_on_array(first_step(model)):
            kind = "array"
        elif self._names is not None and kind == "array":
            kind = "pandas"
        self._container = Container(kind, {} if kind == "polars" else None)

    def with_what_it_reads(self, frame: pd.DataFrame) -> pd.DataFrame:
        frame = self._selected(frame)
        blank = [name for name in frame if str(name) in self._record.get("left_out", ())]
        unread = unread_columns(self._model, self._transform, self._container, frame, blank)
        if unread != blank:
            raise ValueError(
                f"The model reads {[name for name in blank if name not in unread]}, which the "
                "evidence leaves out, since the earlier models did not. Write the evidence with "
                "include= for such columns."
            )
        return frame

    def inputs(self, frame: pd.DataFrame) -> ModelInput:
        table = self._container.wrap(self._selected(frame).copy())
        return table if self._transform is None else self._transform(table)

    def failures(self, frame: pd.DataFrame) -> dict[int, str]:
        """Why the model raises on some rows, as on a category that it has never seen."""
        causes, waiting = {}, [np.arange(len(frame))]
        while waiting:
            rows = waiting.pop()
            try:
                model_output(self._model, self.inputs(frame.iloc[rows]))
            except Exception as error:  # noqa: BLE001  Each library raises another.
                if len(rows) > 1:
                    waiting += np.array_split(rows, 2)
                else:
                    causes[int(rows[0])] = f"{type(error).__name__}: {error}"
        if len(causes) == len(frame):
            raise ValueError(
                f"The model can predict none of the advice ({causes[0]}). Pass a fitted model that "
                f"takes the columns {list(frame)}."
            )
        return causes

    def check_categories(self, predictor: Predictor, frame: pd.DataFrame, X: Table | None) -> None:
        """The record lists no long category, since that may name people."""
        unlisted = {c["name"] for c in self._record.get("columns", ()) if c["dtype"] == "category"}
        for name in unlisted.intersection(frame) if X is None else ():
            shifted, levels = frame.copy(), ["", *frame[name].cat.categories.drop("", "ignore")]
            shifted[name] = frame[name].cat.set_categories(levels)
            try:
                scores = finest_output(predictor, self.inputs(shifted))
            except Exception:  # noqa: BLE001  So it reads the names, and has never seen that one.
                continue
            if not np.array_equal(scores, finest_output(predictor, self.inputs(frame))):
                raise ValueError(
                    f"The model reads {name!r} by its place in the list of categories, which the "
                    "evidence does not hold. Pass the model's training rows as X=."
                )

    def _selected(self, frame: pd.DataFrame) -> pd.DataFrame:
        if self._names is None:
            return frame
        if self._record.get("container") == "array" and len(self._names) == frame.shape[1]:
            return frame.rename(columns=dict(zip(frame, self._names)))
        spellings = spellings_of(list(frame))
        missing = [name for name in self._names if name not in spellings]
        if missing:
            raise ValueError(
                f"The model takes the columns {missing}, of which the advice says nothing. It can "
                "only be followed up on a model of the same features, or of fewer."
            )
        return frame[[spellings[name] for name in self._names]]


def _who(record: Stored, rows: Sequence[Stored]) -> pd.DataFrame:
    known = {name for row in record["rows"][:1] for name in row}
    numbers = [name for name in ("position", "person", "option") if name in known]
    columns = {name: [row[name] for row in rows] for name in numbers}
    for name in record.get("included", ()):
        title = f"{name}_" if name in [*numbers, "holds", "detail"] else name
        columns[title] = [row["counterfactual"][name] for row in rows]
    return pd.DataFrame(columns, index=[row["index"] for row in rows])


def _table(record: Stored, rows: Sequence[Stored], X: Table | None) -> pd.DataFrame:
    """The advice in the dtypes of `X`, or else in the recorded ones. Version 1 recorded none."""
    columns = record.get("columns") or [{"name": name} for name in record["data"]["columns"]]
    given = {} if X is None else _named(record, X).dtypes.to_dict()
    table = pd.DataFrame(index=range(len(rows)))
    for column in columns:
        name, gap = column["name"], None if column.get("gaps_are_none") else np.nan
        cells = [row["counterfactual"].get(str(name)) for row in rows]
        values = pd.Series([gap if cell is None else cell for cell in cells], dtype=object)
        dtype = _dtype(column["dtype"]) if "dtype" in column else values.infer_objects().dtype
        if str(name) in record.get("left_out", ()):
            empty = pd.Series([], dtype=dtype).reindex(table.index).to_frame("cells")
            table[name] = blanked(empty, ["cells"])["cells"]
            continue
        if isinstance(dtype, pd.CategoricalDtype):
            dtype = given[name] if isinstance(given.get(name), pd.CategoricalDtype) else dtype
            # A level that is not listed must not turn into a missing cell.
            levels = {plain_cell(level): level for level in dtype.categories}
            levels.update({cell: cell for cell in values.dropna() if cell not in levels})
            values = values.map(levels).astype(object)
            if len(levels) > len(dtype.categories):
                dtype = pd.CategoricalDtype(list(levels.values()), dtype.ordered)
        cast = values.to_numpy()
        with suppress(TypeError, ValueError):  # a column that no model read may hold anything
            cast = typed(cast, dtype)
        table[name] = pd.Series(cast, dtype=cast.dtype)
    return table


def _dtype(recorded: Stored) -> DType:
    return dtype_from(json.loads(json.dumps(recorded), object_hook=from_json))


def _named(record: Stored, X: Table) -> pd.DataFrame:
    """With the record's columns in the record's order, since a model may read them by position."""
    frame, names = as_frame(X, "X"), record["data"]["columns"]
    if record.get("container") == "array":
        return frame
    if not has_names(X):
        return frame.rename(columns=dict(zip(frame, names)))
    by_text = {str(name): name for name in frame}
    return frame[[by_text[name] for name in names if name in by_text]]

"""Keeping the cells of the columns that no model reads, such as names, out of a saved file."""

from __future__ import annotations

from typing import Sequence

import pandas as pd

from .._types import Name, Table
from ..features import Container, Schema, as_frame
from ..models.unread import blanked


class Concealing:
    """Blanks those columns wherever a saved file would hold them.

    Attributes:
        filler: The schema's, blanked.
        container: The schema's, without the polars dtypes that list such a column's values.
    """

    def __init__(self, schema: Schema, unread: Sequence[Name]) -> None:
        self._schema, self._unread = schema, unread
        self.filler = None if schema.filler is None else self._blanked(schema.filler)
        self.container = self._unlisted(schema.container)

    def applies_to(self, obj: object) -> bool:
        """Whether it is a table like the training data, as `AddData` or statsmodels keeps."""
        if not self._unread or self._schema.from_array or type(obj).__name__ != "DataFrame":
            return False
        is_known = Container.of(obj).kind != "array"
        return is_known and set(self._schema.columns) <= set(getattr(obj, "columns", ()))

    def __call__(self, table: Table) -> Table:
        frame = self._blanked(as_frame(table, "A table"))
        return self._unlisted(Container.of(table)).wrap(frame)

    def _blanked(self, frame: pd.DataFrame) -> pd.DataFrame:
        frame = blanked(frame, self._unread)
        for name in self._unread:
            if frame[name].dtype.name == "category":  # which still lists the cells
                frame[name] = pd.Categorical([""] * len(frame))
        return frame

    def _unlisted(self, container: Container) -> Container:
        if container.dtypes is None:
            return container
        kept = {
            name: dtype
            for name, dtype in container.dtypes.items()
            if name not in self._unread or type(dtype).__name__ != "Enum"
        }
        return container._replace(dtypes=kept)

"""Names for the types that many modules share. Only what is not ours can be anything."""

from typing import TYPE_CHECKING, Any, Callable, Hashable, Mapping, Sequence, Union

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    import polars as pl
    from scipy.sparse import spmatrix

Model = Any  # a user's model, a part of one, or another object of its library
Stored = Any  # what the json or the pickle module has read from a file, before it is checked

Name = Hashable  # of a column or a feature
Label = Hashable  # a class, a category, or another cell of the user's table
DType = Union[np.dtype, pd.api.extensions.ExtensionDtype]
Table = Union[pd.DataFrame, "pl.DataFrame", np.ndarray]  # rows, as the user holds them
ModelInput = Union[Table, "spmatrix"]  # rows, as a model or one of its steps takes them
Column = Union[pd.Series, "pl.Series", np.ndarray, Sequence[Label]]  # a value for each row
Json = Union[None, bool, int, float, str, Sequence["Json"], Mapping[str, "Json"]]
Derived = Mapping[Name, Callable[[Table], Column]]  # how to compute features from the others

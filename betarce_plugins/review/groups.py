"""Who gets advice, and at what cost, in each group of people."""

from __future__ import annotations

from typing import Hashable

import numpy as np
import pandas as pd
from scipy import stats

from .._support import check_same_order, check_share, suggest
from .._types import Column, Name
from ..features import beside
from ..postprocessor.outcomes import Answer
from .people import answers

COLUMNS = ["people", "unreadable", "in_need", "advised", "advised_low", "advised_high"]
COLUMNS += ["cost", "cost_low", "cost_high"]


def by_group(answer: Answer, by: Name | Column, confidence: float) -> pd.DataFrame:
    confidence, said = check_share("confidence", confidence), answers(answer)
    persons, firsts = np.unique(answer.batch.persons, return_index=True)
    cheapest = pd.Series(answer.costs()).groupby(answer.batch.persons).min().to_numpy()
    said_to = np.array([said[person] for person in persons], dtype=object)
    values = _values(answer, by, firsts)
    codes, groups = pd.factorize(values, sort=values.dtype != object)
    names = dict(enumerate(groups))
    order = sorted(names, key=lambda k: str(names[k])) if values.dtype == object else list(names)
    order += [-1] if (codes < 0).any() else []  # those with no value are a group too
    lines = [_line(said_to[codes == k], cheapest[codes == k], confidence) for k in order]
    index = pd.Index([names.get(k, np.nan) for k in order], name=values.name, tupleize_cols=False)
    return pd.DataFrame(lines, index, COLUMNS)


def _values(answer: Answer, by: Name | Column, firsts: np.ndarray) -> pd.Series:
    """One for each person. `firsts` are the people's first rows."""
    batch, schema = answer.batch, answer.batch.schema
    if isinstance(by, Hashable) and not isinstance(by, range):
        if by in schema.one_hot_groups:
            j = schema.position(by)
            codes = batch.starts[firsts, j]
            return pd.Series(
                [None if np.isnan(c) else schema.written(j, c) for c in codes], name=by
            )
        table = beside(schema.decode(batch.starts, batch.carried), batch.extra)
        if by in table:
            return table[by].iloc[firsts]
        if not isinstance(by, tuple):
            raise ValueError(f"The people have no column {by!r}. {suggest(by, table)}")
    values = (
        by if isinstance(by, pd.Series) else pd.Series(by if hasattr(by, "dtype") else list(by))
    )
    if len(values) != len(firsts):
        raise ValueError(
            f"Pass a column's name, or a value for each of the {len(firsts)} people; got "
            f"{len(values)} values."
        )
    check_same_order({"people": pd.DataFrame(index=batch.index[firsts]), "by": by})
    return values


def _line(said: np.ndarray, cheapest: np.ndarray, confidence: float) -> list[float]:
    is_unreadable = said == "unreadable"  # nobody knows whether they need advice
    in_need = (said != "accepted") & ~is_unreadable
    costs = cheapest[in_need & ~np.isnan(cheapest)]
    n, k, tail = int(in_need.sum()), len(costs), (1 - confidence) / 2
    share = [np.nan] * 3
    if n:  # Clopper and Pearson's interval
        low = stats.beta.ppf(tail, k, n - k + 1) if k else 0.0
        share = [k / n, low, stats.beta.ppf(1 - tail, k + 1, n - k) if k < n else 1.0]
    mean = costs.mean() if k else np.nan
    margin = stats.t.ppf(1 - tail, k - 1) * stats.sem(costs) if k > 1 else np.nan
    cost = [mean, np.maximum(mean - margin, 0), mean + margin]
    return [len(said), is_unreadable.sum(), n, *share, *cost]

"""A synthetic table to try the library on. It describes no real person and no real lender."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ._support import check_count

_MOST_ROWS = 10_000_000  # which take about a gigabyte to generate

__all__ = ["synthetic_loans"]


def synthetic_loans(n_rows: int = 1000, random_state: int = 0) -> tuple[pd.DataFrame, pd.Series]:
    """Generate loan applicants. A high income and savings help; debt and a large loan hurt.

    Args:
        n_rows: How many applicants.
        random_state: Another number gives other applicants from the same population.

    Returns:
        Their `income`, `debt`, `savings`, the `amount` that they ask for, and their `age`; and the
        label `repaid`, which is 1 for about half of them.

    Raises:
        ValueError: If `n_rows` is no whole number from 1 to 10,000,000.

    Examples:
        >>> X, y = synthetic_loans(500)
        >>> list(X.columns), len(y)
        (['income', 'debt', 'savings', 'amount', 'age'], 500)
    """
    n_rows = check_count("n_rows", n_rows, maximum=_MOST_ROWS)
    rng = np.random.default_rng(random_state)
    income = 45_000 * rng.lognormal(0, 0.3, n_rows)
    money = {
        "income": income,
        "debt": 40_000 * rng.beta(2, 4, n_rows),
        "savings": 20_000 * rng.beta(1.5, 3, n_rows),
        "amount": 4_000 + 36_000 * rng.beta(2, 3, n_rows),
    }
    X = pd.DataFrame(money).round(-2).astype(np.int64).assign(age=rng.integers(21, 70, n_rows))
    merit = 2.6 - (5 * X["debt"] + 3.5 * X["amount"]) / X["income"] + X["savings"] / 8_000
    return X, (merit + rng.logistic(size=n_rows) > 0.3).astype(np.int64).rename("repaid")

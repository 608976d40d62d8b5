"""A synthetic table to try the library on. It describes no real person and no real lender."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ._support import check_count

_MOST_ROWS = 10_000_000  # which take about a gigabyte to generate
_NEVER_LATE = -9  # a code, as credit bureaus write one

__all__ = ["synthetic_loans"]


def synthetic_loans(
    n_rows: int = 1000, random_state: int = 0, *, detailed: bool = False
) -> tuple[pd.DataFrame, pd.Series]:
    """Generate loan applicants. A high income and savings help; debt and a large loan hurt.

    Args:
        n_rows: How many applicants.
        random_state: Another number gives other applicants from the same population.
        detailed: Give the table what real ones have. `savings` gets a long tail, `housing` is a
            category, `months_since_late` is the code -9 for somebody who never paid late, and
            `cards_at_limit` never exceeds `cards`.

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
    if detailed:
        X, merit = _with_details(X, merit, rng)
    return X, (merit + rng.logistic(size=n_rows) > 0.3).astype(np.int64).rename("repaid")


def _with_details(
    X: pd.DataFrame, merit: pd.Series, rng: np.random.Generator
) -> tuple[pd.DataFrame, pd.Series]:
    cards, was_late = rng.integers(0, 6, len(X)), rng.random(len(X)) < 0.4
    X = X.assign(
        savings=((X["savings"] / 2000) ** 3).round().astype(np.int64) * 100,
        housing=rng.choice(["rent", "mortgage", "own"], len(X), p=[0.45, 0.4, 0.15]),
        months_since_late=np.where(was_late, rng.integers(0, 60, len(X)), _NEVER_LATE),
        cards=cards,
        cards_at_limit=rng.binomial(cards, 0.4),
    )
    lateness = was_late * (1 - X["months_since_late"] / 60)
    return X, merit + 0.7 + 0.4 * (X["housing"] == "own") - lateness - 0.6 * X["cards_at_limit"]

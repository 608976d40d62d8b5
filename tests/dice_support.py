"""Real DiCE, set up briefly. Importing this skips a test module where DiCE 0.12 is missing."""

import sys

import pandas as pd
import pytest

if sys.version_info < (3, 9):
    pytest.skip("DiCE 0.12 needs Python 3.9", allow_module_level=True)
dice_ml = pytest.importorskip("dice_ml")

QUICK = {"posthoc_sparsity_param": None}
# DiCE draws at random, so some of its rows may end as duplicates or fail the test.
MAY_LOSE_ROWS = pytest.mark.filterwarnings(
    "ignore::betarce_plugins.adapters.toolkit.RowsLeftOutWarning"
)


def dice_for(model, X, y, method="random", coded=(), **options):
    numbers = [name for name in X.select_dtypes("number") if name not in coded]
    data = dice_ml.Data(
        dataframe=X.assign(y=y), continuous_features=numbers, outcome_name="y", **options
    )
    return dice_ml.Dice(data, dice_ml.Model(model, backend="sklearn"), method=method)


def rows_of(explanations):
    return pd.concat([e.final_cfs_df for e in explanations.cf_examples_list], ignore_index=True)

"""Make real DiCE advice robust on the breast-cancer data, and measure how it survives."""

from __future__ import annotations

import argparse
import io
from contextlib import redirect_stderr

from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from .._process import global_seeds
from .._support import require

_N_QUERIES, _N_SHOWN, _N_FRESH = 20, 3, 100


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--delta", type=float, default=0.9, help="default: %(default)s")


def run(arguments: argparse.Namespace) -> int:
    dice_ml = require("dice_ml", "dice")
    from ..adapters.dice import RobustDice

    X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    X_train, X_test, y_train, _ = train_test_split(X, y, stratify=y, random_state=0)
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(X_train, y_train)
    table = X_train.assign(benign=y_train)
    data = dice_ml.Data(dataframe=table, continuous_features=list(X), outcome_name="benign")
    dice = dice_ml.Dice(data, dice_ml.Model(model, backend="sklearn"))
    robust = RobustDice(dice, delta=arguments.delta, random_state=0)

    print(f"Asking DiCE what would change the diagnosis of {_N_QUERIES} tumours ...")
    queries = X_test.iloc[:_N_QUERIES]
    with global_seeds(), redirect_stderr(io.StringIO()):
        advice = dice.generate_counterfactuals(
            queries, total_CFs=1, random_seed=0, posthoc_sparsity_param=None
        )
    print("Retraining the model and making the advice robust ...\n")
    robust.robustify(advice, query_instances=queries)
    result = robust.result_
    print(result, end="\n\n")

    moved = result.report.loc[result.report["status"] == "moved", "position"][:_N_SHOWN]
    changes = result.changes()
    shown = changes[changes["position"].isin(moved)]
    shown = shown.rename(columns={"position": "tumour", "base": "DiCE", "robust": "BetaRCE"})
    print(shown.to_string(index=False), end="\n\n")

    survival = result.survival(robust.rce.sample_models(X_train, y_train, _N_FRESH, random_state=0))
    print(f"Survival on {_N_FRESH} fresh retrained models (mean, worst row):")
    for label, column in (("DiCE alone", "base"), ("with BetaRCE", "robust")):
        print(f"  {label:13}{survival[column].mean():5.0%}{survival[column].min():6.0%}")
    return 0

"""A lender's story on a synthetic table: DiCE's advice, how often it fails, and ours."""

from __future__ import annotations

import argparse
import io
from contextlib import redirect_stderr

import pandas as pd
from sklearn.base import clone
from sklearn.ensemble import GradientBoostingClassifier

from .. import Constraints, Result
from .._process import global_seeds
from .._support import require
from .._types import Name
from ..datasets import synthetic_loans

_N_ROWS, _N_PEOPLE, _N_SHOWN, _N_LATER_MODELS = 1000, 20, 3, 50
_STEPS: dict[Name, float] = {"income": 1000, "debt": 500, "savings": 500, "amount": 500}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    about = "the share of retrained models on which advice must hold (default: %(default)s)"
    parser.add_argument("--delta", type=float, default=0.9, help=about)


def run(arguments: argparse.Namespace) -> int:
    dice_ml = require("dice_ml", "dice")
    from ..adapters.dice import RobustDice

    X, y = synthetic_loans(_N_ROWS)
    model = GradientBoostingClassifier(n_estimators=40, random_state=0).fit(X, y)
    data = dice_ml.Data(dataframe=X.join(y), continuous_features=list(X), outcome_name="repaid")
    dice = dice_ml.Dice(data, dice_ml.Model(model, backend="sklearn"))
    limits = Constraints(
        increase_only=["income", "savings"], decrease_only=["debt", "amount"], steps=_STEPS
    )
    robust = RobustDice(
        dice, delta=arguments.delta, cost_from="factual", constraints=limits, random_state=0
    )

    applicants, _ = synthetic_loans(10 * _N_PEOPLE, random_state=1)
    rejected = applicants[model.predict(applicants) == 0][:_N_PEOPLE]
    print(
        f"A lender trains a model on {_N_ROWS:,} synthetic loans, and rejects {_N_PEOPLE} people."
    )
    print("DiCE tells each what to change ...", flush=True)
    movable = list(map(str, _STEPS))
    with global_seeds(), redirect_stderr(io.StringIO()):  # DiCE reseeds, and shows progress bars
        advice = dice.generate_counterfactuals(
            rejected, 1, features_to_vary=movable, random_seed=0, posthoc_sparsity_param=None
        )
    print("BetaRCE retrains the model, and moves that advice until it holds ...", flush=True)
    robust.robustify(advice, query_instances=rejected, features_to_vary=movable)
    print(f"To check, the lender retrains {_N_LATER_MODELS} times, each time on new loans ...")
    years = (synthetic_loans(_N_ROWS, seed) for seed in range(2, 2 + _N_LATER_MODELS))
    later = [clone(model).fit(*loans) for loans in years]
    _tell(robust.result_, robust.result_.survival(later))
    return 0


def _tell(result: Result, survival: pd.DataFrame) -> None:
    changes, ours = result.changes(), list(result.advice()[result.report["certified"]])
    print(f"\nThe {_N_SHOWN} people whose advice from DiCE fails most often:")
    for i in survival["base"].to_numpy().argsort(kind="stable")[:_N_SHOWN]:
        position, base_holds, ours_holds = survival.iloc[i]
        moved = changes[(changes["position"] == position) & (changes["base"] != changes["factual"])]
        theirs = [
            f"{'Raise' if new > old else 'Lower'} {name} from {old:,} to {new:,}"
            for name, old, new in zip(moved["feature"], moved["factual"], moved["base"])
        ]
        both = ("\n  DiCE", base_holds, theirs), ("  BetaRCE", ours_holds, ours[i])
        for label, holds, lines in both:
            print(f"{label}, which fails after {1 - holds:.0%} of retrainings:")
            print("\n".join(f"      {line}" for line in lines))
    failures = 1 - survival[["base", "robust"]].mean()
    print(f"\nOver all people, DiCE's advice fails after {failures['base']:.0%} of retrainings,")
    print(f"and BetaRCE's after {failures['robust']:.0%}. The certificate:")
    print(result.summary().splitlines()[0])

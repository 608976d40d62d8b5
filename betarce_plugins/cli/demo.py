"""A lender's story on synthetic loans: DiCE's advice and ours, a night's job, and the follow-up."""

from __future__ import annotations

import argparse
import io
import json
import tempfile
import textwrap
import warnings
from contextlib import redirect_stderr
from pathlib import Path

import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from .. import BetaRCE, Constraints, Policy, follow_up
from .._process import global_seeds
from .._support import require
from .._types import Model, Name
from ..adapters.toolkit import RowsLeftOutWarning
from ..datasets import synthetic_loans
from . import advise

_N_ROWS, _N_PEOPLE, _N_APPLICANTS, _N_LATER_MODELS = 2000, 20, 60, 20
_STEPS: dict[Name, float] = {"income": 1000, "debt": 500, "amount": 500, "cards_at_limit": 1}
_POLICY = Policy(
    target=1,
    constraints=Constraints(
        changeable=list(_STEPS),
        reach={
            "income": (0, "30%"),
            "debt": ("-70%", 0),
            "amount": ("-50%", 0),
            "cards_at_limit": ("-100%", 0),
        },
        steps=_STEPS,
    ),
    labels={
        "income": "your income",
        "debt": "your debt",
        "amount": "the loan",
        "cards_at_limit": "the number of maxed-out cards",
    },
    formats=dict.fromkeys(["income", "debt", "amount"], "${:,.0f}"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    about = "the share of retrained models on which advice must hold (default: %(default)s)"
    parser.add_argument("--delta", type=float, default=0.9, help=about)


def run(arguments: argparse.Namespace) -> int:
    require("dice_ml", "dice")
    X, y = _loans(_N_ROWS, seed=0)
    model = _trained(X, y)
    rce = BetaRCE(model, policy=_POLICY, delta=arguments.delta, cost_from="factual", random_state=0)
    print(f"1. A lender trains a model on {_N_ROWS:,} synthetic loans, and BetaRCE retrains it ...")
    rce.fit(X, y)
    later = [_trained(*_loans(_N_ROWS, seed)) for seed in range(3, 3 + _N_LATER_MODELS)]
    _compare_with_dice(rce, X.join(y), later)
    with tempfile.TemporaryDirectory() as folder:
        record = _run_a_night(rce, Path(folder))
    holds = follow_up(json.loads(record), later[0])["holds"]
    print("\n4. A year later the lender retrains, on new loans alone. By that night's record,")
    print(f"   the new model honours {holds.sum()} of the {len(holds)} certified options.")
    return 0


def _loans(n_rows: int, seed: int) -> tuple[pd.DataFrame, pd.Series]:
    return synthetic_loans(n_rows, seed, detailed=True)


def _trained(X: pd.DataFrame, y: pd.Series) -> Model:
    encoder = make_column_transformer((OneHotEncoder(), ["housing"]), remainder="passthrough")
    booster = GradientBoostingClassifier(n_estimators=40, random_state=0)
    return make_pipeline(encoder, booster).fit(X, y)


def _compare_with_dice(rce: BetaRCE, loans: pd.DataFrame, later: list[Model]) -> None:
    import dice_ml

    from ..adapters.dice import RobustDice

    applicants, _ = _loans(10 * _N_PEOPLE, seed=1)
    rejected = applicants[rce.model.predict(applicants) == 0][:_N_PEOPLE]
    print(f"\n2. It rejects {_N_PEOPLE} people, and DiCE tells each what to change ...", flush=True)
    numbers = list(applicants.select_dtypes("number"))
    data = dice_ml.Data(dataframe=loans, continuous_features=numbers, outcome_name="repaid")
    dice = dice_ml.Dice(data, dice_ml.Model(rce.model, backend="sklearn"))
    robust, movable = RobustDice(dice, rce=rce), list(map(str, _STEPS))
    with global_seeds(), redirect_stderr(io.StringIO()):  # DiCE reseeds, and shows progress bars
        advice = dice.generate_counterfactuals(
            rejected, 1, features_to_vary=movable, random_seed=0, posthoc_sparsity_param=None
        )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RowsLeftOutWarning)  # they are counted below
        robust.robustify(advice, query_instances=rejected, features_to_vary=movable)
    fails = 1 - robust.result_.survival(later)[["base", "robust"]]
    print(f"   BetaRCE certifies advice within their reach for {len(fails)} of them. To check it,")
    print(f"   the lender retrains {len(later)} times, each time on new loans. For those people,")
    for whose, shares in (("DiCE's", fails["base"]), ("BetaRCE's", fails["robust"])):
        print(
            f"     {whose} advice fails after {shares.mean():.0%} of retrainings, "
            f"and its weakest after {shares.max():.0%}"
        )


def _run_a_night(rce: BetaRCE, folder: Path) -> str:
    """Returns the evidence."""
    names = "lender.betarce", "applicants.csv", "advice.csv", "advice.json"
    fit, applicants, out, evidence = (folder / name for name in names)
    rce.save(fit)
    _loans(_N_APPLICANTS, seed=2)[0].to_csv(applicants, index=False)
    print(f"\n3. The fit is saved, and a nightly job answers {_N_APPLICANTS} new applicants:")
    print("   $ betarce advise {} {} --out {} --evidence {}".format(*names), flush=True)
    parser = argparse.ArgumentParser()
    advise.add_arguments(parser)
    command = [fit, applicants, "--out", out, "--evidence", evidence, "--quiet"]
    advise.run(parser.parse_args(list(map(str, command))))
    _show_answers(pd.read_csv(out))
    return evidence.read_text(encoding="utf-8")


def _show_answers(table: pd.DataFrame) -> None:
    counts = table.drop_duplicates("person")["answer"].value_counts()
    said = ", ".join(f"{n} {answer.replace('_', ' ')}" for answer, n in counts.items())
    print(f"   Their answers: {said}. A certified person may have several options.")
    options = table[table["answer"] == "certified"]
    for person in options["person"].mode()[:1]:
        print(f"\n   Applicant {person} may pick any of these:")
        for advice in options.loc[options["person"] == person, "advice"]:
            print(textwrap.fill(advice, 96, initial_indent="     - ", subsequent_indent=7 * " "))
    without = table[table["answer"].isin(["best_effort", "out_of_reach"])]
    for line in without.drop_duplicates("answer").itertuples():
        print(f"\n   Applicant {line.person} has no certified option, and the lender reads why:")
        print(textwrap.indent(textwrap.fill(line.detail, 90), 5 * " "))

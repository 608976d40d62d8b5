"""A lender's workflow on made-up applicants: audit DiCE's advice, fix it, ship it, check it.

It writes lender.betarce and lender.png into the working folder.
"""

import dice_ml
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from betarce_plugins import BetaRCE, Constraints
from betarce_plugins.adapters.dice import RobustDice
from betarce_plugins.plotting import plot_boundaries, plot_posterior, plot_tradeoff

NUMBERS = ["income", "debt", "age"]
EDUCATION = ["School", "Bachelor", "Master"]


def applicants(count, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "income": rng.integers(20_000, 90_000, count),
            "debt": rng.integers(0, 40_000, count),
            "age": rng.integers(20, 70, count),
            "education": rng.choice(EDUCATION, count),
        }
    )
    merit = X["income"] / 15_000 - X["debt"] / 10_000 + 0.4 * (X["education"] != "School")
    return X, (merit + rng.logistic(size=count) > 2).astype(int)


X, y = applicants(200, seed=0)
encoder = make_column_transformer((StandardScaler(), NUMBERS), (OneHotEncoder(), ["education"]))
model = make_pipeline(encoder, LogisticRegression()).fit(X, y)
data = dice_ml.Data(dataframe=X.assign(loan=y), continuous_features=NUMBERS, outcome_name="loan")
dice = dice_ml.Dice(data, dice_ml.Model(model, backend="sklearn"))

rejected = X[(model.predict(X) == 0) & (X["income"] < 60_000) & (X["debt"] > 10_000)][:8]
limits = {
    "features_to_vary": ["income", "debt", "education"],
    "permitted_range": {"income": [20_000, 70_000], "debt": [8_000, 40_000]},
}
advice = dice.generate_counterfactuals(
    rejected, 2, random_seed=0, posthoc_sparsity_param=None, **limits
)

rules = Constraints(increase_only=["income", "education"], order={"education": EDUCATION})
explainer = RobustDice(dice, constraints=rules, random_state=0)
print("Will today's advice survive retraining?")
print(explainer.audit(advice)[["query", "status", "agreeing", "n_models"]], end="\n\n")

print("What would robustness cost?")
tradeoff = explainer.tradeoff(advice, **limits)
print(tradeoff, end="\n\n")

explainer.robustify(advice, query_instances=rejected, **limits)
result = explainer.result_
print(result, result.changes(), sep="\n", end="\n\n")

explainer.rce.save("lender.betarce")
in_production = RobustDice(dice, rce=BetaRCE.load("lender.betarce"), constraints=rules)
in_production.generate_counterfactuals(rejected[:1], 2, **limits)

print("Share of the advice that holds on next year's model:")
next_year = clone(model).fit(*applicants(200, seed=1))
print(result.survival(next_year)[["base", "robust"]].mean())

moved = result.report[result.report["status"] == "moved"]
position = moved.sort_values("distance_to_base")["position"].iloc[len(moved) // 2]
figure, axes = plt.subplots(1, 3, figsize=(13, 3.8), constrained_layout=True)
plot_boundaries(result, position, features=["income", "debt"], ax=axes[0])
plot_posterior(result, position, ax=axes[1])
plot_tradeoff(tradeoff, ax=axes[2])
figure.savefig("lender.png", dpi=100)

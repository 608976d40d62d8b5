"""A lender's workflow on synthetic loans: audit DiCE's advice, fix it, ship it, check it.

It writes lender.betarce, and the manual's picture lender.png, into the working folder.
"""

import dice_ml
import matplotlib.pyplot as plt
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from betarce_plugins import BetaRCE, Constraints
from betarce_plugins.adapters.dice import RobustDice
from betarce_plugins.datasets import synthetic_loans
from betarce_plugins.plotting import plot_boundaries, plot_posterior, plot_tradeoff

X, y = synthetic_loans(200)
model = make_pipeline(StandardScaler(), LogisticRegression()).fit(X, y)
data = dice_ml.Data(dataframe=X.join(y), continuous_features=list(X), outcome_name="repaid")
dice = dice_ml.Dice(data, dice_ml.Model(model, backend="sklearn"))

rejected = X[model.predict_proba(X)[:, 1].round(1) == 0.2][:8]
limits = {
    "features_to_vary": ["income", "debt"],
    "permitted_range": {"income": [20_000, 65_000], "debt": [5_000, 36_000]},
}
advice = dice.generate_counterfactuals(
    rejected, 2, random_seed=0, posthoc_sparsity_param=None, **limits
)

rules = Constraints(increase_only=["income"], decrease_only=["debt"])
explainer = RobustDice(dice, constraints=rules, random_state=0)
print("Will today's advice survive retraining?")
print(explainer.audit(advice)[["query", "status", "agreeing", "n_models"]], end="\n\n")

explainer.robustify(advice, query_instances=rejected, **limits)
result = explainer.result_
print(result, result.changes(), sep="\n", end="\n\n")

explainer.rce.save("lender.betarce")
in_production = RobustDice(dice, rce=BetaRCE.load("lender.betarce"))
in_production.generate_counterfactuals(rejected[:1], 2, posthoc_sparsity_param=None, **limits)

print("Share of the advice that holds once all the loans are new:")
next_model = clone(model).fit(*synthetic_loans(200, random_state=1))
print(result.survival(next_model)[["base", "robust"]].mean())

position = result.report.sort_values("distance_to_base")["position"].iloc[-1]
figure, axes = plt.subplots(1, 3, figsize=(13.5, 3.8), constrained_layout=True)
plot_boundaries(result, position, features=["income", "debt"], ax=axes[0])
plot_posterior(result, position, ax=axes[1])
plot_tradeoff(explainer.tradeoff(advice, **limits), ax=axes[2])
figure.savefig("lender.png", dpi=100)

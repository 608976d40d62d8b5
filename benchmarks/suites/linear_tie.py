"""On logistic models a plain margin ties with BetaRCE. Is the search to blame?

Each variant removes one possible cause: too few points, too few search models, too few voters.
"""

from betarce_plugins.benchmark import METHODS, Method, Suite, betarce_method

LEAST_COST = {"cost_from": "factual", "change_cost": 0}
MARGINS = (0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.47, 0.55, 0.65, 0.8, 1)

suite = Suite(
    "linear_tie",
    ["fico", "wine_quality", "diabetes", "breast_cancer", "rice"],
    [
        Method("margin_l1", METHODS["margin_l1"].run, MARGINS, "log-odds"),
        betarce_method("betarce_factual", [0.9], **LEAST_COST),
        betarce_method("betarce 6000 points", [0.9], budget=6000, **LEAST_COST),
        betarce_method("betarce 128 search models", [0.9], n_search_models=128, **LEAST_COST),
        # With more voters, this delta gives about the robustness that 0.9 does with fewer.
        betarce_method("betarce 250 voters", [0.93], n_models=250, **LEAST_COST),
    ],
    models=["logistic"],
    base="nearest",
    repeats=6,
    n_rows=10,
    n_evaluation_models=200,
)

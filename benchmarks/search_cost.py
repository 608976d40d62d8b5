"""The default's distance to the base over that of the paper's search, on five draws of models."""

import pandas as pd
from common import arguments, geometric_mean, publish

from betarce_plugins.benchmark import Suite, betarce_method, run_suite

METHODS = [
    betarce_method("default", [0.9]),
    betarce_method("paper", [0.9], guarantee="paper", optimizer="growing_spheres", n_models=32),
]
SETTINGS = {"base": "growing_spheres", "repeats": 5, "n_rows": 15, "n_evaluation_models": 100}
SUITES = [
    Suite("numeric", ["diabetes", "fico", "breast_cancer", "wine_quality"], METHODS, **SETTINGS),
    Suite("mixed", ["german", "adult"], METHODS, ["logistic", "lightgbm", "forest"], **SETTINGS),
]


def cells(suite, options):
    results = run_suite(
        suite,
        f"{options.cache_dir}/{suite.name}",
        data_dir=options.data_dir,
        cache_dir=options.cache_dir,
        n_jobs=options.n_jobs,
    )
    means = results.summary(by=["dataset", "model"]).set_index(["method", "dataset", "model"])
    ours, paper = means.loc["default"], means.loc["paper"]
    table = ours[["found", "robustness", "hit_rate"]].rename(columns={"found": "certified"})
    table = table.assign(cost_ratio=ours["l1_to_base"] / paper["l1_to_base"])
    return table.assign(paper_hit_rate=paper["hit_rate"], kind=suite.name).reset_index()


if __name__ == "__main__":
    options = arguments(__doc__)
    table = publish("search_cost", pd.concat([cells(suite, options) for suite in SUITES]))
    means = dict.fromkeys(["certified", "robustness", "hit_rate", "paper_hit_rate"], "mean")
    print(table.groupby("kind").agg({"cost_ratio": geometric_mean, **means}).round(3))

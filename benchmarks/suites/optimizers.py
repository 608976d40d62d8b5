"""The optimizers at an equal budget: betarce benchmark --suite benchmarks/suites/optimizers.py"""

from betarce_plugins.benchmark import Suite, betarce_method

suite = Suite(
    "optimizers",
    ["diabetes", "breast_cancer", "german"],
    [
        betarce_method(f"betarce {optimizer}", [0.9], optimizer=optimizer, budget=800)
        for optimizer in ("auto", "cma", "growing_spheres")
    ],
    models=["logistic", "lightgbm"],
    base="growing_spheres",
    n_rows=15,
)

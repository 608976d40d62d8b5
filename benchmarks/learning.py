"""Does fit learn rules or codes that are not there, and how long does the learning take?"""

import numpy as np
import pandas as pd
from common import arguments, load, publish, timed
from threadpoolctl import threadpool_limits

from betarce_plugins.features import Population, Schema
from betarce_plugins.features.codes import find_codes
from betarce_plugins.features.rule_finding import find_rules

N_TABLES, SIZES = 100, (300, 5000)
WITHOUT_CODES = {
    "lognormal": lambda rng, n: rng.lognormal(8, 2, n).round(),
    "pareto": lambda rng, n: rng.pareto(0.8, n).round(),
    "many zeros": lambda rng, n: (rng.random(n) < 0.05) * rng.lognormal(8, 1.5, n).round(-2),
    "counts": lambda rng, n: rng.negative_binomial(0.2, 0.05, n),
    "capped": lambda rng, n: np.minimum(rng.lognormal(6, 1, n).round(), 999),
    "signed": lambda rng, n: rng.normal(4, 2.5, n).round(),
}


def shuffled_apart(X, n_rows, rng):
    rows = X.sample(n_rows, replace=n_rows > len(X), random_state=rng.integers(2**31))
    return pd.DataFrame({name: rng.permutation(rows[name].to_numpy()) for name in rows})


def has_rules(X):
    schema = Schema.learn(X)
    return any(find_rules(schema, schema.encode(X).points))


def wide(kinds, rng, n_rows=100_000, n_columns=100):
    columns = {
        "floats": lambda: rng.lognormal(size=n_rows),
        "counts": lambda: rng.poisson(rng.uniform(0.1, 20), n_rows),
        "flags": lambda: (rng.random(n_rows) < rng.uniform(0.01, 0.5)).astype(int),
        "categories": lambda: pd.Categorical(rng.integers(rng.integers(2, 50), size=n_rows)),
    }
    return pd.DataFrame({f"x{j}": columns[kinds[j % len(kinds)]]() for j in range(n_columns)})


def seconds_to_learn(X):
    """All that fit does for codes, rules and the population, once the table is read."""
    schema = Schema.learn(X, one_hot={})
    points = schema.encode(X).points

    def learn():
        for column in points.T[~schema.categorical]:
            find_codes(*np.unique(column, return_counts=True))
        find_rules(schema, points)
        Population.learn(schema.amounts(points), np.arange(len(X)) % 2, 2)

    return min(timed(learn)[1] for _ in range(3))


def measure(data_dir):
    rng = np.random.default_rng(0)
    for n_rows in SIZES:
        for name in ("german", "fico_with_codes", "adult", "bank"):
            X = load(name, data_dir).X
            count = sum(has_rules(shuffled_apart(X, n_rows, rng)) for _ in range(N_TABLES))
            yield "tables of 100 with a rule", name, n_rows, count
        for name, draw in WITHOUT_CODES.items():
            X = pd.DataFrame({i: draw(rng, n_rows) for i in range(N_TABLES)})
            yield "columns of 100 with a code", name, n_rows, len(Schema.learn(X).special)
    kinds = ["floats", "counts", "flags", "categories"]
    for chosen in [*([kind] for kind in kinds), kinds]:
        yield (
            "seconds for 100 columns",
            " and ".join(chosen),
            100_000,
            seconds_to_learn(wide(chosen, rng)),
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        lines = list(measure(arguments(__doc__).data_dir))
    publish("learning", pd.DataFrame(lines, columns=["measure", "table", "n_rows", "value"]))

"""Keep what the docs cite of a suite's run: keep_summary.py FOLDER [FOLDER ...]

The rows of each repeat take megabytes, and the suite makes them again.
"""

import sys

import pandas as pd
from common import RESULTS

from betarce_plugins.benchmark import Results

MEANS = ["found", "end_to_end", "hit_rate", "robustness", "landing_robustness", "l1_to_factual"]
MEANS += ["l1_to_base", "n_changed", "ynn", "lof", "model_calls"]
OF_SEVERAL = ["n_answers", "n_feature_sets", "l1_between_answers", "l1_of_cheapest"]
OF_SEVERAL += ["any_answer_fails", "broken_in_bad_case"]


def means(results):
    table, names = results.table, MEANS + [name for name in results.table if "noted_" in name]
    names += OF_SEVERAL if (table["n_answers"] > 1).any() else []
    is_crossed = (table["change"] != table["evaluated_on"]).any()
    by = ["dataset", "change", "evaluated_on"] if is_crossed else []
    return results.summary(by)[["method", "knob", *by, *names]]


def standings(results):
    """At equal robustness, over all cells and over each kind of them; then at one knob."""
    kinds = [], ["model"], ["change"], ["model", "change"]
    equal = pd.concat([results.standings(by=by).reset_index() for by in kinds])
    one = results.at_one_knob().rename_axis("method").reset_index()
    return {"standings": equal, "one_knob": one}


if __name__ == "__main__":
    for folder in sys.argv[1:]:
        results = Results.load(folder)
        name, commit = results.configuration["suite"]["name"], results.configuration.get("commit")
        tables = {"means": means(results)}
        if results.table["method"].str.startswith("margin").any():
            tables.update(standings(results))
        for kind, table in tables.items():
            path = RESULTS / f"{name}_{kind}.csv"
            table.assign(commit=commit).to_csv(path, index=False, float_format="%.4g")

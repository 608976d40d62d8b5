"""For small boosters: the cost of our search over the exact optimum.

Both seek the cheapest point that the deployed model and the same number of the same retrained
models accept. Ours is the default optimizer under guarantee="paper", where those models also vote.
"""

import numpy as np
from common import arguments, publish
from lightgbm import LGBMClassifier

from betarce_plugins.benchmark import Method, Suite, betarce_method, run_suite
from betarce_plugins.benchmark.methods.baselines.shared import BaselineCase
from betarce_plugins.benchmark.methods.exact.ensembles import Ensemble, add_crossings
from betarce_plugins.benchmark.methods.exact.moves import Moves
from betarce_plugins.benchmark.methods.exact.programme import SLACK, total
from betarce_plugins.certification import GUARANTEES

DELTA, N_MODELS, SECONDS = 0.8, 20, 60
VOTES_NEEDED = GUARANTEES["paper"].test(DELTA, 0.9, N_MODELS).votes_needed
OURS = betarce_method(
    "ours", [DELTA], guarantee="paper", n_models=N_MODELS, cost_from="factual", change_cost=0
)


def optimum(case, knob):
    """Our own answer only bounds where the solver looks, and stands if it finds nothing cheaper."""
    encoded, ours = BaselineCase(case), OURS.run(case, DELTA)
    models = [each[-1] for each in case.uncounted_retrained(N_MODELS)]
    ensembles = [Ensemble.guessed(model, encoded.train) for model in [case.estimator, *models]]

    def solve(query):
        row, radius, best = ours.loc[[query.position]], float(len(query.x)), None
        if row.notna().all(axis=None):
            best = encoded.encoding.encode(row)[0]
            radius = np.abs(best - query.x).sum()
        moves = Moves(encoded.encoding, query, radius + SLACK)
        require_votes(moves, ensembles, query.target)
        found, bound, finished = moves.solve(SECONDS)
        case.note(query.position, finished=finished, bound=bound)
        if found is None:
            return best
        found = encoded.project(found, query)
        assert sum(m.predict(found[None])[0] == query.target for m in models) >= VOTES_NEEDED
        return found

    return encoded.solve_each(solve)


def require_votes(moves, ensembles, target):
    programme, crossings = moves.programme, add_crossings(moves, ensembles)
    deployed, *leads = (each.leads(moves, crossings, target, 0)[0] for each in ensembles)
    programme.require(deployed, least=SLACK)
    dissents = programme.variables(np.ones(len(leads)), whole=True)
    for lead, dissent, ensemble in zip(leads, dissents, ensembles[1:]):
        lowest = lead.constant - len(ensemble.trees.roots) * np.abs(lead.weights).max()
        programme.require(lead, total(dissent, max(SLACK - lowest, 0)), least=SLACK)
    programme.require(total(dissents), most=len(leads) - VOTES_NEEDED)


def booster(n_trees, n_leaves):
    settings = {"learning_rate": 0.3, "random_state": 0, "n_jobs": 1, "verbose": -1}
    model = LGBMClassifier(n_estimators=n_trees, num_leaves=n_leaves, **settings)
    return f"{n_trees} trees of {n_leaves} leaves", model


SUITE = Suite(
    "tree_optimum",
    ["diabetes", "fico", "breast_cancer", "wine_quality", "rice", "german"],
    [OURS, Method("optimum", optimum)],
    models=[booster(5, 4), booster(10, 4)],
    repeats=1,
    n_rows=15,
    n_evaluation_models=20,
)

if __name__ == "__main__":
    options = arguments(__doc__)
    folders = {"data_dir": options.data_dir, "cache_dir": options.cache_dir}
    results = run_suite(
        SUITE, f"{options.cache_dir}/{SUITE.name}", n_jobs=options.n_jobs, **folders
    )
    assert set(results.table["status"]) == {"ok"}, set(results.table["detail"])
    rows = results.counterfactuals.set_index(["method", "dataset", "model", "row"]).sort_index()
    ours, best = rows.loc["ours", "l1_to_factual"], rows.loc["optimum"]
    people = best[[]].assign(
        finished=best["noted_finished"],
        missed=ours.isna() & best["l1_to_factual"].notna(),
        ratio=ours / best["l1_to_factual"],
        over_bound=ours / best["noted_bound"],
    )
    cells = people.groupby(["dataset", "model"])
    publish("tree_optimum", cells.mean().assign(worst=cells["ratio"].max()).reset_index())
    print(people.astype(float).describe(percentiles=[0.5, 0.9]).round(3))

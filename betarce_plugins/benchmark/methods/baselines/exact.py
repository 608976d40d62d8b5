"""The least L1 cost at which the deployed model reaches a margin, proved by a solver."""

from __future__ import annotations

import numpy as np
import pandas as pd
from scipy import optimize

from ...vocabulary import NotApplicable
from ..case import Case
from ..encoded_case import Query
from ..exact.ensembles import add_crossings
from ..exact.moves import Moves
from ..exact.networks import require_logits
from ..exact.programme import SLACK
from .margin import cheapest
from .shared import BaselineCase

_SECONDS = 5.0  # for one factual; the suites' models mostly need under one


def margin_exact(case: Case, log_odds: float, *, seconds: float = _SECONDS) -> pd.DataFrame:
    """It starts from the point of `margin_l1`, whose cost bounds what the solver must look at."""
    encoded = BaselineCase(case)
    if not hasattr(optimize, "milp"):
        raise NotApplicable("it needs SciPy 1.9 or later")
    if encoded.constraints.predicate is not None:
        raise NotApplicable("a solver cannot read the constraints' predicate")
    network = encoded.find_network(0)
    is_piecewise_linear = network is not None and network.activation in ("relu", "identity")
    if not is_piecewise_linear and encoded.find_ensemble() is None:
        raise NotApplicable("it needs a linear model, a ReLU network or a tree ensemble")
    queries = encoded.queries()
    starts = cheapest(encoded, queries, [log_odds] * len(queries), norm=1)
    found = [_solve(encoded, *pair, log_odds, seconds) for pair in zip(queries, starts)]
    case.meter.calls = np.nan  # a solver reads the model, and does not call it
    return encoded.answer(queries, found)


def _solve(
    encoded: BaselineCase, query: Query, start: np.ndarray | None, margin: float, seconds: float
) -> np.ndarray | None:
    home = encoded.encoding.vectors(query.region.home)

    def cost(vector: np.ndarray | None) -> float:
        return np.inf if vector is None else float(np.abs(vector - home).sum())

    widest = np.maximum(query.upper - home, home - query.lower).sum()
    moves = Moves(encoded.encoding, query, min(cost(start), widest) + SLACK)
    ensemble = encoded.find_ensemble()
    if ensemble is None:
        require_logits(moves, encoded.network(query.target), margin + SLACK)
    else:
        for lead in ensemble.leads(moves, add_crossings(moves, [ensemble]), query.target, margin):
            moves.programme.require(lead, least=SLACK)
    solved, bound, finished = moves.solve(seconds)
    doubt = "the solver and the model disagree" if finished else f"the {seconds:g} s ran out"
    if solved is not None:  # the model has the last word, on the real row
        solved = encoded.project(solved, query)
        solved = solved if encoded.log_odds(solved, query.target) > margin else None
        finished &= solved is not None
    elif start is not None:  # it has overlooked that point, so it has proved nothing
        bound, finished = 0 if finished else bound, False
    best = min(start, solved, key=cost)
    if best is None:
        reason = "no allowed point reaches the margin" if bound == np.inf else "none was found"
        encoded.case.note(query.position, reason, finished=finished)
        return None
    gap = max(1 - bound / cost(best), 0) if cost(best) else 0
    detail = "" if finished else f"not proved the cheapest: {doubt}"
    encoded.case.note(query.position, detail, finished=finished, gap=gap)
    return best

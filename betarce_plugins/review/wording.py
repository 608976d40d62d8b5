"""The evidence in plain sentences. Everything here is text, not yet HTML."""

from __future__ import annotations

import json
from typing import Iterator

from .._types import Json
from ..statuses import Status
from .evidence import Claim, Evidence, Fields, Row

STATUSES = {
    Status.UNCHANGED: "Certified as it was proposed",
    Status.MOVED: "Certified after a further change",
    Status.NOT_CERTIFIED: "Too few retrained models accepted this, or the person's safer advice",
    Status.NOT_FOUND: "No allowed change that reaches the goal was found",
    Status.INFEASIBLE: "The limits contradict each other for this person",
    Status.UNKNOWN_CATEGORY: "The row has a category that the training data lacks",
    Status.INVALID_VALUE: "A cell does not fit its column",
    Status.MISSING_VALUES: "The model cannot predict with the row's missing cells",
    Status.NO_COUNTERFACTUAL: "No advice was proposed for this person",
    Status.SAME_CLASS: "The person already has the outcome",
    Status.INVALID: "The deployed model does not accept the advice",
    Status.DUPLICATE: "The same advice stands in an earlier row",
    Status.ACCEPTED: "The person already has the outcome",
    Status.NO_FURTHER_OPTION: "There is no further option that differs from the person's others",
}
_CHANGES = {
    "AddData": "A random {fraction} of {n_rows} further rows joins the training data.",
    "Bootstrap": (
        "The training rows are drawn again from the same table, with replacement. That stands "
        "for about a quarter of them being replaced by new rows, and not for a wholly new sample."
    ),
    "LabelNoise": "Each label changes with a probability of {rate}.",
    "Seed": "The training has another random seed.",
    "Subsample": "The training uses a random {fraction} of the rows.",
    "Turnover": (
        "{share} of the training rows are replaced by new rows from the same population. Those "
        "are not known yet, so training on fewer rows stands in for this. That rule was "
        "calibrated on public data, and is not proved."
    ),
}
_EFFORTS = {
    "l1": "Effort adds up each number's change as a share of its range, and 1 for each category.",
    "l2": "Effort is the Euclidean length of the change, with each number scaled by its range.",
    "mad": "Effort adds up each number's change in median absolute deviations, and 1 a category.",
    "effort": (
        "Effort adds up how much of the population each number passes, counting more in the "
        "tails, and 1 for each category."
    ),
}
_LIMITS = {
    "immutable": "May not change",
    "ranges": "Must stay in these ranges",
    "increase_only": "May only go up",
    "decrease_only": "May only go down",
    "categories": "May only take these values",
    "order": "Order of the values, lowest first",
    "predicate": "Must pass this function",
    "steps": "A changed value is a multiple of",
    "max_changed": "The most features that may change",
    "only_base_changes": "Only what the proposed advice changed may change",
    "derived": "Computed from the other features",
    "changeable": "Free to change",
    "reach": "May move at most this far, either way or (down, up)",
    "realistic": (
        "Unless a stated limit allows it, no number passes over half of the population or ends "
        "outside the middle 98% of accepted people. No result is unlike all accepted people, and "
        "no change is asked for that does not help"
    ),
    "protected": "May not change, since they speak of sex, race, age or the like",
}


def percent(share: float) -> str:
    return f"{100 * share:.6g}%"


def value(cell: Json) -> str:
    """A cell as a person would write it, with every digit."""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return "missing" if cell is None else str(cell)


def goal(row: Row) -> str:
    target = row["target"]
    if isinstance(target, dict) and "any_of" not in target:
        ends = (("at least", target["low"]), ("at most", target["high"]))
        limits = [f"{side} {value(end)}" for side, end in ends if end is not None]
        return f"a prediction of {' and '.join(limits)}"
    labels = target["any_of"] if isinstance(target, dict) else [target]
    outcome = "the outcome " + " or ".join(f"“{value(label)}”" for label in labels)
    if row.get("threshold") is None:
        return outcome
    return f"a probability of at least {row['threshold']:g} for {outcome}"


def claims(evidence: Evidence) -> Iterator[str]:
    claim = evidence["claim"]
    goals = list(dict.fromkeys(goal(row) for row in evidence["rows"] if row["certified"]))
    wanted = goals[0] if len(goals) == 1 else "the goal that stands beside it"
    yield f"Followed exactly, each piece of certified advice gets {wanted} from the deployed model."
    if claim["tolerance"]:
        widths = "; ".join(f"{name} (± {width:g})" for name, width in claim["tolerance"].items())
        yield (
            f"It also does so in at least {percent(claim['delta'])} of the cases in which the "
            "model is retrained as described below, and the person lands at random, evenly, "
            f"within these distances of the advice: {widths}."
            + (" A value of 0 is met exactly." if claim["zero_is_exact"] else "")
        )
    else:
        yield (
            f"It also does so from at least {percent(claim['delta'])} of the models that "
            "retraining, as described below, can produce."
        )
    tested = (
        f"{claim['n_models']} retrained models voted, and {claim['votes_needed']} had to agree."
    )
    if claim["guarantee"] == "holdout":
        yield (
            f"{tested} They played no part in finding the advice. So for each person, the chance "
            f"that any of their certified advice falls short of {percent(claim['delta'])} is at "
            f"most {percent(1 - claim['confidence'])} (an exact binomial bound, in one fixed "
            "sequence of tests)."
        )
        if any(row["best_effort"] for row in evidence["rows"]):
            yield (
                "A best effort is not certified. It claims only the lower share that stands beside "
                "it, and the same chance of error covers that."
            )
        if any(row["factual"] is None for row in evidence["rows"]):
            yield (
                "The people's own rows were not given, so each row counts as a person. Somebody "
                "with several rows has that chance for each."
            )
    else:
        yield (
            f"{tested} The same models were used to find the advice, as in the paper's procedure. "
            f"The nominal confidence of {percent(claim['confidence'])} is therefore optimistic, "
            "and no guarantee."
        )


def disclaimers(claim: Claim) -> Iterator[str]:
    yield (
        "That the advice survives any other kind of change: drift in the population, new features "
        "or policies, or another kind of model. Only a backtest on past data shows how drift has "
        "treated such advice."
    )
    yield (
        "That it holds on any one future model. Up to "
        f"{percent(1 - claim['delta'])} of them may refuse it."
    )
    yield (
        "That every certificate is right. The chance of error is for each person, and all share "
        "the same voting models, so errors tend to come together."
    )
    if claim["tolerance"]:
        yield "That it holds at the worst point within those distances. The claim is an average."
    else:
        yield "That it holds for a person who comes close to the advice without meeting it exactly."
    yield (
        "That a person can make the change, that it would improve their real outcome, or that the "
        "model is accurate, fair or lawful."
    )
    yield (
        "That the procedure was followed. Choosing rows or settings after seeing the votes voids "
        "the claim, and this record cannot show that."
    )


def retraining(evidence: Evidence) -> Iterator[str]:
    space, n_rows = evidence["space"], evidence["data"]["n_rows"]
    table = "the training table" if n_rows is None else f"a training table of {n_rows:,} rows"
    if space["source"] == "models":
        yield (
            "The retrained models were supplied by the author of this report. The claim is about "
            "the process that made them, and needs them to be independent draws from it."
        )
    elif space["source"] == "trainer":
        yield f"Each model was trained by the function “{space['trainer']}”, from {table}."
    else:
        yield f"Each model is a copy of the deployed one, trained from scratch from {table}."
    yield from map(_change, space["changes"])
    if "groups" in space:
        count = space["groups"]["count"]
        yield f"The rows were drawn as {count:,} whole groups, such as the rows of one customer."
    given = [*space["fit_params"], *(["sample_weight"] if space["weighted"] else [])]
    if given:
        yield f"Each training was also given: {', '.join(given)}."
    if space["sampled_for_an_earlier_model"]:
        yield (
            "These models were trained for an earlier deployed model, from its table and by its "
            "recipe. The claim is about retrainings of that one, not of the present one."
        )


def limits(evidence: Evidence) -> Iterator[str]:
    yield from sentences_on(evidence["constraints"])
    if any(row["constraints"] for row in evidence["rows"]):
        yield "Some people have further limits, which stand beside their advice."
    yield from (f"As in every training row, {rule}." for rule in evidence["learnt"]["rules"])
    if evidence["learnt"]["special"]:
        codes = listed(dict(evidence["learnt"]["special"]))
        yield f"These values are codes and not amounts, so no advice enters or leaves one: {codes}."
    yield "Numbers stay within the training data's range, widened to the row's own values."


def sentences_on(constraints: Fields) -> Iterator[str]:
    for name, limit in constraints.items():
        shown = listed(list(limit) if name == "derived" and isinstance(limit, dict) else limit)
        yield f"{_LIMITS[name]}." if limit is True else f"{_LIMITS[name]}: {shown or 'none'}."


def start_of(row: Row) -> Fields:
    """The person's own values if they are known, else the proposed advice."""
    return row["factual"] or row["base"] or {}


def changes(row: Row, evidence: Evidence) -> Iterator[str]:
    start, derived = start_of(row), {**evidence["constraints"], **row["constraints"]}.get("derived")
    for name, cell in (row["counterfactual"] or row["uncertified"]).items():
        if cell != start[name]:
            is_derived = isinstance(derived, dict) and name in derived
            note = " (follows)" if is_derived or name in evidence["learnt"]["computed"] else ""
            yield f"{name}: {value(start[name])} → {value(cell)}{note}"


def effort(evidence: Evidence) -> str:
    distance, weights = str(evidence["search"]["distance"]), evidence["search"]["weights"]
    start = "the person's own values" if evidence["rows"][0]["factual"] else "the proposed advice"
    measure = _EFFORTS.get(distance, f"Effort is measured by “{distance}”.")
    weighted = f" Some features weigh more or less: {listed(weights)}." if weights else ""
    return f"Changes are from {start}. {measure}{weighted}"


def _change(change: Json) -> str:
    if isinstance(change, list):
        return " ".join(map(_change, change))
    if not isinstance(change, dict):
        return f"The function “{change}” changes the training."
    if change["name"] == "Architecture":
        return f"These settings are drawn anew: {listed(change['space'])}."
    if change["name"] == "Mixture":
        weights = change["weights"] or [1] * len(change["changes"])
        options = zip(weights, change["changes"])
        return " ".join(
            f"In {w / sum(weights):.0%} of the models: {_change(c)}" for w, c in options
        )
    if change["name"] not in _CHANGES:
        return json.dumps(change)
    shares = {key: percent(change[key]) for key in ("fraction", "rate", "share") if key in change}
    return _CHANGES[change["name"]].format(**{**change, **shares})


def listed(setting: Json) -> str:
    if isinstance(setting, dict):
        return "; ".join(f"{name} ({listed(items)})" for name, items in setting.items())
    if isinstance(setting, list):
        return ", ".join("open" if item is None else value(item) for item in setting)
    return value(setting)

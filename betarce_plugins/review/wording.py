"""The evidence in plain sentences. Everything here is text, not yet HTML."""

from __future__ import annotations

import json
import math
from typing import Iterator, Sequence, cast

import numpy as np

from .._types import Json, Name, Stored
from ..features.words import Words
from .records import Claim, Evidence, Fields, Row

ANSWERS = {
    "accepted": ("Accepted", "The deployed model accepts them as they are."),
    "certified": ("Certified", "They have one or more options, and may follow any."),
    "best_effort": (
        "Best effort",
        "Their advice works today, but too few retrained models accept it for a certificate.",
    ),
    "out_of_reach": ("Out of reach", "No change that works was found within the limits."),
    "unreadable": ("Unreadable", "A cell of their row does not fit the training data."),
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


def percent(share: float) -> str:
    return f"{100 * share:.6g}%"


def value(cell: Json) -> str:
    """A cell as a person would write it, with every digit."""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return "missing" if cell is None else str(cell)


def count(n_people: int) -> str:
    return "1 person" if n_people == 1 else f"{n_people:,} people"


def sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:]}."


def label(evidence: Evidence, name: Json) -> str:
    return evidence["policy"]["labels"].get(str(name), str(name))


def cost(row: Row) -> float:
    return row.get("cost_after", row["distance_to_base"]) or 0.0


def best_effort(row: Row) -> str:
    return f"It can claim only {math.floor(100 * row['lower_bound'])}% of retrained models:"


def reading(rows: Sequence[Stored]) -> str:
    """What the deployed model gives before and after: "probability", "prediction" or neither."""
    for name in ("probability", "prediction"):
        if any(row.get(f"{name}_before") is not None for row in rows):
            return name
    return ""


def change_of(row: Stored, name: str) -> str:
    readings = [row[f"{name}_{when}"] for when in ("before", "after")]
    form = ".0%" if name == "probability" else ",.4g"
    return " → ".join(format(each, form) for each in readings if each is not None)


def before_and_after(rows: Sequence[Stored]) -> str:
    name = reading(rows)
    if not name:
        return ""
    keys = f"{name}_before", f"{name}_after"
    means = {key: np.mean([row[key] for row in rows]) for key in keys}
    of_what = " of the wanted outcome" if name == "probability" else ""
    return (
        f"On average, the cheapest option takes the model's {name}{of_what} from "
        f"{change_of(means, name).replace('→', 'to')}."
    )


def claims(evidence: Evidence) -> Iterator[str]:
    claim = evidence["claim"]
    yield "Followed exactly, each piece of certified advice reaches the goal on the deployed model."
    widths = "; ".join(
        f"{label(evidence, name)} (± {number(evidence, name, width)})"
        for name, width in claim["tolerance"].items()
        if width > step_of(evidence, name) / 2  # rounding takes a smaller miss back
    )
    if widths:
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


def step_of(evidence: Evidence, name: str) -> float:
    """Between a column's values; 0 if they are as fine as its dtype."""
    places = next((c["decimals"] for c in evidence["columns"] if str(c["name"]) == name), None)
    return 10.0**-places if isinstance(places, int) else 0.0


def number(evidence: Evidence, name: str, amount: float) -> str:
    formats = cast("dict[Name, str]", evidence["policy"]["formats"])
    return Words({}, formats).number(name, clean(amount))


def clean(amount: float) -> float:
    """Without the noise of a float's arithmetic: 1.15 times 46,700 is 53,705."""
    return float(f"{amount:.13g}")


def effort(evidence: Evidence) -> str:
    distance, weights = str(evidence["search"]["distance"]), evidence["search"]["weights"]
    has_factuals = all(row["factual"] for row in evidence["rows"])
    start = "the person's own values" if has_factuals else "the proposed advice"
    measure = _EFFORTS.get(distance, f"Effort is measured by “{distance}”.")
    named = {label(evidence, name): weight for name, weight in cast(Fields, weights).items()}
    weighted = f" Some features weigh more or less: {listed(named)}." if weights else ""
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

"""A result in a few lines: what was certified, what that covers, and what it cost."""

from __future__ import annotations

from typing import Iterator

import numpy as np
import pandas as pd

from .._types import Json
from ..features import People
from ..features.rule_wording import described, listed_codes
from ..postprocessor.fitted import Fitted
from ..postprocessor.outcomes import Answer
from ..postprocessor.settings import Settings
from . import tables
from .goals import goal
from .people import answers

_GOALS_SHOWN = _RULES_SHOWN = 3


def summary(answer: Answer) -> str:
    batch, fitted, settings = answer.batch, answer.fitted, answer.settings
    lines = [
        *_outcomes(answer),
        *_targets(answer),
        f"covers: {_retraining(fitted)}",
        *_landing(fitted, settings),
        *_limits(batch.people, len(batch)),
        *_learnt(batch.people, len(batch)),
        *(f"warning: {text}" for text in fitted.warnings),
    ]
    return "\n".join(lines)


def _outcomes(answer: Answer) -> Iterator[str]:
    report, test, has_options = (
        tables.report(answer),
        answer.settings.test,
        answer.batch.has_options,
    )
    done, n_people = report[report["certified"]], report["person"].nunique()
    n_asked = sum(not outcome.status.is_spare for outcome in answer.outcomes)
    are_joint = answer.settings.guarantee.scope == "person"
    has_several = has_options or (n_people < len(report) and are_joint)
    in_need = report[~(answer.is_accepted & has_options)].groupby("person")["certified"].any()
    count = (
        f"{len(done)} option{'s' * (len(done) != 1)}"
        if has_options
        else f"{len(done)} of {n_asked} counterfactuals"
    )
    who = "people who need it" if answer.is_accepted.any() and has_options else "people"
    lead = f"{in_need.sum()} of {len(in_need)} {who} have certified advice; " if has_several else ""
    yield (
        f"{lead}{count} certified at delta={test.delta:g}, confidence={test.confidence:g} "
        f"({test.votes_needed} of {test.n_models} models must agree)"
    )
    if has_several and are_joint:
        yield "one guarantee covers all the rows of a person"
    name, column = "status", report["status"]
    if has_options:
        name, column = "answers", pd.Series(list(answers(answer).values()), dtype=object)
    yield f"{name}: " + ", ".join(f"{n} {word}" for word, n in column.value_counts().items())
    if len(done) and has_options:
        cheapest = done.loc[done["option"] == 1, "cost_after"].mean()
        yield f"mean cost of the cheapest option: {cheapest:.3g}"
    elif len(done):
        yield (
            f"mean move from the base: distance {done['distance_to_base'].mean():.3g}, "
            f"{done['n_changed'].mean():.1f} features"
        )
        if "cost_after" in done:
            before, after = done["cost_before"].mean(), done["cost_after"].mean()
            yield f"mean cost from the factual: {before:.3g} before, {after:.3g} after"


def _targets(answer: Answer) -> Iterator[str]:
    goals = [goal(answer, target) for target in dict.fromkeys(answer.batch.targets)]
    if len(goals) > _GOALS_SHOWN:
        yield "target: it differs by row, as the report shows"
    elif goals:
        yield f"target: {'; for other rows, '.join(goals)}"


def _retraining(fitted: Fitted) -> str:
    space = fitted.provenance.space
    if space["source"] == "models":
        return "retrainings like those in models="
    changes = space["changes"]
    text, n_rows = " and ".join(map(_change, changes)), fitted.provenance.data["n_rows"]
    text = f"retraining with {text}" + (f" (the table has {n_rows:,} rows)" if n_rows else "")
    if "groups" in space:
        column, count = space["groups"]["column"], space["groups"]["count"]
        text += f", drawn as {count:,} whole groups" + (f" by {column!r}" if column else "")
    if fitted.first_model is not None:
        text += ", by the recipe of an earlier model"
    if {"name": "Turnover", "share": 1} in changes:
        text += "; if fewer will be new, changes=[Turnover(share), Seed()] makes advice cheaper"
    return text


def _change(change: Json) -> str:
    if not isinstance(change, dict):
        return str(change)  # the name of the user's function
    if change["name"] == "Turnover":
        return "all new rows" if change["share"] == 1 else f"{change['share']:.0%} new rows"
    words = {"Bootstrap": "about 25% new rows (Bootstrap)", "Seed": "a new seed"}
    return str(words.get(change["name"], change["name"]))


def _landing(fitted: Fitted, settings: Settings) -> Iterator[str]:
    schema = fitted.deployed.schema
    if not settings.misses(schema).widths.any():
        if not schema.categorical.all():
            yield "tolerance: none, so a person must land on the very values"
    elif settings.given.tolerance is None:
        yield "tolerance: a miss of about 2% of each number's usual range; tolerance=0 is cheaper"
    else:
        yield f"tolerance: {settings.given.tolerance}"


def _limits(bound: People, n_rows: int) -> Iterator[str]:
    limits = [bound.constraints(i) for i in range(n_rows)]
    named = {name for each in limits for name in each.protected}
    protected = bound.schema.labels(np.array([name in named for name in bound.schema.names]))
    if protected:
        yield (
            f"protected: {protected}; to free a column, list it with all that may change in "
            "Constraints(changeable=) or features_to_vary="
        )
    if any(each.frozen.sum() > len(each.protected) for each in limits):
        frozen = np.all([each.frozen | each.is_derived for each in limits], axis=0)
        yield f"free to change: {bound.schema.labels(~frozen)}"
    if any(each.given.only_base_changes for each in limits):
        yield "limit: only the features that the base changed may move"


def _learnt(bound: People, n_rows: int) -> Iterator[str]:
    schema = bound.schema
    rules = described(schema)
    if len(rules) > _RULES_SHOWN:
        yield f"rules: advice keeps to {len(rules)} that all training rows obey; see rce.rules_"
    else:
        yield from (f"rule: {rule}" for rule in rules)
    if schema.special:
        yield f"special codes, which advice never enters or leaves: {listed_codes(schema)}"
    if schema.population is None and any(
        bound.constraints(i).given.realistic for i in range(n_rows)
    ):
        yield "realistic: off, since this fit was saved before 0.3.0; fit again to turn it on"

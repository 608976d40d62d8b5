import numpy as np
import pytest
from support import EDUCATION, loans

from betarce_plugins import Constraints
from betarce_plugins.features import Infeasible, People, ResolvedConstraints, Schema
from betarce_plugins.statuses import Status

X = loans()[0]
SCHEMA = Schema.learn(X, ["job"])


def reachable(constraints, **factual):
    point = SCHEMA.encode(X.iloc[:1].assign(**factual)).points[0]
    region = ResolvedConstraints(SCHEMA, constraints).region(
        SCHEMA.encode(X.iloc[1:2]).points[0], point
    )
    wild = np.random.default_rng(0).uniform(SCHEMA.low - 9, SCHEMA.high + 9, (500, 6))
    return SCHEMA.decode(region.project(np.vstack([region.start, wild])))


def test_an_immutable_finer_than_its_column_keeps_its_value():
    assert set(reachable(Constraints(immutable="bmi"), bmi=23.123456).bmi) == {23.123456}


def test_bounds_between_steps_round_inwards():
    rows = reachable(
        Constraints(ranges={"bmi": (20.04, 20.26), "age": (30.5, None)}, changeable="all")
    )
    assert set(rows.bmi) == {20.1, 20.2}
    assert rows.age.min() == 31


def test_directions_and_ranges_follow_the_declared_order():
    order = {"education": EDUCATION}
    down = Constraints(order=order, decrease_only=["education", "owner"])
    rows = reachable(down, education="Bachelor", owner=False)
    assert (set(rows.education), set(rows.owner)) == ({"School", "Bachelor"}, {False})
    ranged = Constraints(order=order, ranges={"education": ("Bachelor", None)})
    assert set(reachable(ranged).education) == {"Bachelor", "Master"}


def test_allowed_categories_may_have_gaps():
    assert set(reachable(Constraints(categories={"job": [0, 2]}), job=1).job) == {0, 2}


def test_contradictions_name_the_feature():
    with pytest.raises(Infeasible, match="age"):
        reachable(Constraints(increase_only=["age"], ranges={"age": (20, 30)}), age=50)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"immutable": ["incme"]}, "Did you mean 'income'"),
        ({"increase_only": ["education"]}, "no order"),
        ({"categories": {"education": ["Mastr"]}}, "Did you mean 'Master'"),
        ({"categories": {"age": [30]}}, "numeric"),
        ({"order": {"education": ["School"]}}, "Bachelor"),
        ({"ranges": {"age": (50, 20)}}, r"\(low, high\)"),
        ({"ranges": {"age": 50}}, r"\(low, high\)"),
    ],
)
def test_bad_constraints(settings, message):
    with pytest.raises(ValueError, match=message):
        ResolvedConstraints(SCHEMA, Constraints(**settings))


def test_a_limit_that_one_person_spoils_gives_that_person_a_status():
    ranges = [(20, 30), (np.nan, 30), (30, 20)]
    faults = People.of(SCHEMA, [Constraints(ranges={"bmi": ends}) for ends in ranges]).unusable()
    assert list(faults) == [1, 2]
    assert faults[1].status is Status.MISSING_VALUES
    assert faults[2].status is Status.INFEASIBLE

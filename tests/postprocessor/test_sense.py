"""Advice that makes sense to its reader: it keeps to rules and codes, and stays realistic."""

import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from scipy.special import logit
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import ANYWHERE, FEW, NARROW, TINY, never_trains, pipeline

from betarce_plugins import BetaRCE, Constraints
from betarce_plugins.features import ResolvedConstraints

N, CODES = 800, [-9, -7]


def lenders_table():
    rng = np.random.default_rng(0)
    service, n_loans = rng.choice(["No", "Copper", "Fibre"], N), rng.integers(0, 13, N)
    X = pd.DataFrame(
        {
            "income": rng.lognormal(10.5, 0.4, N).round(-2).astype(int),
            "debt": rng.lognormal(9, 0.6, N).round(-2).astype(int),
            "assets": (rng.pareto(1.2, N) * 1000).round(),
            "service": service.astype(object),
            "add_on": np.where(service == "No", "None", rng.choice(["Yes", "No"], N)).astype(
                object
            ),
            "n_loans": n_loans,
            "n_repaid": rng.binomial(n_loans, rng.uniform(size=N)),
            "n_late": np.where(rng.random(N) < 0.2, rng.choice(CODES, N), rng.integers(0, 30, N)),
            "term": rng.choice([36.0, 60.0], N),
            "contact": rng.choice(["phone", "mail", "unknown"], N).astype(object),
            "noise": rng.normal(size=N).round(2),
        }
    )
    X["ratio"] = (X.debt / X.income).round(3)
    merit = 2 - 5 * X.ratio + X.assets / 8000 + 1.5 * (service == "No") + 0.5 * X.n_repaid
    merit += -0.12 * X.n_late - 0.05 * X.term + 1.5 * (X.contact == "unknown")
    return X, (merit + rng.logistic(size=N) > 0).astype(int)


@pytest.fixture(scope="module")
def world():
    X, y = lenders_table()
    model = pipeline(LogisticRegression(), X).fit(X, y)
    rce = BetaRCE(model, target=1, random_state=0, changes=NARROW["changes"], **FEW).fit(X, y)
    people = X[model.predict(X) == 0][:12]
    return SimpleNamespace(X=X, y=y, model=model, rce=rce, people=people)


def advised(world, limits=None, people=None, bases=None, **settings):
    people = world.people if people is None else people
    bases = people if bases is None else bases
    return world.rce.with_params(**settings).robustify(bases, people, constraints=limits)


def assert_possible(result):
    rows, own = result.to_pandas(), result.factuals
    assert len(rows)
    assert ((rows.service == "No") == (rows.add_on == "None")).all()
    assert (rows.n_repaid <= rows.n_loans).all() and rows.term.isin([36, 60]).all()
    assert np.allclose(rows.ratio, rows.debt / rows.income, atol=5.1e-4, rtol=0)
    assert ((rows.n_late == own.n_late) | ((rows.n_late >= 0) & (own.n_late >= 0))).all()


def wild_bases(world):
    """As DiCE's random method draws them: each cell anywhere in its column's range."""
    rng, bases = np.random.default_rng(1), world.people.copy()
    for name, column in world.X.items():
        drawn = rng.choice(column, len(bases))
        if name in ("term", "assets", "n_late", "noise"):
            drawn = (
                rng.uniform(column.min(), column.max(), len(bases)).round(1).astype(column.dtype)
            )
        bases[name] = np.where(rng.random(len(bases)) < 0.5, drawn, bases[name])
    return bases


def test_the_rules_are_listed_and_the_summary_names_the_codes(world):
    assert [(rule.kind, rule.sentence) for rule in world.rce.rules_] == [
        ("formula", "ratio is debt / income"),
        ("order", "n_repaid never exceeds n_loans"),
        ("implication", "where service is No, add_on is None"),
        ("implication", "where add_on is None, service is No"),
    ]
    assert (
        "never enters or leaves: -9, -7 in n_late"
        in advised(world, people=world.people[:1]).summary()
    )


@pytest.mark.parametrize("limits", [None, ANYWHERE], ids=["realistic", "anywhere"])
@pytest.mark.parametrize("optimizer", ["auto", "growing_spheres", "cma"])
def test_every_optimizer_keeps_to_the_rules_and_codes(world, optimizer, limits):
    if optimizer == "cma":
        pytest.importorskip("cmaes")
    assert_possible(
        advised(world, limits, bases=wild_bases(world), optimizer=optimizer, budget=200)
    )


@pytest.mark.slow
def test_without_them_the_advice_is_impossible(world):
    rce = BetaRCE(world.model, target=1, random_state=0, **FEW, **NARROW)
    rce.fit(world.X, world.y, rules=False, special={})
    assert rce.rules_ == [] and rce.schema_.special == {}
    with pytest.raises(AssertionError):
        assert_possible(rce.robustify(wild_bases(world), world.people, constraints=ANYWHERE))


def test_a_change_brings_a_linked_one_along_and_says_so(world):
    person = world.people[:1].assign(service="Fibre", add_on="Yes", n_loans=2, n_repaid=1)
    base = person.assign(service="No", n_repaid=9, debt=2000)
    (said,) = advised(world, ANYWHERE, person, base).advice()
    assert "Change add_on from Yes to None, which goes with the change of service" in said
    assert "Raise n_loans from 2 to 9, which goes with the change of n_repaid" in said
    assert said[-1].startswith("Then ratio falls from") and said[-1].endswith("debt / income")


def test_a_fixed_feature_holds_its_partner_back_but_a_ratio_follows_unnamed(world):
    limits = Constraints(changeable=["service", "n_repaid", "debt"], realistic=False)
    result = advised(world, limits, bases=wild_bases(world))
    assert_possible(result)
    moved = (result.to_pandas() != result.factuals).any()
    assert {"debt", "ratio"} <= set(moved.index[moved]) <= {"service", "n_repaid", "debt", "ratio"}
    fixed = advised(world, Constraints(immutable=["ratio"]))
    assert fixed.to_pandas()["ratio"].equals(fixed.factuals["ratio"])


def test_a_change_that_is_brought_along_counts_towards_max_changed(world):
    result = advised(world, Constraints(max_changed=1, realistic=False), bases=wild_bases(world))
    assert_possible(result)
    assert (result.to_pandas() != result.factuals).drop(columns="ratio").sum(axis=1).max() == 1


def test_a_person_who_breaks_the_rules_is_still_advised(world):
    person = world.people[:1].assign(n_loans=1, n_repaid=3, service="No", add_on="Yes", term=48.0)
    person = person.assign(ratio=0.9)
    result = advised(world, Constraints(changeable=["assets"], realistic=False), person)
    assert result.changes()["feature"].tolist() == ["assets"]
    world.rce.check(result.evidence())


def test_verify_does_not_certify_an_impossible_row(world):
    result = advised(world, people=world.people[:3])
    rows, own = result.to_pandas().assign(assets=90_000.0), result.factuals
    assert world.rce.verify(rows, factuals=own)["certified"].all()
    for edit in ({"ratio": 0.01}, {"n_loans": 3, "n_repaid": 12}, {"term": 40.0}):
        assert set(world.rce.verify(rows.assign(**edit), factuals=own)["status"]) == {"forbidden"}


def test_a_code_stays_under_a_range_and_at_every_landing_point(world):
    people = world.people.assign(n_late=-7)
    result = advised(world, Constraints(ranges={"n_late": (0, None)}), people, tolerance=0.05)
    assert len(result.to_pandas()) > 9 and (result.to_pandas()["n_late"] == -7).all()
    solver = world.rce.with_params(tolerance=0.2)._call(people, people, 1, None, None)
    solver = solver._solver(solver._bases())
    for landed in solver.landings.of(range(5), solver.batch.bases):
        landed = world.rce.schema_.decode(landed)
        assert (landed.n_late == -7).all() and landed.term.isin([36, 60]).all()
        assert np.allclose(landed.ratio, landed.debt / landed.income, atol=5.1e-4, rtol=0)


def test_without_factuals_a_base_still_keeps_to_its_columns_values(world):
    bases = world.people.assign(term=41.0, assets=20_000.5, n_late=-3)
    rows = world.rce.robustify(bases, constraints=ANYWHERE).to_pandas()
    assert (
        rows.term.isin([36, 60]).all() and (rows.assets % 1 == 0).all() and rows.n_late.min() >= 0
    )


def oddities(world, result):
    """The shares of rows with a leap, with an extreme, and that are odd among the real rows."""
    X, rows, own = world.X, result.to_pandas(), result.factuals
    amounts = X.select_dtypes("number").mask(X.isin(CODES))
    accepted = X[world.model.predict(X) == 1]
    leap = extreme = np.zeros(len(rows), dtype=bool)
    for name, column in amounts.items():
        low, high = np.sort([rows[name], own[name]], axis=0)[:, :, None]
        values = column.dropna().to_numpy()
        leap = leap | (((low < values) & (values < high)).mean(axis=1) > 0.5)
        usual = rows[name].between(*column[accepted.index].quantile([0.01, 0.99]))
        extreme = extreme | (~usual & (rows[name] != own[name])).to_numpy()

    def gaps(table, skip=0):
        def efforts(part):
            ranks = [np.sort(X[name]).searchsorted(part[name] + 1e-9) for name in amounts]
            return logit(np.clip(np.transpose(ranks) / N, 0.001, 0.999)) / 4

        found = cdist(efforts(table), efforts(accepted), "cityblock")
        for name in X.select_dtypes(exclude="number"):
            found += table[name].to_numpy()[:, None] != accepted[name].to_numpy()
        return np.sort(found)[:, skip : skip + 5].mean(axis=1)

    odd = gaps(rows) > np.maximum(gaps(own), np.percentile(gaps(accepted, 1), 95))
    return leap.mean(), extreme.mean(), odd.mean()


@pytest.mark.parametrize("start", ["own row", "wild"])
def test_advice_is_realistic_by_default(world, start):
    bases = wild_bases(world) if start == "wild" else None
    plain, default = (advised(world, limits, bases=bases) for limits in (ANYWHERE, None))
    assert max(oddities(world, plain)) > 0.3
    assert oddities(world, default) <= (0, 0, 0.1) and len(default.to_pandas()) >= 11
    rows, own = default.to_pandas(), default.factuals
    assert ((rows.contact != "unknown") | (own.contact == "unknown")).all()


def test_a_change_that_does_not_help_is_taken_back(world):
    people = world.people[world.people.n_late.between(0, 20)]
    bases = people.assign(n_late=people.n_late + 4, debt=people.debt // 2)
    plain, default = (advised(world, limits, people, bases) for limits in (ANYWHERE, None))
    assert (plain.to_pandas().n_late > plain.factuals.n_late).any()
    assert (default.to_pandas().n_late <= default.factuals.n_late).all()


def test_the_users_limit_takes_the_place_of_the_learnt_one(world):
    person = world.people[:1].assign(assets=10.0)
    stuck = advised(world, Constraints(changeable=["assets"]), person).report
    assert "in the way is 'assets' (realistic)" in stuck["detail"].iloc[0]
    for limit in ({"ranges": {"assets": (0, 10**6)}}, {"reach": {"assets": 10**6}}):
        result = advised(world, Constraints(changeable=["assets"], **limit), person)
        assert result.report["certified"].all()


@pytest.mark.parametrize(
    ("reach", "ends"),
    [
        ("15%", (39_695, 53_705)),
        (500, (46_200, 47_200)),
        ((-1200, 0), (45_500, 46_700)),
        (["-10%", 300], (42_030, 47_000)),
        ((0, None), (46_700, 99_000)),
    ],
)
def test_reach_is_measured_from_the_person(world, reach, ends):
    person = world.people[:1].assign(income=46_700, assets=10**5)
    limits = Constraints(reach={"income": reach}, realistic=False)
    assert limits == replace(limits, reach=json.loads(json.dumps(limits.reach)))
    for wanted, end in zip((20_000, 99_000), ends):
        result = advised(world, limits, person, person.assign(income=wanted), budget=1)
        assert result.to_pandas()["income"].tolist() == [end]


@pytest.mark.parametrize("reach", [-5, "a lot", "30", (12, 0), (0, -1), (1, 2, 3), None, np.nan])
def test_a_malformed_reach_is_refused(reach):
    with pytest.raises(ValueError, match=r"reach\['income'\] must be an amount"):
        Constraints(reach={"income": reach})


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"constraints": Constraints(reach={"service": 1})}, "no number but a category"),
        ({"constraints": Constraints(steps={"ratio": 0.1})}, "follows from other features"),
        ({"tolerance": {"ratio": 0.1}}, "follows from other features"),
    ],
)
def test_a_setting_that_cannot_apply_is_refused_before_training(world, settings, cause):
    with pytest.raises(ValueError, match=cause):
        BetaRCE(world.model, trainer=never_trains, **settings).fit(world.X, world.y)


def test_effort_does_not_make_a_long_tail_almost_free(world):
    def n_sent_to_assets(distance):
        result = advised(world, ANYWHERE, distance=distance)
        return (result.to_pandas()["assets"] > result.factuals["assets"] + 5000).sum()

    assert n_sent_to_assets("effort") < 10 <= n_sent_to_assets("l1")


def test_all_of_it_is_saved_and_stands_in_the_evidence(world, tmp_path):
    limits = Constraints(reach={"income": "30%", "n_late": (-12, 0)})
    rce = world.rce.with_params(constraints=limits, distance="effort")
    rce.save(tmp_path / "rce")
    loaded, people = BetaRCE.load(tmp_path / "rce"), world.people[:4]
    result = rce.robustify(people, people)
    assert loaded.rules_ == rce.rules_ and loaded.constraints == limits
    assert loaded.robustify(people, people).table().equals(result.table())
    evidence = json.loads(json.dumps(result.evidence()))
    loaded.check(evidence)
    assert evidence["learnt"]["special"] == {"n_late": CODES}
    assert evidence["constraints"]["reach"] == {"income": "30%", "n_late": [-12, 0]}
    assert "ratio is debt / income" in evidence["learnt"]["rules"]
    assert rce.fast_paths()["fast"].all()


def test_without_factuals_an_impossible_base_is_repaired(world):
    bases = wild_bases(world).assign(ratio=0.01, n_late=3)
    result = world.rce.robustify(bases, constraints=ANYWHERE)
    assert_possible(SimpleNamespace(to_pandas=result.to_pandas, factuals=result.bases))


def test_a_value_on_the_way_to_a_code_is_not_advised_for_a_missing_cell(world):
    limits = ResolvedConstraints(world.rce.schema_)
    base, person = world.rce.schema_.encode(world.people[:2].assign(n_late=[-3, np.nan])).points
    assert limits.region(base, person).start[world.rce.schema_.position("n_late")] == 0


def test_a_range_that_forces_a_move_allows_no_leap_beyond_it(world):
    people = world.people.assign(assets=10.0)
    rows = advised(world, Constraints(ranges={"assets": (50, None)}), people).to_pandas()
    assert len(rows) and rows["assets"].between(50, world.X["assets"].quantile(0.52)).all()


def test_a_limit_on_a_formulas_result_is_named(world):
    person = world.people.nlargest(1, "ratio").assign(assets=9000.0)
    limits = Constraints(changeable=["debt", "income"], immutable=["ratio"], realistic=False)
    assert "'ratio' (immutable)" in advised(world, limits, person).report["detail"].iloc[0]
    with pytest.raises(ValueError, match=r"that is debt / income, and all of that is fixed"):
        advised(world, Constraints(changeable=["ratio"]))


@pytest.mark.slow
def test_a_ratio_of_0_over_0_appears_once_it_can_be_computed():
    rng = np.random.default_rng(0)
    limit = rng.integers(500, 9000, 400) * (rng.random(400) < 0.8)
    X = pd.DataFrame({"limit": limit, "balance": (limit * rng.random(400)).round()})
    X["used"] = (X.balance / X.limit).round(2)
    y = X.limit / 1500 + X.balance / 1000 - 5 * X.used.fillna(0) + rng.logistic(size=400) > 2.5
    model = make_pipeline(SimpleImputer(), StandardScaler(), LogisticRegression()).fit(X, y)
    people = X[X.limit == 0][:2]
    result = BetaRCE(model, **TINY).fit(X, y).robustify(people, people, True, ANYWHERE)
    rows = result.to_pandas()
    assert len(rows) == 2 and rows.used.equals((rows.balance / rows.limit).round(2))
    assert result.advice().iloc[0][-1].startswith("Then used becomes")

import numpy as np
import pandas as pd
import pytest
from scipy.stats import randint
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import StratifiedKFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from support import ANYWHERE, FEW, blobs, data_dir, loans, pipeline

from betarce_plugins import (
    AddData,
    Architecture,
    BetaRCE,
    Bootstrap,
    Constraints,
    LabelNoise,
    Mixture,
    Recipe,
    Seed,
    Subsample,
    Turnover,
)
from betarce_plugins.benchmark import load_dataset
from betarce_plugins.features import Schema
from betarce_plugins.models.folds import folds_of
from betarce_plugins.models.recipe import without_copies

RECIPE = Recipe(pd.DataFrame({"a": np.arange(1000)}), np.arange(1000) % 2)


def forests(changes, n_models=12):
    X, y = blobs()
    model = make_pipeline(StandardScaler(), RandomForestClassifier(3, random_state=7)).fit(X, y)
    rce = BetaRCE(model, changes=changes, random_state=0, **FEW).fit(X, y)
    return [sampled[-1] for sampled in rce.sample_models(X, y, n_models, random_state=0)]


def test_data_changes():
    rng = np.random.default_rng(0)
    resampled = Bootstrap()(RECIPE, rng)
    assert len(resampled.X) == 1000
    assert 600 < resampled.X.a.nunique() < 665
    assert (resampled.y == resampled.X.a % 2).all()
    assert Subsample(0.3)(RECIPE, rng).X.a.nunique() == 300
    assert 0.16 < (LabelNoise(0.2)(RECIPE, rng).y != RECIPE.y).mean() < 0.24
    more = AddData(pd.DataFrame({"a": [-1] * 10}), [1] * 10, fraction=0.4)
    assert (more(RECIPE, rng).X.a == -1).sum() == 4


@pytest.mark.parametrize(
    ("share", "n_numbers", "of_trees", "of_others"),
    [
        (0.1, 1, (714, 714), (714, 1000)),
        (0.5, 1, (333, 667), (333, 1000)),
        (1, 1, (200, 667), (200, 1000)),
        (1, 20, (164, 667), (164, 1000)),
        (1, 99, (143, 667), (143, 1000)),
    ],
)
def test_turnover_keeps_fewer_rows_for_a_larger_share_or_a_wider_table(
    share, n_numbers, of_trees, of_others
):
    recipe = RECIPE.replace(X=RECIPE.X.assign(**{f"x{j}": 0.5 for j in range(1, n_numbers)}))
    for is_local, distinct_and_all in [(True, of_trees), (False, of_others)]:
        kept = Turnover(share)(recipe.replace(is_local=is_local), np.random.default_rng(0))
        assert (kept.X.a.nunique(), len(kept.X)) == distinct_and_all
        assert (kept.y == kept.X.a % 2).all()


@pytest.mark.slow
def test_turnover_finds_the_trees_in_a_pipeline():
    trees = [forest.estimators_[0].tree_ for forest in forests([Turnover(0.25)], n_models=2)]
    assert [tree.weighted_n_node_samples[0] for tree in trees] == [133, 133]


def test_turnover_leaves_enough_of_a_rare_class_for_folds_but_shares_none_of_its_rows():
    y = np.array(["common"] * 992 + ["rare"] * 7 + ["single"], dtype=object)
    drawn = [Turnover(1)(RECIPE.replace(y=y), np.random.default_rng(seed)) for seed in range(20)]
    rare = [set(recipe.row_origins[recipe.y == "rare"]) for recipe in drawn]
    assert min(map(len, rare)) == 6
    assert np.mean([len(rows & set(range(992, 999))) for rows in rare]) < 2.5
    assert all((recipe.y == "single").any() for recipe in drawn)
    assert (y == "rare").sum() == 7


@pytest.mark.slow
def test_turnover_holds_on_wholly_new_samples_where_the_bootstrap_does_not():
    def hit_rate(change, seed):
        X, y = blobs(300, seed, n_features=6)
        model = LogisticRegression().fit(X, y)
        rce = BetaRCE(model, changes=[change], n_search_models=16, random_state=0).fit(X, y)
        advice = rce.robustify(X[model.predict(X) == 0][:10], target=1).counterfactuals.to_numpy()
        return np.mean(np.mean([judge.predict(advice) for judge in judges], axis=0) >= 0.9)

    judges = [LogisticRegression().fit(*blobs(300, seed, 6)) for seed in range(100, 160)]
    assert np.mean([hit_rate(Turnover(1), seed) for seed in range(4)]) >= 0.9
    assert np.mean([hit_rate(Bootstrap(), seed) for seed in range(4)]) < 0.8


@pytest.mark.parametrize("change", [Turnover(0.2), Turnover(1), Subsample(0.3)], ids=str)
@pytest.mark.parametrize("kind", [LogisticRegression(C=0.01), RidgeClassifier(alpha=1000)])
@pytest.mark.slow
def test_fewer_rows_do_not_strengthen_a_penalty(kind, change):
    X, y = blobs(600)
    model = make_pipeline(StandardScaler(), clone(kind)).fit(X, y)
    rce = BetaRCE(model, changes=change, random_state=0, **FEW).fit(X, y)
    drawn = [sampled[-1] for sampled in rce.sample_models(X, y, 30, random_state=0)]
    assert np.mean([own.coef_ for own in drawn], axis=0) == pytest.approx(model[-1].coef_, rel=0.1)
    assert {**drawn[0].get_params(), "random_state": None} == kind.get_params()


@pytest.mark.parametrize(("change", "n_rows"), [(Bootstrap(), 500), (Turnover(1), 200)], ids=str)
def test_a_resample_without_its_copies_varies_as_much(change, n_rows):
    rngs = map(np.random.default_rng, range(300))
    pairs = [(own, without_copies(own, rng)) for rng in rngs for own in [change(RECIPE, rng)]]
    spreads = np.std([[recipe.X.a.mean() for recipe in pair] for pair in pairs], axis=0)
    assert spreads[1] == pytest.approx(spreads[0], rel=0.12)
    distinct = pairs[0][1]
    assert distinct.X.a.is_unique and distinct.X.a.is_monotonic_increasing
    assert len(distinct.y) == pytest.approx(n_rows, rel=0.06)
    assert distinct.stretch * len(distinct.y) == pytest.approx(1000)


@pytest.mark.slow
def test_turnover_holds_for_the_common_class_of_a_penalised_model():
    """A stronger penalty would favour that class, and so certify advice that stops short."""

    def table(seed):
        X, y = blobs(800, seed)
        return X / 6, y | (X[:, 0] > -0.3)

    X, y = table(0)
    model = LogisticRegression().fit(X, y)
    rce = BetaRCE(model, changes=Turnover(0.5), random_state=0).fit(X, y)
    advice = rce.robustify(X[model.predict(X) == 0][:10], target=1).counterfactuals.to_numpy()
    votes = []
    for seed in range(100, 160):
        X_new, y_new = table(seed)
        judge = clone(model).fit(np.r_[X[::2], X_new[::2]], np.r_[y[::2], y_new[::2]])
        votes.append(judge.predict(advice))
    assert len(advice) == 10
    assert np.mean(votes) >= 0.9


@pytest.mark.slow
def test_turnover_holds_at_a_cut_off_though_its_trees_are_too_sure_of_themselves():
    lightgbm = pytest.importorskip("lightgbm")

    def table(seed):
        rng = np.random.default_rng(seed)
        rows = rng.normal(size=(600, 6))
        return rows, (rows.sum(axis=1) / 2 + rng.logistic(size=600) > 0).astype(int)

    recipe = lightgbm.LGBMClassifier(n_estimators=30, num_leaves=8, n_jobs=1, verbose=-1)
    model, *judges = (clone(recipe).fit(*table(seed)) for seed in range(41))
    rows, labels = table(0)
    rce = BetaRCE(model, target=1, random_state=0).fit(rows, labels)
    result = rce.robustify(rows[rows.sum(axis=1) < 0][:12], constraints=ANYWHERE, threshold=0.7)
    advice = result.counterfactuals.to_numpy()
    held = np.mean([judge.predict_proba(advice)[:, 1] >= 0.7 for judge in judges], axis=0)
    assert len(held) >= 10 and np.mean(held >= 0.9) >= 0.9
    rce.check(result.evidence())


@pytest.mark.slow
def test_turnover_does_not_vouch_for_a_strict_cut_off_on_a_table_that_is_learnt_by_heart():
    lightgbm = pytest.importorskip("lightgbm")
    fico = load_dataset("fico", data_dir())

    rng = np.random.default_rng(2)
    own, applicants, unseen = np.split(rng.permutation(len(fico.y)), [600, 750])
    recipe = lightgbm.LGBMClassifier(n_jobs=1, verbose=-1)
    tables = own, *(rng.choice(unseen, 600, replace=False) for _ in range(40))
    model, *judges = (clone(recipe).fit(fico.X.iloc[rows], fico.y[rows]) for rows in tables)
    people = fico.X.iloc[applicants][lambda rows: model.predict(rows) == 0][:12]
    rce = BetaRCE(model, target=1, random_state=2).fit(fico.X.iloc[own], fico.y[own])
    advice = rce.robustify(people, people, threshold=0.8, constraints=ANYWHERE).counterfactuals
    tried = pd.concat([advice, people])  # a model takes no empty table
    held = np.mean([judge.predict_proba(tried)[:, 1] >= 0.8 for judge in judges], axis=0)
    assert np.sum(held[: len(advice)] < 0.9) <= 1


def test_a_mixture_draws_one_change_by_weight():
    mixture, rng = Mixture([Seed(), [Subsample(0.5)]], weights=[3, 1]), np.random.default_rng(0)
    drawn = [mixture(RECIPE, rng) for _ in range(200)]
    assert all((recipe.seed is None) == (len(recipe.y) == 500) for recipe in drawn)
    assert 30 < sum(recipe.seed is None for recipe in drawn) < 70


@pytest.mark.slow
def test_seed_reaches_nested_parameters_and_only_when_asked():
    assert len({forest.random_state for forest in forests([Seed()])}) == 12
    assert {forest.random_state for forest in forests([Bootstrap()])} == {7}


@pytest.mark.slow
def test_architecture_takes_lists_and_distributions_together():
    prefix = "randomforestclassifier__"
    space = {f"{prefix}max_depth": [2, 3], f"{prefix}n_estimators": randint(4, 6)}
    drawn = forests([Architecture(space)], 30)
    assert {(f.max_depth, len(f.estimators_)) for f in drawn} == {(2, 4), (2, 5), (3, 4), (3, 5)}


@pytest.mark.slow
def test_a_users_function_is_a_change():
    def shallow(recipe, rng):
        return recipe.replace(params={"randomforestclassifier__max_depth": 1})

    assert {forest.max_depth for forest in forests([Seed(), shallow])} == {1}


@pytest.mark.slow
def test_resampling_keeps_a_category_that_was_seen_once():
    X, y = loans()
    X.loc[0, "education"] = "Doctor"
    model = pipeline(LogisticRegression(), X).fit(X, y)
    rce = BetaRCE(model, changes=[Subsample(0.3)], random_state=0, **FEW).fit(X, y)
    assert rce.verify(X.iloc[:1], "yes")["agreeing"].notna().all()


@pytest.mark.slow
def test_advice_does_not_rest_on_the_chance_label_of_a_rare_category():
    def trained(seed):
        numbers, y = blobs(200, seed)
        employers = np.random.default_rng([seed, 1]).integers(400, size=200)
        X = pd.DataFrame(numbers, columns=["a", "b"]).assign(employer=employers)
        encoder = OneHotEncoder(handle_unknown="ignore")
        columns = make_column_transformer((encoder, ["employer"]), remainder="passthrough")
        return make_pipeline(columns, LogisticRegression(C=10)).fit(X, y), X, y

    model, X, y = trained(0)
    rce = BetaRCE(model, random_state=0, **FEW).fit(X, y)
    advice = rce.robustify(X[model.predict(X) == 0][:10], target=1).counterfactuals
    votes = [trained(seed)[0].predict(advice) for seed in range(100, 130)]
    assert len(advice) == 10
    assert np.mean(np.mean(votes, axis=0) >= 0.8) >= 0.9


@pytest.mark.parametrize(("positions", "n_rows"), [([0, 1], 4), ([0, 1] * 3, 6)])
def test_a_lost_category_goes_to_a_copy_of_a_kept_row(positions, n_rows):
    X = pd.DataFrame(
        {
            "number": np.arange(4.0),
            "text": pd.Series(["a", "a", "b", None], dtype=object),
            "kind": pd.Categorical(["u", "v", "w", "u"]),
            "flag": [True, True, True, False],
            "code": np.array([1, 1, 7, 9], dtype=np.int8),
        }
    )
    recipe = Recipe(X.copy(), np.arange(4) % 2, schema=Schema.learn(X, ["code"]))
    taken = recipe.take(positions, np.random.default_rng(0))
    assert len(taken.X) == n_rows
    assert set(taken.X.number) == {0, 1}
    assert (taken.row_origins == taken.X.number).all()
    assert (taken.y == taken.X.number).all()
    assert taken.X.dtypes.equals(X.dtypes)
    assert all(set(taken.X[name]) == set(X[name]) for name in X.columns[1:])
    assert recipe.X.equals(X)


@pytest.mark.parametrize(
    "build",
    [
        lambda: Subsample(1.5),
        lambda: Turnover(0),
        lambda: Turnover(50),
        lambda: LabelNoise(0),
        lambda: Architecture({"C": 1.0}),
        lambda: Mixture([Seed()], weights=[1, 2]),
        lambda: Mixture([Seed(), Bootstrap()], weights=[0, 0]),
        lambda: AddData([[1]], [0, 1]),
    ],
)
def test_bad_changes(build):
    with pytest.raises(ValueError, match=r"must|needs"):
        build()


def test_a_bootstrap_does_not_always_hold_out_the_same_rows():
    """skorch trains on the first fold alone, so no sampled model would ever see those rows."""

    def held_out(splitter, seed):
        resampled = Bootstrap()(RECIPE, np.random.default_rng(seed))
        return resampled.X.a[folds_of(resampled, splitter)[0][1]]

    assert all(400 < held_out(StratifiedKFold(5), seed).mean() < 600 for seed in range(3))
    assert held_out(TimeSeriesSplit(4), 0).between(150, 450).all()  # time keeps its order


def drawn_by(change):
    """What a change makes of the recipe under ten seeds."""
    recipes = (change(RECIPE, np.random.default_rng(seed)) for seed in range(10))
    return [(repr(r.params), r.seed, r.X["a"].tolist(), r.y.tolist()) for r in recipes]


def test_editing_what_an_architecture_was_given_changes_no_draw():
    space = {
        "C": [0.5, 1.0, 2.0],
        "layers": [[8, 4]],
        "depth": np.array([2, 3]),
        "step": [StandardScaler()],
        "trees": randint(2, 9),
    }
    change = Architecture(space)
    before = drawn_by(change)
    space["C"][:] = [0.001]
    space["layers"][0].append(2)
    space["depth"][:] = 9
    space["step"][0].set_params(with_mean=False)
    del space["trees"]
    assert drawn_by(change) == before


def test_editing_what_a_mixture_was_given_changes_no_draw():
    options, weights = [[Bootstrap()], Seed()], [1, 1]
    change = Mixture(options, weights)
    before = drawn_by(change)
    options[0].append(LabelNoise())
    options[1], weights[0] = Subsample(), 100
    assert drawn_by(change) == before


@pytest.mark.parametrize("table", [pd.DataFrame, np.array, list])
def test_editing_added_rows_changes_no_draw(table):
    X, y = [[-1], [-2]], [0, 1]
    X = pd.DataFrame(X, columns=["a"]) if table is pd.DataFrame else table(X)
    change = AddData(X, y, fraction=1)
    before = drawn_by(change)
    (X.iloc if table is pd.DataFrame else X)[0] = [-7]
    y[0] = 1
    assert drawn_by(change) == before


def test_editing_what_constraints_were_given_changes_no_limit():
    def arguments():
        lists = ("immutable", "increase_only", "decrease_only", "changeable")
        return {
            **{name: ["a"] for name in lists},
            **{name: {"a": [1, 2]} for name in ("ranges", "categories", "order")},
            "steps": {"a": 1},
            "derived": {"b": len},
        }

    given = arguments()
    constraints = Constraints(**given)
    for name in ("ranges", "categories", "order"):
        given[name]["a"].reverse()
    for container in given.values():
        container.clear()
    assert constraints == Constraints(**arguments())

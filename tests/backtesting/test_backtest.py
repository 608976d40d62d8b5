from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble
from sklearn.linear_model import LinearRegression, LogisticRegression
from support import ANYWHERE, FEW, global_seeds, loans, never_trains, pipeline

from betarce_plugins import (
    AddData,
    BetaRCE,
    Between,
    Constraints,
    Seed,
    Subsample,
    Turnover,
    backtest,
)
from betarce_plugins.backtesting.pooling import pooled
from betarce_plugins.backtesting.spans import checked_times
from betarce_plugins.backtesting.windows import Spans, cut

SMALL = {"target": 1, "window": 200, "step": 200, "n_people": 6}


def history(n_rows=1400, break_at=None):
    """From `break_at` on, the lender asks for far more."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n_rows, 2)).round(2), columns=["a", "b"])
    bar = 2.0 * (np.arange(n_rows) >= (break_at or n_rows))
    return X, (X.a + X.b + 0.5 * rng.logistic(size=n_rows) > bar).to_numpy().astype(int)


def recipe(model=None, **settings):
    model = LogisticRegression() if model is None else model
    return BetaRCE(
        model,
        **{
            "changes": [Turnover(1), Seed()],
            "random_state": 0,
            "constraints": ANYWHERE,
            **FEW,
            **settings,
        },
    )


@pytest.fixture(scope="module")
def broken():
    X, y = history(break_at=800)
    return X, y, backtest(recipe(), X, y, horizon=2, **SMALL)


@pytest.mark.slow
def test_it_finds_a_known_break(broken):
    *_, found = broken
    table = found.table
    assert list(table["origin"]) == [*np.repeat([200, 400, 600, 800, 1000], 2), 1200]
    assert list(table["checked_at"]) == list(table["origin"] + 200 * table["horizon"])
    across = (table["origin"] <= 800) & (table["checked_at"] > 800)
    assert (table.loc[across, "survival"] == 0).all()
    assert table.loc[~across, "survival"].mean() > 0.85
    assert table.loc[~across, "base_survival"].mean() < 0.7
    # After the break the class is rare, and a fifth of a window cannot vouch for everybody.
    assert (table["certified"] >= np.where(table["origin"] > 800, 0.6, 1)).all()
    assert (table["cost"] > table["base_cost"]).all()
    assert "advice of row 800: 0% held at row 1000, after 1 retraining" in found.summary()


@pytest.mark.slow
def test_a_break_is_put_down_to_drift(broken):
    *_, found = broken
    assert found.drift and "cause: drift" in found.summary() and "narrow" not in found.summary()


def noisy(n_rows):
    """One population, in which most columns say nothing."""
    rng = np.random.default_rng(3)
    X = pd.DataFrame(rng.normal(size=(n_rows, 16)).round(2)).add_prefix("x")
    return X, (0.6 * (X.x0 - X.x1) + rng.logistic(size=n_rows) > 0).to_numpy().astype(int)


def scarcely_changed(recipe, rng):
    return recipe.take(rng.permutation(len(recipe.y))[10:], rng)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "remedy"),
    [(Subsample(0.95), "pass changes=[Turnover(1), Seed()]"), (scarcely_changed, "widen it")],
)
def test_without_drift_the_space_is_blamed(change, remedy):
    rce = recipe(changes=change, tolerance=0)
    found = backtest(rce, *noisy(1000), horizon=1, **SMALL)
    summary = found.summary()
    assert found.pooled["survival"][1] < found.delta and found.drift is False
    assert "too narrow" in summary and remedy in summary and "drift" not in summary


@pytest.mark.slow
def test_each_piece_of_advice_counts_once():
    X, y = history(800, break_at=600)
    asked = iter([1, 1, 6])

    def for_some(model, X, y, people):
        return people[: next(asked)]

    found = backtest(recipe(), X, y, horizon=1, bases=for_some, **SMALL)
    table, overall = found.table, found.pooled.loc[1]
    assert list(table["n_advice"]) == [1, 1, 6] and list(table["survival"]) == [1, 1, 0]
    assert overall["survival"] == 0.25 and overall["low"] < 0.25 < overall["high"]
    interval = f"90% interval: {overall['low']:.0%} to {overall['high']:.0%}"
    assert f"after 1 retraining: 25% of certified advice held ({interval})\n" in found.summary()
    assert f"{np.average(table['cost'], weights=[1, 1, 6]):.3g} certified" in found.summary()


@pytest.mark.parametrize("horizon", [1, 3])
def test_the_interval_holds_where_one_model_breaks_all_advice_at_once(horizon):
    rng, truth, covered = np.random.default_rng(0), 0.9**horizon, []
    for _ in range(100):
        is_calm = rng.random(7 + horizon) < 0.9
        held = [float(is_calm[k : k + horizon].all()) for k in range(8)]
        table = pd.DataFrame({"survival": held, "n_advice": rng.integers(5, 50, 8)})
        table = table.assign(horizon=horizon, status="ok", base_survival=0.5, n_bases=1)
        low, high = pooled(table).loc[horizon, ["low", "high"]]
        covered.append(low <= truth <= high)
    assert np.mean(covered) >= 0.9
    many = pd.concat([table.assign(survival=1.0, n_advice=30)] * 10)
    assert pooled(many).loc[horizon, "low"] == pytest.approx(0.05 ** (horizon / 80))


@pytest.mark.slow
def test_survival_is_on_the_models_that_the_user_would_train(broken):
    X, y, found = broken
    for line in found.table.itertuples():
        rows = slice(line.checked_at - 200, line.checked_at)
        later = LogisticRegression().fit(X[rows], y[rows])
        advice = found.advice.loc[line.origin]
        assert line.survival == later.predict(advice).mean()
        assert line.accepted_anyway == later.predict(X.loc[advice.index]).mean()
        rows = slice(line.origin - 200, line.origin)
        then = LogisticRegression().fit(X[rows], y[rows])
        assert then.predict(advice).all() and not then.predict(X.loc[advice.index]).any()


@pytest.mark.slow
def test_nothing_after_an_origin_reaches_its_advice(broken):
    X, y, found = broken
    X, y = X[:800].copy(), y[:800].copy()
    X.iloc[400:], y[400:] = 7 * X.iloc[400:] + 0.001, 1 - y[400:]
    knows_the_future = recipe(LogisticRegression().fit(X, y), n_jobs=2)
    seeds = global_seeds()
    other = backtest(knows_the_future, X, y, horizon=1, **SMALL)
    assert global_seeds() == seeds and not knows_the_future.is_fitted
    pd.testing.assert_frame_equal(other.advice.loc[[200, 400]], found.advice.loc[[200, 400]])


@pytest.mark.slow
def test_the_plot_shows_the_table(broken):
    *_, found = broken
    lines = {line.get_label(): line for line in found.plot().get_lines()}
    two_later = found.table[found.table["horizon"] == 2]
    assert list(lines["certified, 2 later"].get_ydata()) == list(two_later["survival"])


@pytest.mark.slow
def test_a_window_that_lacks_a_class_gets_rows_that_say_so():
    X, y = history(800)
    y[200:400] = 0
    found = backtest(recipe(), X, y, horizon=2, **SMALL)
    table = found.table.set_index(["origin", "checked_at"])
    assert list(table["status"]) == ["missing_class", "ok", "missing_class", "missing_class", "ok"]
    assert "no row of the class [1]" in table.loc[(400, 600), "detail"]
    assert "no later model" in table.loc[(200, 400), "detail"]
    assert list(table["survival"].isna()) == list(table["status"] != "ok")
    assert "3 missing_class" in found.summary()


def test_no_window_gives_a_model():
    X, _ = history(400)
    found = backtest(recipe(), X, np.arange(400) // 200, **SMALL)
    assert list(found.table["status"]) == ["missing_class"] and found.advice.empty
    assert found.summary().startswith("0 of 0 people") and type(found.table["status"][0]) is str
    assert found._repr_html_().startswith("<pre>0 of 0 people")


@dataclass
class Spy:
    """A trainer that notes how many rows each real model gets, and its first."""

    X: object
    seen: list

    def __call__(self, X, y, seed):
        start = int(np.argmax((X.iloc[0] == self.X).all(axis=1)))
        if self.X[start : start + len(X)].to_numpy().tolist() == X.to_numpy().tolist():
            self.seen.append((start, start + len(X)))
        return LogisticRegression().fit(X, y)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("spans", "windows"),
    [
        ({"window": "20D", "step": "15D"}, [(0, 200), (150, 350), (300, 500)]),
        ({"step": "MS"}, [(0, 310), (0, 600)]),
        ({"step": 250, "start": 100}, [(0, 100), (0, 350), (0, 600)]),
        ({"window": 100, "step": pd.Timedelta(days=30)}, [(0, 100), (300, 400)]),
        ({"window": "10D", "step": 400}, [(0, 100), (400, 500)]),
    ],
)
def test_windows_by_time(spans, windows):
    X, y = history(610)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(610) // 10, "D")
    spy = Spy(X, [])
    rce = recipe(trainer=spy, delta=0.5, n_models=4, n_search_models=2)
    found = backtest(rce, X.assign(day=days), y, target=1, time="day", n_people=1, **spans)
    assert spy.seen == windows
    assert found.table["origin"].dtype.kind == "M" and (found.table["status"] == "ok").all()


def windows_of(times, step, window=None, start=None, delay=0):
    return cut(len(times), checked_times(times, len(times)), Spans(step, window, start, delay), 1)


@pytest.mark.parametrize(
    ("window", "days"),
    [
        ("1YS", (365, 366)),
        ("1Y", (365, 366)),
        ("2QS", (181, 184)),
        ("3M", (89, 92)),
        ("2W", (14, 14)),
    ],
)
@pytest.mark.parametrize("step", ["90D", "MS", 90])
def test_a_window_is_as_long_as_its_offset_wherever_it_ends(window, days, step):
    windows = windows_of(pd.date_range("2021-04-26", periods=900), step, window)
    lengths = [each.end - each.start for each in windows]
    assert days[0] <= min(lengths) and max(lengths) <= days[1]


def test_origins_keep_to_the_calendar():
    days = pd.date_range("2023-12-31 09:30", periods=130)
    monthly = [str(each.origin) for each in windows_of(days, "MS", "20D")]
    assert monthly == [f"2024-0{month}-01 00:00:00" for month in (2, 3, 4, 5)]
    after_a_month = windows_of(days, pd.DateOffset(months=1), start="31D")
    assert [each.origin.day for each in after_a_month] == [31, 29, 31, 30]


@pytest.mark.parametrize("first", ["2024-03-21 02:30", "2024-10-17 02:30", "2024-03-11 02:30"])
@pytest.mark.parametrize("step", ["10D", pd.DateOffset(days=10)])
def test_an_origin_may_fall_on_a_change_of_the_clocks(first, step):
    hours = pd.date_range(first, periods=24 * 45, freq=pd.Timedelta(hours=1), tz="Europe/Warsaw")
    windows = windows_of(hours, step, "10D")
    assert [(each.origin.date() - hours[0].date()).days for each in windows] == [10, 20, 30, 40]
    assert all(abs(each.end - each.start - 240) <= 1 for each in windows)
    assert len(windows_of(hours.astype(str), step, "10D")) == 4


@pytest.mark.slow
def test_origins_in_a_gap_are_no_retrainings():
    X, y = history(401, break_at=200)
    passed = np.arange(401) // 2 + 400 * (np.arange(401) >= 200)
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(passed, "D")
    options = {**SMALL, "step": "100D", "start": "100D", "time": days, "horizon": 2}
    found = backtest(recipe(), X, y, **options)
    table = found.table[found.table["horizon"] == 1]
    assert list(table["status"]) == ["no_new_rows"] * 4 + ["ok"]
    assert list(table["survival"].isna()) == list(table["status"] != "ok")
    assert found.pooled["survival"].tolist() == [0] and len(found.advice) == 6


@pytest.mark.parametrize(
    ("spans", "windows"),
    [
        ({"window": 200, "step": 200, "delay": 50}, [(0, 200, 250), (200, 400, 450)]),
        ({"window": "20D", "step": "20D", "delay": "5D"}, [(0, 200, 250), (200, 400, 450)]),
        ({"window": "20D", "step": "20D", "delay": 50}, [(0, 200, 250), (200, 400, 450)]),
        ({"window": "20D", "step": 200, "delay": "5D"}, [(0, 200, 250), (200, 400, 450)]),
        ({"step": "20D", "start": "25D", "delay": "10D"}, [(0, 150, 250), (0, 350, 450)]),
        ({"step": "20D", "delay": "0D"}, [(0, 200, 200), (0, 400, 400)]),
    ],
)
def test_a_window_ends_a_delay_before_its_origin(spans, windows):
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(500) // 10, "D")
    assert [window[1:4] for window in windows_of(days, **spans)] == windows


@pytest.mark.slow
def test_a_label_reaches_no_origin_before_it_is_known():
    X, y = history(500)
    found = backtest(recipe(), X, y, delay=50, **{**SMALL, "n_people": 30})
    people = found.advice.loc[250].index
    assert people.max() in range(200, 250)
    then = LogisticRegression().fit(X[:200], y[:200])
    assert then.predict(found.advice).all() and not then.predict(X.loc[people]).any()
    later = LogisticRegression().fit(X[200:400], y[200:400])
    assert found.table["survival"][0] == later.predict(found.advice).mean()
    unknown = np.r_[y[:200], 1 - y[200:400], [np.nan] * 100]
    other = backtest(recipe(), X, unknown, delay=50, **{**SMALL, "n_people": 30})
    pd.testing.assert_frame_equal(other.advice, found.advice)


@pytest.mark.parametrize("name", ["y", "time", "sample_weight", "fit_params"])
def test_an_index_in_another_order_is_refused(name):
    X, y = history(600)
    X = X.sample(frac=1, random_state=0)
    weights = pd.Series(np.ones(600))
    wrong = {"y": pd.Series(y), "time": pd.Series(DAYS), "sample_weight": weights}
    given = {"y": y[X.index], name: wrong.get(name, {"sample_weight": weights})}
    rce, message = recipe(LogisticRegression().fit(X, y[X.index])), f"X and {name}.* another order"
    with pytest.raises(ValueError, match=message):
        backtest(rce, X, **given, **SMALL)
    if name != "time":
        with pytest.raises(ValueError, match=message):
            rce.fit(X, **given)


@pytest.mark.slow
def test_a_regressor_on_arrays():
    X = history(600)[0].to_numpy()
    y = X.sum(axis=1) + np.random.default_rng(1).normal(size=600) - 3 * (np.arange(600) >= 400)
    options = {**SMALL, "target": Between(1, None), "horizon": 1}
    survival = backtest(recipe(LinearRegression()), X, y, **options).table["survival"]
    assert survival[0] > 0.8 and survival[1] == 0


@pytest.mark.slow
def test_own_bases_a_threshold_and_constraints():
    X, y = history(400)

    def two_for_all_but_one(model, X, y, people):
        return pd.concat([people[1:].assign(a=a) for a in (2.0, 2.5)])

    frozen = Constraints(immutable=["b"], realistic=False)
    options = {"bases": two_for_all_but_one, "threshold": 0.7, "constraints": frozen}
    found = backtest(recipe(), X, y, **options, **SMALL)
    advice = found.advice.loc[200]
    assert found.table["certified"][0] == pytest.approx(5 / 6) and len(advice) == 10
    assert list(advice["b"]) == list(X.loc[advice.index, "b"])
    assert (LogisticRegression().fit(X[:200], y[:200]).predict_proba(advice)[:, 1] >= 0.7).all()
    with pytest.raises(ValueError, match="index of its person"):
        backtest(recipe(), X, y, bases=lambda model, X, y, people: X, **SMALL)


@pytest.mark.slow
def test_a_category_that_a_later_model_never_saw_is_a_failure_with_a_note():
    X, y = loans(600)
    X.loc[300:, "education"] = X.loc[300:, "education"].replace("Bachelor", "Master")
    X.loc[590:, "education"] = "PhD"
    limits = Constraints(categories={"education": ["Bachelor", "PhD"]})
    rce = recipe(pipeline(LogisticRegression(), X), changes=None)
    table = backtest(
        rce, X, y, target="yes", window=300, step=300, n_people=3, constraints=limits
    ).table
    assert (table["certified"][0], table["survival"][0]) == (1, 0)
    assert "raised on 3 certified rows" in table["detail"][0]


@pytest.mark.slow
def test_weights_follow_their_rows_and_a_fit_cannot_lose_them():
    X, y = history(400)
    weights = np.where(y == 1, 1.0, 6.0)
    weights[200:] = 1 / weights[200:]
    rce = recipe(LogisticRegression().fit(X, y, sample_weight=weights))
    rce.fit(X, y, sample_weight=weights)
    with pytest.raises(ValueError, match="fitted with sample_weight"):
        backtest(rce, X, y, **SMALL)
    tables = [
        backtest(rce, X, y, sample_weight=weights, **SMALL).table,
        backtest(recipe(), X, y, fit_params={"sample_weight": weights}, **SMALL).table,
    ]
    pd.testing.assert_frame_equal(*tables)
    assert tables[0]["accepted_anyway"][0] > 0.3


@pytest.mark.slow
def test_one_window_that_fails_does_not_cost_the_others():
    X, y = history(800)
    X.loc[250, "a"] = np.nan
    table = backtest(recipe(), X, y, horizon=1, **SMALL).table
    assert list(table["status"]) == ["failed", "failed", "ok"]
    assert "NaN" in table["detail"][1]


@pytest.mark.slow
@pytest.mark.parametrize("library", ["sklearn", "lightgbm", "xgboost", "catboost"])
def test_an_unfitted_booster_is_a_recipe(library):
    module = pytest.importorskip(library)
    model = {
        "sklearn": lambda: ensemble.HistGradientBoostingClassifier(max_iter=10, min_samples_leaf=3),
        "lightgbm": lambda: module.LGBMClassifier(n_estimators=10, min_child_samples=3),
        "xgboost": lambda: module.XGBClassifier(n_estimators=10),
        "catboost": lambda: module.CatBoostClassifier(10, depth=2),
    }[library]()
    rce = recipe(model, changes=Turnover(0.25), delta=0.5, n_models=4, n_search_models=2)
    table = backtest(rce, *history(400), **SMALL).table
    assert list(table["status"]) == ["ok"] and table["certified"][0] > 0.5


DAYS = pd.date_range("2024-01-01", periods=600)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"window": 500}, "give 1 origins"),
        ({"step": 0}, "step must be a whole number"),
        ({"horizon": 0}, "horizon must be"),
        ({"window": "90D"}, "pass time="),
        ({"window": "ninety days", "time": DAYS}, "pandas offset"),
        ({"step": "-3D", "time": DAYS}, "pandas offset"),
        ({"step": "1min", "time": DAYS}, "more origins than there are rows"),
        (
            {"step": 1, "window": 50},
            "551 origins, which would train 15,979 models. The limit is 500",
        ),
        ({"step": "1D", "window": "50D", "time": DAYS}, "550 origins"),
        ({"delay": -1}, "delay must be a whole number"),
        ({"delay": "5D"}, "pass time="),
        ({"time": DAYS[::-1]}, "Sort X and y by time"),
        ({"time": DAYS.strftime("%d/%m/%Y")}, "pd.to_datetime"),
        ({"time": np.arange(600)}, "pd.to_datetime"),
        ({"time": DAYS[:5]}, "each of 600 rows"),
        ({"time": "c"}, "no column 'c'"),
        ({"target": "yes"}, "not a label in y"),
        ({"threshold": 80}, "threshold must lie"),
        ({"constraints": Constraints(immutable=["c"])}, "no feature 'c'"),
        ({"fit_params": {"eval_set": [history(50)]}}, "could not have known yet"),
    ],
)
def test_bad_input_is_refused_before_any_training(options, message):
    with pytest.raises(ValueError, match=message):
        backtest(recipe(trainer=never_trains), *history(600), **{**SMALL, **options})


def test_models_and_rows_that_have_no_place_in_time_are_refused():
    X, y = history(600)
    with pytest.raises(ValueError, match="AddData's rows would reach every past model"):
        backtest(recipe(changes=AddData(X, y)), X, y, **SMALL)
    models = [LogisticRegression() for _ in range(28)]
    with pytest.raises(ValueError, match="must retrain at each past date"):
        backtest(recipe(changes=None, models=models), X, y, **SMALL)


@pytest.mark.slow
def test_a_dummy_column_can_be_limited_as_in_robustify():
    X, y = history(600)
    X = X.assign(r_E=(X.b > 0).astype(int), r_W=(X.b <= 0).astype(int))
    found = backtest(recipe(), X, y, constraints=Constraints(categories={"r_W": [0]}), **SMALL)
    assert len(found.advice) and not found.advice["r_W"].any()

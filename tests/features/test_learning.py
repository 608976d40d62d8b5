"""What a table's rows prove: special codes, few values and rules; and what they do not."""

import numpy as np
import pandas as pd
import pytest
from support import data_dir

from betarce_plugins.adapters.toolkit import Schema
from betarce_plugins.features import Distance, Population
from betarce_plugins.features.codes import means_unknown
from betarce_plugins.features.rule_finding import find_rules
from betarce_plugins.features.rule_wording import described

N = 400


def sentences(X, n_groups=None):
    schema = Schema.learn(X)
    rules = find_rules(schema, schema.encode(X).points, n_groups)
    return list(map(str, described(schema.knowing(rules, None))))


def with_codes(values, codes, share=0.1):
    rng = np.random.default_rng(1)
    return np.where(rng.random(len(values)) < share, rng.choice(codes, len(values)), values)


@pytest.mark.parametrize(
    ("draw", "codes"),
    [
        (lambda rng: rng.integers(0, 40, N), [-9, -8, -7]),
        (lambda rng: rng.integers(0, 300, N), [-1]),
        (lambda rng: rng.geometric(0.4, N) - 1, [-1]),
        (lambda rng: rng.random(N), [-1]),
        (lambda rng: rng.poisson(1.5, N), [-2]),
        (lambda rng: rng.integers(1, 6, N), [-1]),
        (lambda rng: rng.choice([12, 24, 36, 60], N), [9999]),
        (lambda rng: rng.normal(0, 30, N), [-999]),
        (lambda rng: rng.integers(0, 28, N), [999]),
        (lambda rng: rng.integers(0, 10, N), [96, 98]),
        (lambda rng: -rng.integers(0, 17_000, N), [365_243]),
        (lambda rng: rng.integers(0, 28, N), [-9, 9999]),
    ],
)
def test_a_plain_code_is_found_and_counts_in_no_range_scale_or_tolerance(draw, codes):
    column = with_codes(draw(np.random.default_rng(0)), codes)
    schema = Schema.learn(pd.DataFrame({"x": column}))
    (found,), (clean,) = (
        schema.features,
        Schema.learn(column[~np.isin(column, codes), None]).features,
    )
    assert schema.special == {"x": codes}
    for fact in ("low", "high", "deviation", "usual_miss"):
        assert getattr(found, fact) == getattr(clean, fact)


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.lognormal(8, 2, N).round(),
        lambda rng: rng.pareto(0.8, N).round(),
        lambda rng: (rng.random(N) < 0.05) * rng.lognormal(8, 1, N).round(-2),
        lambda rng: np.minimum(rng.lognormal(6, 1, N).round(), 999),
        lambda rng: rng.normal(4, 2.5, N).round(),
        lambda rng: rng.integers(-3, 30, N),
        lambda rng: rng.choice([9, 19, 29, 99], N),
        lambda rng: rng.choice([0, 100, 200, 500, 1000, 5000], N),
        lambda rng: rng.choice([-10, -5, 0, 5, 10], N),
    ],
)
def test_a_long_tail_many_zeros_or_a_sign_is_no_code(draw):
    rng = np.random.default_rng(0)
    assert Schema.learn(np.column_stack([draw(rng) for _ in range(20)])).special == {}


def test_levels_that_mean_no_record_are_told_from_answers():
    unknown = ["Unknown", "?", "not_stated", "no known savings", "unknown/no savings account"]
    assert all(map(means_unknown, unknown))
    assert not any(map(means_unknown, ["none", "NA", "no checking", "known"]))


def test_declared_codes_take_the_place_of_the_found_ones_of_their_column():
    coded = with_codes(np.arange(N) % 50, [-7])
    X = pd.DataFrame({"a": coded, "b": coded, "c": coded, "kind": "x"})
    assert Schema.learn(X, special={"a": [0], "b": []}).special == {"a": [0], "c": [-7]}
    assert Schema.learn(X, special={}).special == {}


@pytest.mark.parametrize(
    ("special", "cause"),
    [
        ({"incme": [-7]}, "Did you mean 'income'"),
        ({"kind": [1]}, "which is a category"),
        ({"income": ["none"]}, "must list numbers"),
        ({"income": [np.nan]}, "A missing cell needs no code"),
        ([-7], "must be a dict"),
    ],
)
def test_bad_codes_are_refused(special, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        Schema.learn(pd.DataFrame({"income": [1, 2], "kind": ["a", "b"]}), special=special)


def test_few_values_need_evidence():
    rng = np.random.default_rng(0)
    rare = np.append(np.zeros(N - 6), rng.integers(100, 9000, 6))
    X = pd.DataFrame({"term": rng.choice([36.0, 60.0], N), "gain": rare, "n": np.arange(N) % 4})
    levels = Schema.learn(X).describe()["levels"]
    assert levels["term"] == (36, 60) and levels[["gain", "n"]].isna().all()


@pytest.fixture
def money():
    rng = np.random.default_rng(0)
    names = ["income", "debt", "rent", "food"]
    return pd.DataFrame(rng.lognormal(8, 0.7, (N, 4)).round().astype(int), columns=names)


@pytest.mark.parametrize(
    ("compute", "sentence"),
    [
        (lambda X: X.debt / X.income, "debt / income"),
        (lambda X: (X.debt / X.income).round(2), "debt / income"),
        (lambda X: (X.debt / X.income).astype("float32"), "debt / income"),
        (lambda X: (100 * X.debt / X.income).round(1), "100 * debt / income"),
        (lambda X: X.debt / (X.income / 12), "12 * debt / income"),
        (lambda X: X.debt * X.rent, "debt * rent"),
        (lambda X: X.rent + X.food, "rent + food"),
        (lambda X: X.income - X.rent - X.food, "income - rent - food"),
        (lambda X: (X.income / 12).round(2), "income / 12"),
        (lambda X: 50_000 - X.debt, "50,000 - debt"),
        (lambda X: (X.rent + X.food).mask(X.index % 7 == 0), "rent + food"),
    ],
)
def test_an_exact_formula_is_found(money, compute, sentence):
    found = [each for each in sentences(money.assign(x=compute)) if "never" not in each]
    assert found == [f"x is {sentence}"]


def test_the_computed_column_need_not_come_last(money):
    ratio, total = money.debt / money.income, money.rent + money.food
    X = pd.concat([ratio.rename("dti"), total.rename("total"), money], axis=1)
    assert set(sentences(X)) == {"dti is debt / income", "total is rent + food"}


def test_a_name_like_rate_or_total_does_not_outrank_what_was_computed_from_it(money):
    X = pd.DataFrame({"amount": money.rent * 10, "rate": money.food % 190 / 10 + 1})
    X = X.assign(total_income=money.income, debt=money.debt, disposable=money.income - money.debt)
    found = sentences(X.assign(interest=(X.amount * X.rate / 100).round(2)))
    assert {"interest is amount * rate / 100", "disposable is total_income - debt"} <= set(found)


def test_a_ratio_outlives_zeros_gaps_and_codes(money):
    X = money.assign(
        debt=money.debt * (money.index % 3 > 0), income=money.income * (money.index > 4)
    )
    X = X.assign(ratio=(X.debt / X.income).replace(np.inf, 0), rent=X.rent.mask(X.index % 2 == 0))
    X.loc[10:40, ["debt", "ratio"]] = -9
    assert "ratio is debt / income" in sentences(X)


def test_one_row_refutes_a_rule(money):
    X = money.assign(total=money.rent + money.food, paid=money.debt // 2 + money.index % 9)
    assert set(sentences(X)) == {"total is rent + food", "paid never exceeds debt"}
    X.loc[N - 1, ["total", "paid"]] = 0, 10**6
    assert sentences(X) == []


def test_forced_values_are_found_among_categories_flags_and_numbers():
    rng = np.random.default_rng(0)
    has_car, years = rng.random(N) < 0.6, rng.uniform(0, 3, N)
    town = rng.integers(0, 40, N)
    X = pd.DataFrame({"has_car": has_car, "car_value": has_car * rng.integers(500, 9000, N)})
    X = X.assign(over_1=years > 1, over_2=years > 2, town=[f"t{i}" for i in town], state=town % 3)
    assert sentences(X) == [
        "where has_car is False, car_value is 0",
        "where car_value is 0, has_car is False",
        "where over_1 is False, over_2 is False",
        "town decides state, for 40 of its values",
    ]


def test_the_copies_of_a_few_customers_prove_nothing():
    X = pd.DataFrame({"owns": [True] * 4 + [False] * 6, "insured": [True] * 7 + [False] * 3})
    monthly = pd.concat([X] * 30)
    assert len(sentences(monthly)) == 1 and sentences(monthly, n_groups=10) == []


@pytest.mark.parametrize("name", ["fico", "adult"])
def test_real_rules_vanish_once_the_columns_are_shuffled_apart(name):
    X, rng = pd.read_csv(data_dir() / f"{name}.csv", nrows=300), np.random.default_rng(0)
    assert sentences(X)
    for _ in range(3):
        assert sentences(X.apply(lambda column: rng.permutation(column.to_numpy()))) == []


def known(values):
    schema = Schema.learn(values[:, None])
    amounts = schema.amounts(values[:, None])
    return schema.knowing(schema.rules, Population.learn(amounts, values * 0, 1))


@pytest.mark.parametrize("share_of_zeros", [0, 0.7])
def test_a_leap_counts_only_those_who_are_strictly_passed(share_of_zeros):
    rng = np.random.default_rng(0)
    values = rng.lognormal(size=5000) * (rng.random(5000) >= share_of_zeros)
    population = known(values).population
    for start in np.quantile(values, [0, 0.1, 0.45, 0.8, 1]):
        (lower,), (upper,) = population.without_leap(np.array([start]))
        for low, high, is_end in (
            (lower, start, lower == values.min()),
            (start, upper, upper == values.max()),
        ):
            passed = ((low < values) & (values < high)).mean()
            assert passed <= 0.5 and (is_end or passed > 0.49 or low == 0)


def test_effort_is_a_quarter_of_the_logit_of_the_percentile():
    values = np.random.default_rng(0).lognormal(0, 2, 20_000)
    effort = Distance(known(np.append(values, np.full(5000, -9))), "effort")
    ends = np.append(np.quantile(values, [0.6, 0.9, 0.99]), 2 * values.max())
    costs = effort(ends[:, None], np.median(values)[None])
    assert costs[:3] == pytest.approx(np.log([1.5, 9, 99]) / 4, abs=0.01)
    assert costs[3] > effort(np.array([[values.max()]]), np.median(values)[None])[0] + 0.9

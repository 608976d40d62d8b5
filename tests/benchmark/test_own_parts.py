"""An author's models, changes, metrics, knobs and classes."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler
from sklearn.svm import LinearSVC
from small_suite import DATA, OURS, X, assert_ran, far, run

from betarce_plugins import Architecture, Bootstrap, LabelNoise, Seed
from betarce_plugins.benchmark import METHODS, Dataset, EncodedCase, Method, Results, betarce_method

WACHTER = Method("wachter", METHODS["wachter"].run, [0.5])
ON_THE_TABLE = make_column_transformer(
    (OneHotEncoder(), ["education", "owner"]), remainder=StandardScaler()
)
THREE = Dataset("three", X, pd.cut(X["income"] + 900 * X["bmi"], 3, labels=["c", "a", "b"]))


class OnlyLabels:
    def __init__(self, X, y, seed):
        self.inner = LogisticRegression().fit(X, y)

    def predict(self, rows):
        return self.inner.predict(rows)


class CutOff(LogisticRegression):
    def predict(self, rows):
        return (self.predict_proba(rows)[:, 1] > self.C).astype(int)


def gradient_error(case, rows):
    """A metric: how far each row's gradient is from the slope that the model itself shows."""
    encoded, errors = EncodedCase(case), []
    for query in encoded.queries():
        (value,), (gradient,) = encoded.gradients(query.x[None], query.target)
        step = np.eye(len(query.x))[1] * 0.1 / np.ptp(case.X_train["bmi"].to_numpy())  # a decimal
        low, middle, high = encoded.log_odds(query.x + np.outer([-1, 0, 1], step), query.target)
        errors.append(abs(value - middle) + abs((high - low) / 2 / step[1] / gradient[1] - 1))
    return errors


def torch_trainer(kind):
    torch = pytest.importorskip("torch")

    class Gated(torch.nn.Module):  # no stack of layers
        def __init__(self, width):
            super().__init__()
            self.value, self.gate = torch.nn.Linear(width, 2), torch.nn.Linear(width, 2)

        def forward(self, rows):
            return self.value(rows) * (1 + self.gate(rows).sigmoid())

    def train(X, y, seed):
        torch.manual_seed(seed)
        layers = torch.nn.Linear(X.shape[1], 6), torch.nn.Tanh(), torch.nn.Linear(6, 2)
        net = Gated(X.shape[1]) if kind == "gated" else torch.nn.Sequential(*layers)
        optimizer = torch.optim.Adam(net.parameters(), 0.1)
        for _ in range(25):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(
                net(torch.tensor(X).float()), torch.tensor(y)
            ).backward()
            optimizer.step()
        return net

    return train


@pytest.mark.parametrize(
    "model",
    [
        LinearSVC(),
        make_pipeline(StandardScaler(), LogisticRegression()),
        make_pipeline(ON_THE_TABLE, LogisticRegression()),
        MLPClassifier((5,), "tanh", learning_rate_init=0.05, max_iter=30),
        "stacked",
        "gated",
    ],
    ids=["no probabilities", "scaled", "on the table", "tanh", "torch", "any torch module"],
)
@pytest.mark.slow
def test_a_model_with_gradients_gives_them_to_every_method(tmp_path, model):
    model = torch_trainer(model) if isinstance(model, str) else model
    results = run(tmp_path, WACHTER, OURS, models=[("m", model)], metrics=[("off", gradient_error)])
    assert_ran(results)
    assert results.table["end_to_end"].min() > 0.5
    assert results.table["off"].max() < 0.01
    assert not hasattr(model, "classes_")  # the author's own object was not fitted


@pytest.mark.parametrize(
    "model",
    [
        KNeighborsClassifier(),
        make_pipeline(PolynomialFeatures(), LogisticRegression()),
        lambda X, y, seed: OnlyLabels(X, y, seed),
    ],
    ids=["neighbours", "not linear after all", "labels from a trainer"],
)
@pytest.mark.slow
def test_any_other_classifier_serves_the_methods_that_need_none(tmp_path, model):
    table = run(tmp_path, WACHTER, "nearest", OURS, models=[("m", model)]).table
    assert list(table["status"]) == ["not_applicable", "ok", "ok"], list(table["detail"])
    assert list(table["validity"][1:]) == [1, 1]


@pytest.mark.slow
def test_a_users_model_and_change_give_the_results_of_the_built_in_ones(tmp_path):
    users = {"models": [("m", LogisticRegression())], "changes": [("c", [Bootstrap()])]}
    theirs, ours = (run(tmp_path, **fields).table for fields in (users, {}))
    assert list(theirs["end_to_end"]) == list(ours["end_to_end"])
    assert list(theirs["l1_to_factual"]) == list(ours["l1_to_factual"])


def test_a_users_model_is_recorded_with_its_parameters(tmp_path):
    results = run(tmp_path, far, models=[("m", make_pipeline(LogisticRegression(C=3)))])
    recorded = results.configuration["suite"]["definitions"]["models"]["m"]
    assert (recorded["name"], recorded["logisticregression__C"]) == ("Pipeline", 3)


def test_a_users_change_retrains_the_judges(tmp_path):
    changes = [("mild", [LabelNoise(0.01)]), ("flipped", [LabelNoise(0.99)]), ("seed", [Seed()])]
    results = run(tmp_path, far, changes=changes, evaluate_on=["mild", "flipped"])
    assert list(results.table["robustness"]) == [1, 0] * 3
    recorded = results.configuration["suite"]["definitions"]["changes"]["mild"]
    assert recorded == [{"name": "LabelNoise", "rate": 0.01}]
    users = {"models": [("m", LogisticRegression())], "changes": [changes[2], "architecture"]}
    assert list(run(tmp_path, far, **users).table["status"]) == ["not_applicable"] * 2


def test_a_users_metric_is_kept_for_each_valid_row_and_averaged(tmp_path):
    def some(case, knob):
        return far(case).mask(pd.Series([True, False, False, False]), axis=0)

    metrics = [("raise", lambda case, rows: rows["income"] - case.factuals["income"])]
    results = run(tmp_path, some, metrics=metrics)
    rows = results.counterfactuals
    assert list(rows["raise"].fillna(0)) == list(
        (rows["income"] - rows["factual_income"]).fillna(0)
    )
    assert results.summary()["raise"][0] == rows["raise"][1:].mean()
    assert Results.load(tmp_path).table["raise"][0] == results.table["raise"][0]
    broken = run(tmp_path, some, metrics=[("one", lambda case, rows: 1)])
    assert "The metric 'one'" in broken.table["detail"][0] and len(broken.counterfactuals) == 4


@pytest.mark.slow
def test_knobs_of_any_kind_reach_the_method_as_given(tmp_path):
    knobs, got = [{"depth": 2}, (0.1, "=a"), "=wide", None, 3], []

    def method(case, knob):
        got.append(knob)
        return far(case)

    results = run(tmp_path, Method("m", method, knobs), OURS)
    assert got == knobs and isinstance(got[-1], int)
    labels = ["{'depth': 2}", "(0.1, '=a')", "=wide", "", 3.0, 0.6]
    for each in (results, Results.load(tmp_path)):
        assert list(each.summary()["knob"].fillna("")) == labels
        assert each.at_equal_robustness("m", {"depth": 2})["end_to_end"].iloc[0] == 1
    pytest.importorskip("matplotlib")
    assert "=wide" in results.write_report(tmp_path).read_text(encoding="utf-8")


@pytest.mark.parametrize("model", ["logistic", "mlp", "forest"])
@pytest.mark.slow
def test_three_classes(tmp_path, model):
    names = ["nearest", "face", "margin_l1", "wachter", "robx", "roar", "rbr", "trex", "rnce"]
    methods = [Method(name, METHODS[name].run, METHODS[name].knobs[:1]) for name in names]
    results = run(tmp_path, *methods, OURS, datasets=[THREE], models=[model], max_train_rows=120)
    table = results.table.set_index("method")
    assert "failed" not in set(table["status"]), set(table["detail"])
    assert table["validity"].min() == table.loc[["nearest", "betarce"], "found"].min() == 1


@pytest.mark.slow
def test_a_desired_class_is_every_target_and_no_factuals_class(tmp_path):
    def decisions(case, rows):
        return case.model.predict(case.factuals)

    data = dataclasses.replace(THREE, y=np.array(["c", "a", "b"])[(THREE.y + 1) % 3], desired="b")
    results = run(tmp_path, "nearest", datasets=[data], n_rows=20, metrics=[("was", decisions)])
    rows = results.counterfactuals
    assert (set(rows["target"]), set(rows["was"])) == ({1}, {0, 2})


def test_an_outside_method_works_in_the_encoded_space(tmp_path):
    def ascent(case, knob):
        encoded = EncodedCase(case)

        def solve(query):
            _, (gradient,) = encoded.gradients(query.x[None], query.target)
            return np.clip(query.x + 9 * gradient, query.lower, query.upper)

        return encoded.solve_each(solve)

    line = run(tmp_path, ascent).table.iloc[0]
    assert list(line[["end_to_end", "violations", "model_calls"]]) == [1, 0, 2]


def test_a_vector_that_rounding_would_undo_is_rounded_away_from_the_factual(tmp_path):
    def barely(case, knob):
        encoded = EncodedCase(case)

        def solve(query):
            (odds,), (gradient,) = encoded.gradients(query.x[None], query.target)
            return query.x + (0.001 - odds) * gradient / (gradient @ gradient)

        return encoded.solve_each(solve)

    grades = pd.DataFrame(np.random.default_rng(0).integers(7, size=(300, 2)), columns=["a", "b"])
    data = Dataset("grades", grades, grades["a"] + grades["b"] > 6)
    assert run(tmp_path, barely, datasets=[data], n_rows=20).table["found"][0] == 1


@pytest.mark.parametrize("cut_off", [0.3, 0.7])
@pytest.mark.slow
def test_the_baselines_aim_at_a_models_own_cut_off(tmp_path, cut_off):
    model = ("strict", CutOff(C=cut_off))
    margin = Method("margin_l1", METHODS["margin_l1"].run, [0.1])
    table = run(tmp_path, "nearest", "growing_spheres", margin, models=[model], n_rows=12).table
    assert list(table["found"]) == list(table["validity"]) == [1, 1, 1]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"models": [LogisticRegression()]}, "a name"),
        ({"models": [("m", LogisticRegression)]}, "an estimator or a trainer"),
        ({"models": [("m", LinearRegression())]}, "'m' on 'loans'.*regressor"),
        ({"models": [("m", lambda X, y, seed: None)]}, "must return the fitted model"),
        ({"changes": [("c", [LabelNoise])]}, r"LabelNoise\(\)"),
        ({"changes": [("c", [Architecture({"depth": [1]})])]}, "change 'c' of 'logistic'.*'depth'"),
        ({"changes": [("c", [Seed()])], "evaluate_on": [("c", [LabelNoise()])]}, "different"),
        ({"metrics": [("robustness", len)]}, "Rename"),
        ({"metrics": [len]}, "a name"),
        ({"norm": 3}, "1 or 2"),
        (
            {
                "datasets": [dataclasses.replace(DATA, y=DATA.y + 1)],
                "models": [("m", LogisticRegression(class_weight={1: 5}))],
            },
            "class_weight names the label 1, which the benchmark stores as 0",
        ),
        (
            {"datasets": [dataclasses.replace(DATA, X=X.assign(job=X["income"].astype(str)))]},
            "ident",
        ),
    ],
)
def test_faults_show_before_any_method_runs(tmp_path, fields, message):
    with pytest.raises((TypeError, ValueError), match=message):
        run(tmp_path, lambda case, knob: pytest.fail("it ran"), **fields)


def test_bad_knobs_and_settings_are_refused():
    with pytest.raises(ValueError, match=r"make their str\(\) differ"):
        Method("m", far, [lambda: 1, lambda: 2])
    with pytest.raises(TypeError, match="Did you mean 'budget'"):
        betarce_method(budgte=5)

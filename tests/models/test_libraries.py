"""Each library's models are retrained as their user trained them."""

import os

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from support import ANYWHERE, FEW, NARROW, TINY, banked, loans, pipeline

from betarce_plugins import (
    AddData,
    Architecture,
    BetaRCE,
    Bootstrap,
    Constraints,
    ModelMismatchWarning,
    Refusal,
    Seed,
    empirical_robustness,
)

lgb, xgb = pytest.importorskip("lightgbm"), pytest.importorskip("xgboost")
pytestmark = pytest.mark.filterwarnings("error::betarce_plugins.ModelMismatchWarning")
TEXT, LABELS = loans(400)
X, Y = TEXT[["income", "bmi", "age", "job"]], (LABELS == "yes").astype(int)
TEXT_VAL, LABELS_VAL = loans(200, seed=1)
X_VAL, Y_VAL = TEXT_VAL[X.columns], (LABELS_VAL == "yes").astype(int)
WEIGHTS = np.where(Y, 1.0, 3.0)


@pytest.fixture(autouse=True)
def no_files_appear(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    assert os.listdir(tmp_path) == []


def retrainings(model, rows=X, y=Y, fit=None, **settings):
    rce = BetaRCE(model, random_state=0, **FEW, **settings).fit(rows, y, **(fit or {}))
    return banked(rce)["certification"]


def catboost(**params):
    kind = pytest.importorskip("catboost").CatBoostClassifier
    return kind(
        **{"iterations": 20, "depth": 3, "verbose": 0, "allow_writing_files": False, **params}
    )


def stopped_lightgbm():
    callbacks = [lgb.early_stopping(5, verbose=False)]
    params = {"eval_set": [(X_VAL, Y_VAL)], "callbacks": callbacks}
    return (
        lgb.LGBMClassifier(n_estimators=300, n_jobs=1, verbose=-1),
        params,
        lambda m: m.booster_.num_trees(),
    )


def stopped_lightgbm_by_parameter():
    model = lgb.LGBMClassifier(n_estimators=300, early_stopping_rounds=5, n_jobs=1, verbose=-1)
    return model, {"eval_set": [(X_VAL, Y_VAL)]}, lambda m: m.booster_.num_trees()


def xgboost_trees(model):
    return getattr(model, "best_iteration", model.n_estimators - 1) + 1


def stopped_xgboost():
    model = xgb.XGBClassifier(n_estimators=300, learning_rate=0.1, early_stopping_rounds=5)
    return model, {"eval_set": [(X, Y), (X_VAL, Y_VAL)], "verbose": False}, xgboost_trees


def stopped_xgboost_by_callback():
    rule = xgb.callback.EarlyStopping(rounds=5)
    model = xgb.XGBClassifier(n_estimators=300, learning_rate=0.1, callbacks=[rule])
    return model, {"eval_set": [(X_VAL, Y_VAL)], "verbose": False}, xgboost_trees


def stopped_catboost():
    params = {"eval_set": (X_VAL, Y_VAL), "early_stopping_rounds": 5}
    return catboost(iterations=300), params, lambda m: m.tree_count_


STOPPED = [
    stopped_lightgbm,
    stopped_lightgbm_by_parameter,
    stopped_xgboost,
    stopped_xgboost_by_callback,
    stopped_catboost,
]


@pytest.mark.parametrize("build", STOPPED)
@pytest.mark.filterwarnings("ignore:The argument 'eval_set' is deprecated")
@pytest.mark.slow
def test_early_stopping_is_repeated_with_fit_params(build):
    model, params, n_trees = build()
    deployed = n_trees(model.fit(X, Y, **params))
    counts = list(map(n_trees, retrainings(model, fit={"fit_params": params})))
    assert len(set(counts)) > 3
    assert deployed / 2 < np.median(counts) < 2 * deployed < 300
    assert n_trees(model) == deployed


@pytest.mark.parametrize("build", STOPPED)
@pytest.mark.filterwarnings("ignore:The argument 'eval_set' is deprecated")
@pytest.mark.slow
def test_without_them_the_fit_is_refused_or_retrainings_get_the_deployed_trees(build):
    model, params, n_trees = build()
    deployed = n_trees(model.fit(X, Y, **params))
    with pytest.raises(Refusal, match=f"stopped early, at {deployed} trees"):
        retrainings(model)
    with pytest.warns(ModelMismatchWarning, match="stopped early") as caught:
        assert set(map(n_trees, retrainings(model, fit={"accept": ["mismatch"]}))) == {deployed}
    assert sum(w.category is ModelMismatchWarning for w in caught) == 1


@pytest.mark.filterwarnings("ignore:The argument 'eval_set' is deprecated")
def test_a_validation_set_without_its_stopping_rule_is_not_enough():
    model, params, n_trees = stopped_lightgbm()
    piped = make_pipeline(model.fit(X, Y, **params))
    with pytest.warns(ModelMismatchWarning, match="callbacks"):
        drawn = retrainings(
            piped, fit={"fit_params": {"eval_set": params["eval_set"]}, "accept": ["mismatch"]}
        )
    assert {n_trees(each[-1]) for each in drawn} == {n_trees(model)}


@pytest.mark.filterwarnings("ignore:lbfgs failed to converge")
@pytest.mark.slow
def test_the_training_table_among_the_validation_sets_follows_the_resample():
    def trainer(rows, y, seed, eval_set):
        assert eval_set[0][0].equals(rows)
        assert list(eval_set[0][1]) == list(y)
        assert eval_set[1][0].equals(X_VAL)
        return LogisticRegression().fit(rows, y)

    params = {"eval_set": [(X.copy(), Y), (X_VAL, Y_VAL)]}
    model = LogisticRegression().fit(X, Y)
    assert len(retrainings(model, trainer=trainer, fit={"fit_params": params})) == 20


@pytest.mark.filterwarnings("ignore:lbfgs failed to converge")
@pytest.mark.slow
def test_arguments_with_an_entry_for_each_row_follow_their_rows():
    def trainer(rows, y, seed, ages, X_val, depth):
        assert (list(ages), depth) == (list(rows["age"]), 3)
        assert X_val.equals(X[::-1])  # as long as X, but not about its rows
        return LogisticRegression().fit(rows, y)

    params = {"ages": X["age"], "X_val": X[::-1], "depth": 3}
    rce = BetaRCE(LogisticRegression().fit(X, Y), random_state=0, trainer=trainer, **FEW)
    assert len(rce.fit(X, Y, fit_params=params).sample_models(X, Y, 2)) == 2
    with pytest.raises(ValueError, match="other rows"):
        rce.sample_models(X[::-1], Y[::-1], 2)
    rce.changes = [AddData(X_VAL, Y_VAL)]
    with pytest.raises(ValueError, match="AddData's rows have none"):
        rce.fit(X, Y, fit_params=params)


@pytest.mark.filterwarnings("ignore:The argument 'eval_set' is deprecated")
@pytest.mark.slow
def test_a_loaded_fit_asks_for_its_fit_params_again(tmp_path_factory):
    model, params, _ = stopped_lightgbm_by_parameter()
    path = tmp_path_factory.mktemp("saved") / "rce"
    BetaRCE(model.fit(X, Y, **params), random_state=0, **FEW).fit(X, Y, fit_params=params).save(
        path
    )
    with pytest.raises(ValueError, match=r"\['eval_set'\], which a saved file omits"):
        BetaRCE.load(path).sample_models(X, Y, 1)
    assert BetaRCE.load(path).sample_models(X, Y, 1, fit_params=params)[0].best_iteration_ > 0


@pytest.mark.parametrize(
    ("settings", "fit", "message"),
    [
        ({}, {"fit_params": [1]}, "must be a dict"),
        ({}, {"fit_params": {"sample_weight": WEIGHTS[1:]}}, "399 entries"),
        ({}, {"fit_params": {"sample_weight": WEIGHTS}, "sample_weight": WEIGHTS}, "Drop one"),
        ({}, {"fit_params": {"eval_sets": 1}}, "eval_sets.*Check fit_params"),
        ({"trainer": lambda X, y, seed: None}, {"fit_params": {"a": 1}}, r"seed, a=\.\.\."),
    ],
)
@pytest.mark.filterwarnings("ignore:lbfgs failed to converge")
def test_bad_fit_params(settings, fit, message):
    with pytest.raises((ValueError, TypeError, RuntimeError), match=message):
        retrainings(LogisticRegression().fit(X, Y), fit=fit, **settings)


def test_lightgbms_integer_categories_stay_categories():
    model = lgb.LGBMClassifier(n_estimators=10, n_jobs=1, verbose=-1, min_data_per_group=5)
    model.fit(X, Y, categorical_feature=["job"])
    rce = BetaRCE(model, random_state=0, **FEW).fit(X[X.columns[::-1]], Y)
    assert rce.schema_.describe().loc["job", "kind"] == "category"
    for each in banked(rce)["search"]:
        assert each.booster_.dump_model()["feature_infos"]["job"]["values"]


@pytest.mark.parametrize("where", ["constructor", "fit", "pipeline"])
@pytest.mark.slow
def test_catboost_with_categories_takes_two_lines(where, capfd):
    columns = {"cat_features": ["education", "job"]}
    model = catboost(**({} if where == "fit" else columns)).fit(TEXT, LABELS, **columns)
    model._init_params.update(verbose=1, allow_writing_files=True)  # as by default
    deployed = make_pipeline(model) if where == "pipeline" else model
    rce = BetaRCE(deployed, random_state=0, **FEW).fit(TEXT, LABELS)
    rows = rce.robustify(TEXT[:6], None, "yes", ANYWHERE).counterfactuals
    assert len(rows) > 3 and set(model.predict(rows)) == {"yes"}
    assert rce.schema_.describe().loc["job", "kind"] == "category"
    drawn = [each[-1] if where == "pipeline" else each for each in banked(rce)["search"]]
    assert all(each.get_cat_feature_indices() == [3, 4] for each in drawn)
    assert {each.get_params()["thread_count"] for each in drawn} == {1}
    assert len({each.random_seed_ for each in drawn}) == 8
    assert capfd.readouterr().out == ""


@pytest.mark.parametrize("name", ["depth", "max_depth"])
@pytest.mark.slow
def test_catboost_takes_a_parameter_that_was_not_set_or_has_a_synonym(name):
    changes = [Bootstrap(), Architecture({name: [2, 4], "l2_leaf_reg": [1, 5]})]
    drawn = retrainings(catboost().fit(X, Y), changes=changes)
    assert {each.get_all_params()["depth"] for each in drawn} == {2, 4}


def test_catboost_with_float_labels_of_three_classes():
    y = np.digitize(X["income"], [40_000, 65_000]).astype(float)
    model = catboost().fit(X, y)
    rows = BetaRCE(model, random_state=0, **FEW).fit(X, y).robustify(X[:3], target=2.0)
    assert list(model.predict(rows.counterfactuals).ravel()) == [2.0] * 3


SAMPLING = {"subsample": 0.6, "n_estimators": 8}
SEEDED = {
    "lightgbm seed": lambda: lgb.LGBMClassifier(
        seed=1, subsample_freq=1, n_jobs=1, verbose=-1, **SAMPLING
    ),
    "lightgbm bagging_seed": lambda: lgb.LGBMClassifier(
        bagging_seed=1, subsample_freq=1, verbose=-1, **SAMPLING
    ),
    "xgboost seed": lambda: xgb.XGBClassifier(seed=1, **SAMPLING),
    "catboost": catboost,
    "generator": lambda: RandomForestClassifier(5, random_state=np.random.RandomState(0)),
    "grid": lambda: GridSearchCV(
        Pipeline([("model", LogisticRegression())]),
        {"model": [RandomForestClassifier(3, random_state=0)]},
        cv=2,
    ),
}


@pytest.mark.parametrize("kind", SEEDED)
@pytest.mark.slow
def test_seed_takes_effect_under_any_name(kind):
    drawn = retrainings(SEEDED[kind]().fit(X, Y), changes=[Seed()])
    assert len({each.predict_proba(X).tobytes() for each in drawn}) == 20


@pytest.mark.parametrize("kind", ["lightgbm", "xgboost", "catboost"])
@pytest.mark.slow
def test_a_boosters_seed_of_none_is_a_fixed_one(kind):
    model = {
        "lightgbm": lambda: lgb.LGBMClassifier(subsample_freq=1, n_jobs=1, verbose=-1, **SAMPLING),
        "xgboost": lambda: xgb.XGBClassifier(**SAMPLING),
        "catboost": catboost,
    }[kind]().fit(X, Y)
    with pytest.raises(ValueError, match="does not vary"):
        retrainings(model, changes=[lambda recipe, rng: recipe])


@pytest.mark.slow
def test_flaml_gets_other_seeds_and_leaves_its_log_alone(tmp_path_factory):
    log = tmp_path_factory.mktemp("flaml") / "search.log"
    settings = {"estimator_list": ["lgbm"], "max_iter": 2, "verbose": 0, "n_jobs": 1}
    model = pytest.importorskip("flaml").AutoML(
        seed=1, eval_method="holdout", log_file_name=str(log), **settings
    )
    model.fit(X, Y)
    written = log.read_bytes()
    rce = BetaRCE(model, **TINY).fit(X, Y)
    assert len({each.get_params()["seed"] for each in banked(rce)["search"]}) == 4
    assert log.read_bytes() == written


@pytest.mark.slow
def test_without_seed_a_number_stays_and_a_generator_moves_on():
    changes = [Bootstrap()]
    assert {
        m.get_params()["seed"]
        for m in retrainings(SEEDED["xgboost seed"]().fit(X, Y), changes=changes)
    } == {1}
    forests = retrainings(SEEDED["generator"]().fit(X, Y), changes=changes)
    assert len({forest.estimators_[0].random_state for forest in forests}) == 20


@pytest.mark.slow
def test_architecture_and_the_thread_limit_beat_an_alias():
    model = lgb.LGBMClassifier(num_iterations=8, num_threads=2, verbose=-1).fit(X, Y)
    drawn = retrainings(model, changes=[Bootstrap(), Architecture({"n_estimators": [7, 9]})])
    assert {each.booster_.num_trees() for each in drawn} == {7, 9}
    assert {each.booster_.params["num_threads"] for each in drawn} == {1}
    model = xgb.XGBClassifier(n_estimators=5, eta=0.3, nthread=2).fit(X, Y)
    drawn = retrainings(model, changes=[Bootstrap(), Architecture({"learning_rate": [0.25, 0.35]})])
    assert {(m.get_params()["eta"], m.get_params()["nthread"]) for m in drawn} == {
        (0.25, 1),
        (0.35, 1),
    }


@pytest.mark.filterwarnings("ignore:Since Pipeline does not appear")
@pytest.mark.slow
def test_a_calibrated_pipeline_is_weighted_as_by_its_own_fit():
    model = CalibratedClassifierCV(make_pipeline(StandardScaler(), LogisticRegression()), cv=2)
    model.fit(X, Y, sample_weight=WEIGHTS)
    drawn = retrainings(model, fit={"sample_weight": WEIGHTS})
    means = [each.predict_proba(X)[:, 1].mean() for each in (model, *drawn)]
    assert means[0] == pytest.approx(np.mean(means[1:]), abs=0.015)


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.slow
def test_weights_are_routed_when_scikit_learn_routes(n_jobs):
    with sklearn.config_context(enable_metadata_routing=True):
        model = make_pipeline(
            StandardScaler().set_fit_request(sample_weight=False),
            LogisticRegression().set_fit_request(sample_weight=True),
        ).fit(X, Y, sample_weight=WEIGHTS)
        drawn = retrainings(model, fit={"sample_weight": WEIGHTS}, n_jobs=n_jobs)
    intercepts = [each[-1].intercept_[0] for each in drawn]
    assert np.mean(intercepts) == pytest.approx(model[-1].intercept_[0], abs=0.15)


@pytest.mark.parametrize("backend", ["loky", "multiprocessing"])
@pytest.mark.slow
def test_workers_get_scikit_learns_configuration(backend, monkeypatch):
    from sklearn.compose import make_column_transformer

    monkeypatch.setattr("betarce_plugins.postprocessor.solving._ROWS_PER_CHUNK", 2)
    with sklearn.config_context(transform_output="pandas"), joblib.parallel_config(backend=backend):
        by_name = make_column_transformer(("passthrough", ["income", "bmi"]))
        model = make_pipeline(StandardScaler(), by_name, LogisticRegression()).fit(X, Y)
        changes = [lambda recipe, rng: Bootstrap()(recipe, rng)]
        rce = BetaRCE(model, changes=changes, n_jobs=2, random_state=0, **FEW).fit(X, Y)
        assert rce.robustify(X[:4], target=1).report["certified"].all()


@pytest.mark.parametrize("wrapper", ["FixedThresholdClassifier", "CalibratedClassifierCV"])
def test_a_frozen_pipeline_is_refused_with_what_to_do(wrapper):
    from sklearn.frozen import FrozenEstimator
    from sklearn.model_selection import FixedThresholdClassifier

    frozen = FrozenEstimator(pipeline(LogisticRegression(), X).fit(X, Y))
    kind = CalibratedClassifierCV if wrapper.startswith("Cal") else FixedThresholdClassifier
    with pytest.raises(ValueError, match=r"threshold=0\.8.*trainer=fn"):
        retrainings(kind(frozen).fit(X, Y))


class OnlyProbabilities:
    def __init__(self, X, y, seed):
        self.predict_proba = (
            make_pipeline(StandardScaler(), LogisticRegression()).fit(X, y).predict_proba
        )


def plain_function(X, y, seed):
    inner = make_pipeline(StandardScaler(), LogisticRegression()).fit(X, y)
    return lambda rows: inner.predict_proba(rows)[:, 1]


def statsmodels_logit(X, y, seed):
    sm = pytest.importorskip("statsmodels.api")
    return sm.Logit(y, sm.add_constant(X[sorted(X)])).fit(disp=0)


def statsmodels_formula(X, y, seed):
    smf = pytest.importorskip("statsmodels.formula.api")
    return smf.logit("y ~ income + bmi + age + C(job)", X.assign(y=y)).fit(disp=0)


def lightgbm_booster(X, y, seed):
    params = {"objective": "binary", "seed": seed, "verbose": -1, "num_threads": 1}
    return lgb.train(params, lgb.Dataset(X, y), 20)


def xgboost_booster(X, y, seed):
    params = {"objective": "binary:logistic", "seed": seed, "max_depth": 3, "nthread": 1}
    return xgb.train(params, xgb.DMatrix(X, y), 10)


def own_probability(model, rows):
    if isinstance(model, xgb.Booster):
        return model.predict(xgb.DMatrix(rows))
    if isinstance(model, OnlyProbabilities):
        return model.predict_proba(rows)[:, 1]
    if hasattr(model, "params") and "const" in model.params:
        return model.predict(rows.assign(const=1)[model.params.index])
    return model(rows) if callable(model) else model.predict(rows)


@pytest.mark.parametrize(
    "trainer",
    [
        OnlyProbabilities,
        plain_function,
        statsmodels_logit,
        statsmodels_formula,
        lightgbm_booster,
        xgboost_booster,
    ],
)
@pytest.mark.slow
def test_models_that_need_only_a_trainer(trainer):
    model = trainer(X, Y, 0)
    rce = BetaRCE(model, trainer=trainer, random_state=0, **FEW, **NARROW)
    rce.fit(X, Y, categorical=["job"])
    for threshold in (None, 0.7):
        result = rce.robustify(X[:4], None, 1, Constraints(changeable="all"), threshold=threshold)
        rows, cut = result.counterfactuals, threshold or 0.5
        assert (own_probability(model, rows) >= cut).sum() == 4
        votes = sum(own_probability(m, rows) >= cut for m in banked(rce)["certification"])
        assert list(result.report["agreeing"]) == list(votes)
        assert list(empirical_robustness(rows, [model], 1, threshold=threshold)) == [1] * 4
    with pytest.raises(TypeError, match="Pass trainer="):
        BetaRCE(model).fit(X, Y)


def test_a_booster_gets_its_columns_in_its_own_order():
    model, reversed_ = lightgbm_booster(X, Y, 0), X[X.columns[::-1]]
    rce = BetaRCE(model, trainer=lightgbm_booster, random_state=0, **FEW).fit(reversed_, Y)
    assert list(rce.screen(reversed_)["prediction"]) == list(model.predict(X) > 0.5)


def test_a_function_that_returns_bare_numbers_must_say_what_they_are():
    def trainer(X, y, seed):
        return make_pipeline(StandardScaler(), LogisticRegression()).fit(X, y).decision_function

    with pytest.raises(ValueError, match='output="logit"'):
        retrainings(trainer(X, Y, 0), trainer=trainer)
    rce = BetaRCE(trainer(X, Y, 0), random_state=0, trainer=trainer, output="logit", **FEW).fit(
        X, Y
    )
    assert list(rce.screen(X)["prediction"]) == list(trainer(X, Y, 0)(X) > 0)


def test_pandas_arguments_of_the_user_stay_as_they_were():
    model, params, _ = stopped_xgboost()
    before = joblib.hash((model.fit(X, Y, **params).get_params(), params))
    retrainings(model, fit={"fit_params": params})
    assert joblib.hash((model.get_params(), params)) == before
    assert isinstance(params["eval_set"][0][0], pd.DataFrame)


@pytest.mark.slow
def test_catboost_keeps_the_settings_that_it_chose_for_its_full_length():
    params = {"eval_set": (TEXT_VAL, Y_VAL), "early_stopping_rounds": 2}
    model = catboost(iterations=300, cat_features=["education"]).fit(TEXT, Y, **params)
    with pytest.warns(ModelMismatchWarning, match="stopped early"):
        rce = BetaRCE(model, **TINY).fit(TEXT, Y, accept=["mismatch"])
    ours, theirs = banked(rce)["search"][0].get_all_params(), model.get_all_params()
    differing = {name for name in ours if ours[name] != theirs[name]}
    assert differing == {"iterations", "random_seed", "use_best_model"}


@pytest.mark.parametrize("output", ["pandas", "default"])
@pytest.mark.slow
def test_categorical_columns_are_followed_by_name_behind_an_encoder(output):
    shops = np.random.default_rng(0).choice(list("abcdefghijkl"), 400, p=np.arange(1, 13) / 78)
    rows = X.assign(shop=shops)
    encoder = OneHotEncoder(min_frequency=15, sparse_output=False)
    columns = make_column_transformer((encoder, ["shop"]), remainder="passthrough")
    booster = lgb.LGBMClassifier(n_estimators=5, n_jobs=1, verbose=-1)
    model = make_pipeline(columns.set_output(transform=output), booster)
    last = len(columns.fit(rows).get_feature_names_out()) - 1
    model.fit(rows, Y, lgbmclassifier__categorical_feature=[last])
    drawn = retrainings(model, rows)
    assert len({each[-1].n_features_in_ for each in drawn}) > 1
    for each in drawn:
        assert each[-1].booster_.params["categorical_column"] == [each[-1].n_features_in_ - 1]

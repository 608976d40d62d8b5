"""The compiled scorer gives each library's own raw scores, on thresholds and missing values too."""

import os
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble
from sklearn.base import clone, is_regressor
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from support import ROOT

from betarce_plugins.features import Schema
from betarce_plugins.models.deployed import trial_points
from betarce_plugins.models.inputs import InputFormat
from betarce_plugins.models.predictor import Predictor
from betarce_plugins.scoring import Scorer
from betarce_plugins.targets import Question

pytest.importorskip("numba")
lgb, xgb, cat = map(pytest.importorskip, ["lightgbm", "xgboost", "catboost"])
pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")

N, NUMBERS = 600, ["even", "fine", "narrow", "gappy"]
RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "even": 2 * RNG.integers(-5, 15, N),  # so that the odd numbers lie on the splits
        "fine": RNG.normal(size=N),
        "narrow": RNG.uniform(0, 9, N).round(1).astype("float32"),
        "gappy": np.where(RNG.random(N) < 0.2, np.nan, RNG.integers(0, 6, N)),
        "kind": pd.Categorical(RNG.choice(list("abcdefghijkl"), N)),
    }
)
MERIT = (
    np.sin(X["even"] / 3)
    + X["fine"]
    + (X["even"] == 0)
    + X["narrow"] / 5
    - X["gappy"].fillna(9) / 4
) + 2 * X["kind"].isin(list("adfk"))
LABELS = {"binary": (MERIT > 0.5) * 1, "three": np.digitize(MERIT, [0, 1.5]), "values": MERIT}
QUIET = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
ESTIMATORS = {
    "lightgbm": (
        lgb.LGBMClassifier,
        lgb.LGBMRegressor,
        {"n_estimators": 12, "n_jobs": 1, "verbose": -1},
    ),
    "xgboost": (
        xgb.XGBClassifier,
        xgb.XGBRegressor,
        {"n_estimators": 8, "enable_categorical": True},
    ),
    "catboost": (cat.CatBoostClassifier, cat.CatBoostRegressor, {"iterations": 12, **QUIET}),
    "forest": (
        ensemble.RandomForestClassifier,
        ensemble.RandomForestRegressor,
        {"n_estimators": 5},
    ),
    "extra": (ensemble.ExtraTreesClassifier, ensemble.ExtraTreesRegressor, {"n_estimators": 5}),
    "boosting": (
        ensemble.GradientBoostingClassifier,
        ensemble.GradientBoostingRegressor,
        {"n_estimators": 8},
    ),
    "histogram": (
        ensemble.HistGradientBoostingClassifier,
        ensemble.HistGradientBoostingRegressor,
        {"max_iter": 8},
    ),
}


def estimator(kind, task, **settings):
    classifier, regressor, usual = ESTIMATORS[kind]
    return (regressor if task == "values" else classifier)(random_state=0, **usual, **settings)


def encoded(final, numbers, sparse=0):
    steps = (numbers, NUMBERS), (OneHotEncoder(), ["kind"])
    return make_pipeline(make_column_transformer(*steps, sparse_threshold=sparse), final)


def hard_points(schema, table):
    """Training values, the middles between them, their neighbours in float32, and holes."""
    rng, points = np.random.default_rng(1), schema.encode(table).points
    drawn = np.column_stack([rng.choice(column, 1500) for column in points.T])
    for j in np.flatnonzero(~schema.categorical):
        values = np.unique(points[np.isfinite(points[:, j]), j])
        middles = (values[1:] + values[:-1]) / 2
        beside = [np.nextafter(middles.astype("float32"), np.float32(way)) for way in (-99, 99)]
        edges = np.concatenate([middles, *beside]) if j == 1 else middles
        drawn[::2, j] = rng.choice(edges, 750) + (1e-12 * rng.choice([-1, 1], 750) if j == 1 else 0)
    drawn[:, 1] = np.where(rng.random(1500) < 0.1, np.nan, drawn[:, 1])
    return np.where(np.arange(drawn.shape[1]) == 1, drawn, schema.precision.snap(drawn))


def raw_scores(model, rows):
    final = model[-1] if hasattr(model, "steps") else model
    rows = model[:-1].transform(rows) if hasattr(model, "steps") else rows
    library = type(final).__module__.partition(".")[0]
    option = {
        "lightgbm": {"raw_score": True},
        "xgboost": {"output_margin": True},
        "catboost": {"prediction_type": "RawFormulaVal"},
    }
    if library in option or is_regressor(final):
        return final.predict(rows, **option.get(library, {})).reshape(rows.shape[0], -1)
    if hasattr(final, "decision_function"):
        return final.decision_function(rows).reshape(rows.shape[0], -1)
    return np.log(final.predict_proba(rows) + 1e-2)


def scorer_of(models, table):
    schema = Schema.learn(table)
    points = trial_points(schema, schema.encode(table).points, np.random.default_rng(0))
    classes = [list(getattr(model, "classes_", ())) for model in models]
    read = [Predictor(m, own, "label" if own else "value") for m, own in zip(models, classes)]
    return Scorer(read, Question.DECISION, InputFormat(models[0], schema), points), schema


def assert_exact(models, table=X):
    scorer, schema = scorer_of(models, table)
    assert [(trial.name, trial.reason) for trial in scorer.fast_scorers] == [
        ("compiled trees", "")
    ] * len(models)
    points = hard_points(schema, table)
    scorer = pickle.loads(pickle.dumps(scorer))  # as for a worker
    scorer._inputs.from_points = None  # so that nothing falls back on the models
    found = scorer.scores(points, slice(len(models) > 1, None)).values
    for model, ours in zip(models[len(models) > 1 :], found):
        theirs = raw_scores(model, schema.decode(points))
        if ours.shape[1] > 1:  # only the differences between classes matter
            ours = (ours - ours[:, :1])[:, 1:]
            theirs = theirs if theirs.shape[1] == 1 else (theirs - theirs[:, :1])[:, 1:]
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-5)


@pytest.mark.parametrize("task", LABELS)
@pytest.mark.parametrize("kind", ESTIMATORS)
@pytest.mark.slow
def test_behind_scalers_and_encoders(kind, task):
    numbers = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    recipe, y = encoded(estimator(kind, task), numbers), np.asarray(LABELS[task])
    assert_exact([clone(recipe).fit(X[i:], y[i:]) for i in (0, 50, 100)])


@pytest.mark.parametrize("task", ["binary", "three"])
@pytest.mark.parametrize("kind", ["lightgbm", "xgboost", "catboost", "histogram", "forest"])
def test_native_categories_and_missing_values(kind, task):
    table = X[NUMBERS] if kind == "forest" else X
    table = table.astype({"kind": str}) if kind == "catboost" else table
    settings = {"cat_features": ["kind"], "max_ctr_complexity": 1} if kind == "catboost" else {}
    y = np.asarray(LABELS[task])
    models = [estimator(kind, task, **settings).fit(table[i:], y[i:]) for i in (0, 50, 100)]
    assert_exact(models, table)


@pytest.mark.parametrize(
    "build",
    [
        lambda: encoded(estimator("xgboost", "binary"), "passthrough", sparse=1),
        lambda: encoded(estimator("lightgbm", "binary", zero_as_missing=True), "passthrough"),
        lambda: encoded(estimator("lightgbm", "binary"), FunctionTransformer(np.negative)),
        lambda: encoded(DecisionTreeClassifier(random_state=0), StandardScaler()),
        lambda: estimator("lightgbm", "binary", min_child_samples=N),  # a single leaf
    ],
)
def test_zeros_as_missing_falling_scales_and_odd_trees(build):
    assert_exact([build().fit(X, LABELS["binary"])])


@pytest.mark.filterwarnings("ignore:The argument 'eval_set' is deprecated")
def test_boosters_that_stopped_early_use_only_their_best_trees():
    y, noise = LABELS["binary"], {"eval_set": [(X[400:], LABELS["binary"][400:][::-1])]}
    stopping = {"callbacks": [lgb.early_stopping(2, verbose=False)]}
    assert_exact([estimator("lightgbm", "binary").fit(X, y, **noise, **stopping)])
    assert_exact(
        [estimator("xgboost", "binary", early_stopping_rounds=2).fit(X, y, **noise, verbose=False)]
    )


def test_what_cannot_be_compiled_takes_a_slower_path_and_says_why(monkeypatch):
    table, y = X[NUMBERS[:3]].astype(float), LABELS["binary"]
    mixed = make_pipeline(PCA(), estimator("lightgbm", "binary")).fit(table, y)
    (trial,) = scorer_of([mixed], table)[0].fast_scorers
    assert trial.name == "LightGBM's booster" and "mixes several features" in trial.reason
    monkeypatch.setitem(sys.modules, "numba", None)
    (trial,) = scorer_of([estimator("forest", "binary").fit(table, y)], table)[0].fast_scorers
    assert trial.name == "the forest's own trees" and "'fast' extra" in trial.reason


@pytest.mark.parametrize("task", LABELS)
@pytest.mark.parametrize("kind", ["lightgbm", "forest"])
def test_a_points_score_is_the_same_to_the_last_bit_beside_any_others(kind, task):
    table = X[["even", "fine", "narrow"]]
    scorer, schema = scorer_of([estimator(kind, task).fit(table, LABELS[task])], table)
    points = schema.encode(table).points[:150]
    alone = [scorer.scores(point[None]).values for point in points]
    assert scorer.fast_scorers[0].name == "compiled trees"
    assert np.array_equal(np.concatenate(alone, axis=1), scorer.scores(points).values)


@pytest.mark.slow
def test_trees_are_compiled_where_no_cache_can_be_written(tmp_path):
    package = tmp_path / "betarce_plugins"
    shutil.copytree(ROOT / package.name, package, ignore=shutil.ignore_patterns("__pycache__"))
    blocked = package / "scoring" / "trees" / "__pycache__"
    blocked.touch()  # a file in a folder's place stops root too
    folders = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    code = """
from sklearn.ensemble import RandomForestClassifier
from betarce_plugins import BetaRCE, datasets
X, y = datasets.synthetic_loans(200)
model = RandomForestClassifier(5, random_state=0).fit(X, y)
rce = BetaRCE(model, delta=0.5, n_models=4, n_search_models=4, random_state=0)
print(*rce.fit(X, y, accept=["mismatch"]).fast_paths()["path"])
"""
    environment = {**os.environ, **folders, "PYTHONPATH": str(tmp_path)}
    told = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=environment)
    assert b"compiled trees" in told

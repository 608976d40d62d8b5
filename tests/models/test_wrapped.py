"""Wrappers, and steps that treat each column on its own, get fast paths through their parts."""

import zipfile

import numpy as np
import pytest
from sklearn import ensemble, model_selection, preprocessing
from sklearn.base import BaseEstimator
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from support import TINY, loans, pipeline

from betarce_plugins import BetaRCE
from betarce_plugins.features import Landings, Schema
from betarce_plugins.models.bank import Role
from betarce_plugins.models.deployed import trial_points
from betarce_plugins.models.direct_votes import Shortcut
from betarce_plugins.models.inputs import InputFormat
from betarce_plugins.models.predictor import Predictor, stated_classes
from betarce_plugins.models.rows import Rows
from betarce_plugins.postprocessor.estimator import fit_of
from betarce_plugins.scoring import Scorer, scorer
from betarce_plugins.targets import Question

lightgbm, optbinning = map(pytest.importorskip, ["lightgbm", "optbinning"])
pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")
X, LABELS = loans(400)
Y = (LABELS == "yes").astype(int)
SCHEMA = Schema.learn(X, ["job"])
TRIAL_POINTS, UNSEEN = (
    trial_points(SCHEMA, SCHEMA.encode(X).points, np.random.default_rng(seed)) for seed in (0, 1)
)


def booster():
    return lightgbm.LGBMClassifier(n_estimators=12, n_jobs=1, verbose=-1)


def encoded(estimator, numbers=None):
    return pipeline(estimator, X, numbers)


def members():
    forest = ensemble.RandomForestClassifier(8, min_samples_leaf=5, random_state=0)
    return [("linear", LogisticRegression()), ("booster", booster()), ("forest", forest)]


WRAPPERS = {
    "sigmoid": lambda: CalibratedClassifierCV(encoded(booster()), cv=3),
    "isotonic": lambda: encoded(CalibratedClassifierCV(booster(), method="isotonic", cv=2)),
    "one fold": lambda: encoded(CalibratedClassifierCV(LinearSVC(), ensemble=False)),
    "voting": lambda: encoded(
        ensemble.VotingClassifier(members(), voting="soft", weights=[1, 2, 3])
    ),
    "stacking": lambda: encoded(ensemble.StackingClassifier(members(), cv=2)),
    "search": lambda: model_selection.GridSearchCV(
        encoded(CalibratedClassifierCV(booster(), cv=2)), {}, cv=2
    ),
}
OTHERS = {
    "fixed threshold": lambda: model_selection.FixedThresholdClassifier(
        WRAPPERS["sigmoid"](), threshold=0.3
    ),
    "tuned threshold": lambda: model_selection.TunedThresholdClassifierCV(encoded(booster()), cv=2),
    "bagged trees": lambda: encoded(ensemble.BaggingClassifier(max_features=0.7, random_state=0)),
    "bagged linear": lambda: encoded(
        ensemble.BaggingClassifier(LogisticRegression(), 3, max_features=0.7, random_state=0)
    ),
    "quantiles": lambda: encoded(booster(), preprocessing.QuantileTransformer(n_quantiles=50)),
    "power": lambda: encoded(
        MLPClassifier((8,), max_iter=50, random_state=0), preprocessing.PowerTransformer()
    ),
    "splines": lambda: encoded(LogisticRegression(), preprocessing.SplineTransformer()),
    "bins": lambda: encoded(
        booster(),
        make_pipeline(SimpleImputer(), preprocessing.KBinsDiscretizer(strategy="uniform")),
    ),
    "target encoder": lambda: make_pipeline(
        make_column_transformer(
            (preprocessing.TargetEncoder(), ["education"]), ("passthrough", ["income", "bmi"])
        ),
        booster(),
    ),
    "weights of evidence": lambda: make_pipeline(binning(), booster()),
    "scorecard": lambda: optbinning.Scorecard(binning(), LogisticRegression()),
}


def binning():
    return optbinning.BinningProcess(list(X), categorical_variables=["job", "owner"])


def scorer_of(model, question=Question.DECISION):
    classes = stated_classes(model) or ([0, 1] if hasattr(model, "predict_proba") else [])
    predictor = Predictor(model, classes, "label" if classes else "value")
    return Scorer([predictor] * 3, question, InputFormat(model, SCHEMA), TRIAL_POINTS)


def assert_fast_and_right(model, question=Question.DECISION):
    found = scorer_of(model, question)
    trial, reader = found.fast_scorers[0], found.readers[0]
    assert trial.path is not None and not trial.reason and "own methods" not in trial.name
    # At landing points, since each model then gets rows of its own.
    offsets = np.array([[700, -0.4, 1, 0, 0, 0], [-300, 0.2, 0, 0, 0, 0]])
    landings = Landings(SCHEMA, offsets, zero_is_exact=True)
    scores = found.scores(UNSEEN, slice(1, 3), landings=landings).values
    for ours, points in zip(scores, landings.of([0, 1], UNSEEN)):
        assert reader.nearly_match(ours, reader.aligned(reader(SCHEMA.decode(points))))


def assert_votes_are_its_own(model):
    shortcut, rows = Shortcut(model, Rows(SCHEMA.decode(TRIAL_POINTS))), SCHEMA.decode(UNSEEN)
    assert np.array_equal(shortcut.predict(Rows(rows)), model.predict(rows))
    assert np.array_equal(shortcut.predict_proba(Rows(rows)), model.predict_proba(rows))
    return shortcut


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("kind", WRAPPERS)
def test_a_wrapper_takes_its_parts_fast_paths(kind, n_classes):
    model = WRAPPERS[kind]().fit(X, Y * (1 + (X["age"] > 45) * (n_classes - 2)))
    assert_fast_and_right(model)
    assert assert_votes_are_its_own(model).passed_all


@pytest.mark.parametrize("kind", OTHERS)
def test_thresholds_bags_and_steps_on_single_columns_are_fast(kind):
    model = OTHERS[kind]().fit(X, Y)
    assert_fast_and_right(model, Question.PROBABILITY)
    assert_fast_and_right(model)
    if kind not in ("scorecard", "weights of evidence"):  # which vote by their own methods
        assert_votes_are_its_own(model)


@pytest.mark.parametrize("n_interactions", [0, 3])
def test_an_explainable_boosting_machine_is_read_from_its_tables(n_interactions):
    kind = pytest.importorskip("interpret.glassbox").ExplainableBoostingClassifier
    model = kind(interactions=n_interactions, outer_bags=1, max_rounds=60, n_jobs=1).fit(X, Y)
    assert scorer_of(model).fast_scorers[0].name == "its own tables"
    assert_fast_and_right(model)


@pytest.mark.parametrize("options", [{}, {"drop": "first"}, {"sparse_output": False}])
def test_votes_through_nested_steps_are_the_models_own(options):
    numbers = make_pipeline(SimpleImputer(), preprocessing.StandardScaler())
    levels = make_pipeline(preprocessing.OneHotEncoder(handle_unknown="ignore", **options))
    squares = preprocessing.FunctionTransformer(lambda rows: rows**2)
    steps = (numbers, ["income", "bmi"]), (levels, ["education", "job"]), (squares, ["age"])
    model = make_pipeline(make_column_transformer(*steps, sparse_threshold=1), booster()).fit(X, Y)
    shortcut = assert_votes_are_its_own(model)
    assert shortcut.passed_all and shortcut.name == "shared preprocessing"
    odd = X[:30].assign(bmi=X["bmi"].mask(X["age"] > 50))
    odd = odd if "drop" in options else odd.replace("Master", "PhD")  # which it would warn of
    assert np.array_equal(shortcut.predict_proba(Rows(odd)), model.predict_proba(odd))


CHANGES = {
    "step refitted": lambda model: model.estimator_[0].fit(X.assign(income=2 * X["income"])),
    "step reweighted": lambda model: model.estimator_[0].set_params(
        transformer_weights={"rest": 9}
    ),
    "threshold": lambda model: model.set_params(threshold=0.8),
    "refitted": lambda model: model.fit(X, 1 - Y),
}


def with_threshold(rows=slice(None)):
    model = model_selection.FixedThresholdClassifier(encoded(LogisticRegression()))
    return model.fit(X[rows], Y[rows])


def turn_weights_round(model):
    model.estimator_[-1].coef_[:] *= -1


@pytest.mark.parametrize("change", [*CHANGES.values(), turn_weights_round])
def test_the_deployed_models_shortcut_hides_no_change_of_a_part(change):
    model = with_threshold()
    rce = BetaRCE(model, target=1, **TINY).fit(X, Y)
    rce.verify(X[:2])
    change(model)
    for call in (rce.verify, rce.screen):
        with pytest.raises(ValueError, match="no longer predicts as it did"):
            call(X[:2])


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_voter_of_the_users_that_is_changed_in_place_is_refused(change):
    deployed, *models = [with_threshold(slice(i, None)) for i in range(0, 90, 10)]
    rce = BetaRCE(deployed, target=1, models=models, delta=0.5, random_state=0).fit(X)
    result = rce.robustify(X[:2])
    change(fit_of(rce).bank.models(Role.CERTIFICATION)[-1])
    for call in (lambda: rce.verify(X[:2]), result.evidence):
        with pytest.raises(ValueError, match="One of models= no longer predicts as it did"):
            call()


def test_isotonic_calibration_keeps_the_rounding_of_narrow_floats():
    inner = pytest.importorskip("xgboost").XGBClassifier(n_estimators=9, n_jobs=1)
    model = encoded(CalibratedClassifierCV(inner, method="isotonic", cv=2)).fit(X, Y)
    rows = SCHEMA.decode(UNSEEN)
    untried = Shortcut(model, Rows(rows), has_passed=True)
    assert np.array_equal(untried.predict_proba(Rows(rows)), model.predict_proba(rows))


class OnlyShares(BaseEstimator):
    def fit(self, rows, labels):
        self.inner_ = LogisticRegression().fit(rows, labels)
        self.classes_ = self.inner_.classes_
        return self

    def predict_proba(self, rows):
        return self.inner_.predict_proba(rows)


def test_a_pipeline_without_predict_votes_by_its_probabilities():
    rce = BetaRCE(encoded(OnlyShares()).fit(X, Y), target=1, **TINY).fit(X, Y)
    votes = sum(
        m.predict_proba(X[:20])[:, 1] > 0.5 for m in fit_of(rce).bank.models(Role.CERTIFICATION)
    )
    assert list(rce.verify(X[:20])["agreeing"]) == list(votes)
    assert "its own methods" in rce.fast_paths()["reason"].iloc[-1]


def test_a_regressors_parts_are_fast_too():
    trees = ensemble.GradientBoostingRegressor(n_estimators=8)
    model = encoded(ensemble.VotingRegressor([("trees", trees), ("ridge", Ridge())]))
    assert_fast_and_right(model.fit(X, Y + X["bmi"]))


def test_a_slow_part_is_named_and_the_others_stay_fast():
    near = ("near", encoded(KNeighborsClassifier(), mixing()))
    model = ensemble.VotingClassifier(
        [near, ("linear", encoded(LogisticRegression()))], voting="soft"
    )
    trial = scorer_of(model.fit(X, Y)).fast_scorers[0]
    assert trial.name == "its parts by its own methods and matrix products"
    assert "Constraints(derived=" in trial.reason


def mixing():
    return make_pipeline(preprocessing.StandardScaler(), preprocessing.PolynomialFeatures())


def test_curves_follow_missing_values_and_values_beyond_the_training_rows():
    rows = X.assign(bmi=X["bmi"].mask(X["age"] > 60))
    numbers = make_pipeline(
        SimpleImputer(add_indicator=True), preprocessing.FunctionTransformer(np.log1p)
    )
    model = encoded(LogisticRegression(), numbers).fit(rows, Y)
    asked = rows[:40].assign(income=np.linspace(1000, 400_000, 40).astype(int))
    found = scorer_of(model)
    assert found.fast_scorers[0].name == "a curve for each feature"
    found._inputs.from_points = None  # so that nothing falls back on the model
    scores = found.scores(SCHEMA.encode(asked).points, slice(1)).values[0, :, 1]
    assert asked["bmi"].isna().any() and scores == pytest.approx(
        model.decision_function(asked), abs=0.01
    )


@pytest.mark.slow
def test_a_loaded_fit_repeats_no_trial_unless_other_code_wrote_it(tmp_path, monkeypatch):
    model = WRAPPERS["sigmoid"]().fit(X, Y)
    rce, people = BetaRCE(model, target=1, **TINY).fit(X, Y), X[Y == 0][:3]
    expected = rce.robustify(people, people).table()
    rce.save(tmp_path / "fit")
    with zipfile.ZipFile(tmp_path / "fit") as ours, zipfile.ZipFile(
        tmp_path / "other", "w"
    ) as other:
        for name in ours.namelist():
            other.writestr(name.replace("head_start/", "head_start/other"), ours.read(name))
    assert BetaRCE.load(tmp_path / "other").robustify(people, people).table().equals(expected)
    monkeypatch.delattr(scorer, "fastest_scorer")
    loaded = BetaRCE.load(tmp_path / "fit")
    assert loaded.fast_paths().equals(rce.fast_paths()) and loaded.fast_paths()["fast"].all()
    assert loaded.robustify(people, people).table().equals(expected)


def test_a_change_that_the_shortcut_does_not_read_is_refused():
    model = encoded(LogisticRegression()).fit(X, Y)
    rce = BetaRCE(model, **TINY).fit(X, Y)
    model[0].transformer_weights = {name: -1 for name, _, _ in model[0].transformers_}
    with pytest.raises(ValueError, match="no longer predicts"):
        rce.robustify(X[:1], X[:1], 1)

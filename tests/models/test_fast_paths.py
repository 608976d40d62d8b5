import numpy as np
import pytest
from sklearn.base import clone
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from support import loans, pipeline

from betarce_plugins.certification import Holdout, Voters
from betarce_plugins.features import Schema
from betarce_plugins.models.bank import ModelBank, Role
from betarce_plugins.models.deployed import DeployedModel, trial_points
from betarce_plugins.models.inputs import InputFormat
from betarce_plugins.models.predictor import Predictor
from betarce_plugins.scoring import Scorer
from betarce_plugins.targets import Question

X, LABELS = loans()
SCHEMA = Schema.learn(X, ["job"])
TRIAL_POINTS, UNSEEN = (
    trial_points(SCHEMA, SCHEMA.encode(X).points, np.random.default_rng(seed)) for seed in (0, 1)
)
ESTIMATORS = {
    "linear": LogisticRegression,
    "mlp": lambda: MLPClassifier((8, 8), max_iter=20, random_state=0),
    "forest": lambda: RandomForestClassifier(30, random_state=0),
    "boosting": lambda: GradientBoostingClassifier(n_estimators=10),
    "lightgbm": lambda: pytest.importorskip("lightgbm").LGBMClassifier(
        n_estimators=9, n_jobs=1, verbose=-1
    ),
    "xgboost": lambda: pytest.importorskip("xgboost").XGBClassifier(n_estimators=9),
}


def scorer_of(model):
    predictor = Predictor(model, list(model.classes_), "label")
    return Scorer([predictor], Question.DECISION, InputFormat(model, SCHEMA), TRIAL_POINTS)


def voters_of(models):
    predictor = Predictor(models[0], list(models[0].classes_), "label")
    deployed = DeployedModel(predictor, InputFormat(models[0], SCHEMA), None, TRIAL_POINTS, None)
    return Voters(ModelBank(deployed, 0).with_models(Role.CERTIFICATION, models), Holdout())


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("kind", ESTIMATORS)
@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
def test_fast_paths_agree_with_predict_on_unseen_points(kind, n_classes):
    y = (LABELS == "yes") * (1 + (X.age > 45) * (n_classes - 2))
    model = pipeline(ESTIMATORS[kind](), X).fit(X, y)
    expected = model.predict(SCHEMA.decode(UNSEEN))
    ranked = np.sort(model.predict_proba(SCHEMA.decode(UNSEEN)), axis=1)
    # Without the compiler, a scaled value that lies on a split may fall to either side.
    clear = ranked[:, -1] - ranked[:, -2] > (1e-6 if kind in ("linear", "mlp") else 0.1)
    scorer = scorer_of(model)
    assert scorer.fast_scorers[0].path is not None
    assert (scorer.scores(UNSEEN).values[0].argmax(axis=1) == expected)[clear].all()
    assert (voters_of([model]).answers(Question.DECISION, UNSEEN)[0] == expected).all()


class Contrary(LogisticRegression):
    __module__ = "sklearn.lookalike"

    def decision_function(self, X):
        return super().decision_function(X) * np.sign(X[:, -1])


@pytest.mark.parametrize(
    "model",
    [
        pipeline(Contrary(), X),
        pipeline(LogisticRegression(), X, make_pipeline(StandardScaler(), PolynomialFeatures())),
    ],
)
def test_a_path_that_differs_from_the_model_is_dropped(model):
    scorer = scorer_of(model.fit(X, LABELS))
    trial = scorer.fast_scorers[0]
    assert trial.reason and trial.name in ("", "a curve for each column, then its own methods")
    decided = model.classes_[scorer.scores(UNSEEN).values[0].argmax(axis=1)]
    assert (decided == model.predict(SCHEMA.decode(UNSEEN))).all()


@pytest.mark.parametrize(
    "settings", [{}, {"sparse_threshold": 1}, {"transformer_weights": {"rest": 9}}]
)
def test_shared_steps_never_change_a_vote(settings):
    template = pipeline(RandomForestClassifier(4, random_state=0), X)
    template[0].set_params(**settings)
    models = [clone(template).fit(X[i::3], LABELS[i::3]) for i in range(3)]
    voters = voters_of(models)
    names = {trial.name for trial in voters.shortcuts}
    assert (names == {"shared preprocessing"}) == ("transformer_weights" not in settings)
    assert (
        voters.answers(Question.DECISION, UNSEEN)
        == [m.predict(SCHEMA.decode(UNSEEN)) == "yes" for m in models]
    ).all()

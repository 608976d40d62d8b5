import numpy as np
import pytest
from sklearn.base import clone
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import QuantileTransformer
from support import loans, pipeline

from betarce_plugins.features import Schema
from betarce_plugins.models.classifier import Classifier
from betarce_plugins.models.ensemble import Jury, Scorer, probe_points
from betarce_plugins.models.feed import Feed

X, LABELS = loans()
SCHEMA = Schema.learn(X, ["job"])
PROBES, UNSEEN = (
    probe_points(SCHEMA, SCHEMA.encode(X).points, np.random.default_rng(seed)) for seed in (0, 1)
)
ESTIMATORS = {
    "linear": LogisticRegression,
    "mlp": lambda: MLPClassifier((8, 8), max_iter=20, random_state=0),
    "forest": lambda: RandomForestClassifier(30, random_state=0),
    "boosting": lambda: GradientBoostingClassifier(n_estimators=10),
    "lightgbm": lambda: pytest.importorskip("lightgbm").LGBMClassifier(n_estimators=9, verbose=-1),
    "xgboost": lambda: pytest.importorskip("xgboost").XGBClassifier(n_estimators=9),
}


def views(model):
    return [Classifier(model, model.classes_)], Feed(model, SCHEMA)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("kind", ESTIMATORS)
def test_fast_paths_agree_with_predict_on_unseen_points(kind, n_classes):
    y = (LABELS == "yes") * (1 + (X.age > 45) * (n_classes - 2))
    model = pipeline(ESTIMATORS[kind](), X).fit(X, y)
    expected = model.predict(SCHEMA.decode(UNSEEN))
    scorer = Scorer(*views(model), PROBES)
    assert scorer.fused[0] is not None
    assert (scorer.logits(UNSEEN, slice(None))[0].argmax(axis=1) == expected).mean() > 0.97
    assert (Jury(*views(model), PROBES).decisions(UNSEEN)[0] == expected).all()


class Contrary(LogisticRegression):
    __module__ = "sklearn.lookalike"

    def decision_function(self, X):
        return -super().decision_function(X)


@pytest.mark.parametrize(
    "model",
    [
        pipeline(Contrary(), X),
        pipeline(LogisticRegression(), X, QuantileTransformer(n_quantiles=9)),
    ],
)
def test_a_path_that_differs_from_the_model_is_dropped(model):
    scorer = Scorer(*views(model.fit(X, LABELS)), PROBES)
    assert scorer.fused == [None]
    decided = model.classes_[scorer.logits(UNSEEN, slice(None))[0].argmax(axis=1)]
    assert (decided == model.predict(SCHEMA.decode(UNSEEN))).all()


@pytest.mark.parametrize(
    "settings", [{}, {"sparse_threshold": 1}, {"transformer_weights": {"rest": 9}}]
)
def test_shared_steps_never_change_a_vote(settings):
    template = pipeline(RandomForestClassifier(4, random_state=0), X)
    template[0].set_params(**settings)
    models = [clone(template).fit(X[i::3], LABELS[i::3]) for i in range(3)]
    jury = Jury([Classifier(m, ["no", "yes"]) for m in models], Feed(models[0], SCHEMA), PROBES)
    assert all(jury._splits) == ("transformer_weights" not in settings)
    assert (
        jury.decisions(UNSEEN) == [m.predict(SCHEMA.decode(UNSEEN)) == "yes" for m in models]
    ).all()

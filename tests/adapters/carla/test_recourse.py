"""Against real CARLA 0.0.5; scripts/test-carla builds the environment."""

import os
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from support import assert_disjoint, data_dir, global_seeds

from betarce_plugins import BetaRCE, Constraints, Policy, TopShare
from betarce_plugins.adapters.carla import EmpiricalRobustness, RobustRecourse, catalog_trainer
from betarce_plugins.adapters.carla.views import Layout
from betarce_plugins.adapters.toolkit import RowsLeftOutWarning

pytest.importorskip("carla.recourse_methods", reason="CARLA runs on Python 3.7: scripts/test-carla")

import torch
from carla import Benchmark, MLModel, RecourseMethod, recourse_methods
from carla.data.catalog import CsvCatalog
from carla.models.catalog import MLModelCatalog

from betarce_plugins.benchmark import Suite, carla_method, run_suite

# CARLA's models and methods cause these warnings without us too.
CARLAS_WARNINGS = (
    "ignore:CUDA initialization:UserWarning",
    "ignore:Implicit dimension choice for softmax:UserWarning",
    "ignore:cannot re-order features for non dataframe input:UserWarning",
    "ignore:The use of label encoder in XGBClassifier:UserWarning",
    "ignore:tostring:DeprecationWarning",
)
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings(*CARLAS_WARNINGS)]
FEW = {"delta": 0.5, "n_models": 9, "n_search_models": 5, "random_state": 0}
TRAINING = {
    "pytorch": {"learning_rate": 0.005, "epochs": 15, "batch_size": 64},
    "tensorflow": {"epochs": 20, "batch_size": 8},
}
IMMUTABLE = ["age", "personal_status"]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("carla")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CF_MODELS", str(folder / "models"))
        patch.chdir(folder)
        yield folder


def catalog(home, **options):
    table = pd.read_csv(data_dir() / "german.csv").rename(columns={"credit_amount": "mortgage"})
    table["good"] = (table["class"] == "good").astype(int)
    table = table.groupby("good").head(300)
    categorical = ["checking_status", "personal_status", "own_telephone"]
    if options:
        table[categorical] = table[categorical].apply(lambda column: pd.factorize(column)[0])
    continuous = ["duration", "mortgage", "age"]
    table[[*categorical, *continuous, "good"]].to_csv(home / "german.csv", index=False)
    np.random.seed(0)  # noqa: NPY002
    return CsvCatalog(
        str(home / "german.csv"), categorical, continuous, IMMUTABLE, "good", **options
    )


@pytest.fixture(scope="module")
def data(home):
    return catalog(home)


def trained(data, model_type, backend):
    np.random.seed(0)  # noqa: NPY002
    torch.manual_seed(0)
    mlmodel = MLModelCatalog(data, model_type, backend=backend, load_online=False)
    mlmodel.train(force_train=True, hidden_size=[12, 6], **TRAINING.get(backend, {}))
    return mlmodel


def rejected(mlmodel, count=4):
    table = mlmodel.data.df_test
    return table[mlmodel.predict_proba(table)[:, 1] < 0.45][:count]


@pytest.fixture(scope="module")
def network(data):
    return trained(data, "ann", "pytorch")


@pytest.fixture(scope="module")
def robust(network):
    spheres = recourse_methods.GrowingSpheres(network)
    return RobustRecourse(spheres, network, **TRAINING["pytorch"], **FEW)


def assert_well_formed(rows, factuals, mlmodel):
    assert list(rows.columns) == list(mlmodel.feature_input_order)
    assert list(rows.index) == list(factuals.index)
    found = rows.dropna()
    assert len(found) == len(rows.dropna(how="all")) > 0
    assert (mlmodel.predict_proba(found).argmax(axis=1) == 1).all()
    assert found.min().min() >= 0
    assert found[mlmodel.data.continuous].max().max() <= 1 + 1e-12
    frozen = [c for c in rows if c == "age" or c.startswith("personal_status")]
    assert (found[frozen] == factuals.loc[found.index, frozen]).all().all()
    assert found.filter(regex="status_|telephone_").isin([0, 1]).all().all()
    group = found.filter(like="checking_status_")
    assert group.shape[1] == 0 or (group.sum(axis=1) == 1).all()


METHODS = {
    "spheres": recourse_methods.GrowingSpheres,
    "wachter": lambda m: recourse_methods.Wachter(
        m, {"loss_type": "MSE", "y_target": [1.0], "t_max_min": 0.02}
    ),
    "face": lambda m: recourse_methods.Face(m, {"mode": "knn", "fraction": 0.3}),
    "dice": lambda m: recourse_methods.Dice(m, {"num": 2, "posthoc_sparsity_param": 0}),
}


@pytest.mark.parametrize("name", METHODS)
def test_carlas_contract_for_each_method(network, robust, name):
    method, factuals = (
        RobustRecourse(METHODS[name](network), network, rce=robust.rce),
        rejected(network),
    )
    assert_well_formed(method.get_counterfactuals(factuals), factuals, network)
    assert list(method.report_.index) == list(factuals.index)


@pytest.mark.filterwarnings("ignore::betarce_plugins.adapters.toolkit.RowsLeftOutWarning")
def test_a_policy_binds_carlas_result(network, robust):
    limits = Constraints(immutable=["mortgage"], reach={"duration": 0.5}, realistic=False)
    rce = robust.rce.with_params(policy=Policy(1, TopShare(0.35), limits))
    factuals = rejected(network)
    rows = RobustRecourse(robust.method, network, rce=rce).get_counterfactuals(factuals).dropna()
    cutoff = np.quantile(network.predict_proba(network.data.df_train)[:, 1], 0.65)
    assert cutoff > 0.5 and network.predict_proba(rows)[:, 1].min() >= cutoff
    moves = (rows - factuals[rows.columns]).abs().max()
    assert moves["mortgage"] == 0 and moves["duration"] <= 0.5 + 1e-9


@pytest.mark.parametrize(
    ("model_type", "backend"),
    [
        *((kind, backend) for kind in ("ann", "linear") for backend in TRAINING),
        ("forest", "sklearn"),
        ("forest", "xgboost"),
    ],
)
@pytest.mark.filterwarnings("ignore::betarce_plugins.adapters.toolkit.RowsLeftOutWarning")
def test_retraining_leaves_no_trace(data, home, model_type, backend, capsys):
    mlmodel = trained(data, model_type, backend)
    factuals = rejected(mlmodel)

    def state():
        files = {path: path.stat().st_mtime_ns for path in home.rglob("*")}
        seeds = global_seeds(), torch.get_rng_state().tolist()
        return files, seeds, os.getcwd(), mlmodel.raw_model, mlmodel.predict(factuals).tolist()

    before = state()
    capsys.readouterr()
    face = recourse_methods.Face(mlmodel, {"mode": "knn"})
    method = RobustRecourse(face, mlmodel, **TRAINING.get(backend, {}), **FEW)
    rows = method.robustify(factuals, factuals)
    assert state() == before
    assert capsys.readouterr().out == ""
    certified = method.report_["certified"].to_numpy()
    assert certified.sum() >= 2  # nine voters may well refuse one of a forest's four rows
    assert_well_formed(rows[certified], factuals[certified], mlmodel)
    assert len(set(map(pickle.dumps, method.sample_models(2, random_state=0)))) == 2


def test_retraining_copies_the_architecture_and_follows_its_seed(network):
    trainer, table = catalog_trainer(network, **TRAINING["pytorch"]), network.data.df_train
    one, two = (
        trainer(table[network.feature_input_order], table["good"].to_numpy(), 3) for _ in "12"
    )
    assert str(one) == str(network.raw_model)
    assert all(map(torch.equal, one.parameters(), two.parameters()))


def test_broken_bases_are_repaired_and_failures_stay_nan(network, robust):
    factuals = rejected(network)
    noise = np.random.default_rng(0).normal(0, 0.6, (4, len(network.feature_input_order)))
    bases = (factuals[network.feature_input_order] + noise).astype("float32").reset_index(drop=True)
    bases.iloc[1] = np.nan
    with pytest.warns(RowsLeftOutWarning, match="1 no_counterfactual"):
        rows = robust.robustify(factuals, bases.iloc[:, ::-1])
    assert_well_formed(rows, factuals, network)
    assert list(robust.report_["status"]) == ["moved", "no_counterfactual", "moved", "moved"]


def test_no_rejected_or_no_certified_row_gives_an_empty_result(network, robust):
    nobody, columns = rejected(network, 0), list(network.feature_input_order)
    rows = robust.get_counterfactuals(nobody)
    assert rows.empty and list(rows) == columns and robust.result_.table().empty
    measure = EmpiricalRobustness(network, [network])
    assert measure.get_evaluation(nobody, rows).empty
    factuals = rejected(network)
    with pytest.warns(RowsLeftOutWarning, match="4 of 4"):
        rows = robust.robustify(factuals, factuals * np.nan)
    assert rows.isna().all().all() and measure.get_evaluation(factuals, rows).empty


def test_search_certification_and_evaluation_models_are_disjoint(network, robust):
    rows = network.data.df_train[network.feature_input_order]
    assert_disjoint(robust.rce, robust.sample_models(6, random_state=0), rows)


def test_repeated_models_are_refused(data, network, robust):
    pair = [trained(data, "linear", "pytorch"), trained(data, "ann", "pytorch")]
    with pytest.raises(ValueError, match="are copies"):
        RobustRecourse(robust.method, network, models=pair * 30)


def test_a_wrapped_method_varies_as_the_plain_one_does(network, robust):
    factuals = rejected(network)

    def two_calls(method):
        np.random.seed(1)  # noqa: NPY002
        return [method.get_counterfactuals(factuals) for _ in "12"], global_seeds()

    (first, second), seeds = two_calls(robust)
    assert not first.equals(second)
    assert seeds == two_calls(robust.method)[1]


def test_each_factuals_own_limits_on_changes(network, robust):
    def limits(factual):
        at_most = {"duration": (None, factual["duration"])}
        return Constraints(ranges=at_most, steps={"mortgage": 0.125}, max_changed=2)

    factuals = rejected(network)
    method = RobustRecourse(robust.method, network, rce=robust.rce, constraints=limits)
    rows = method.get_counterfactuals(factuals).dropna()
    factuals = factuals.loc[rows.index]
    assert len(rows) > 0 and max(map(len, method.result_.advice())) <= 2
    assert (rows["duration"] <= factuals["duration"]).all()
    assert ((rows["mortgage"] % 0.125 == 0) | (rows["mortgage"] == factuals["mortgage"])).all()


def test_immutables_match_whole_names(network):
    layout = Layout(network)
    assert layout.immutable == IMMUTABLE
    assert [len(group) for group in layout.one_hot.values()] == [4, 4, 1]


def test_dice_finding_nothing_for_one_factual_shifts_no_row(network, robust):
    factuals = rejected(network, 3)

    class Choosy(CustomModel):
        def predict_proba(self, x):  # for the second factual, DiCE's own search gets nowhere
            return np.tile([1.0, 0.0], (len(x), 1)) if self.blind else network.predict_proba(x)

    class PartlyBlind(recourse_methods.Dice):
        def get_counterfactuals(self, rows):
            choosy.blind = rows.index[0] == factuals.index[1]
            return super().get_counterfactuals(rows)

    choosy = Choosy(network.data, None, network.feature_input_order)
    method = RobustRecourse(
        PartlyBlind(choosy, {"posthoc_sparsity_param": 0}), network, rce=robust.rce
    )
    with pytest.warns(RowsLeftOutWarning, match="1 of 3"):
        rows = method.get_counterfactuals(factuals)
    assert list(rows.isna().all(axis=1)) == [False, True, False]


def test_carlas_benchmark_and_the_measure(network, robust):
    factuals = rejected(network)
    assert isinstance(robust, RecourseMethod)
    table = Benchmark(network, robust, factuals).run_benchmark()
    assert table["Success_Rate"][0] == 1
    assert table["Constraint_Violation"].sum() == 0
    rows = robust.result_.counterfactuals.copy()
    rows.iloc[0] = np.nan
    fresh = robust.sample_models(8, random_state=0)
    measured = EmpiricalRobustness(network, fresh).get_evaluation(
        factuals=factuals, counterfactuals=rows
    )
    assert list(measured.index) == [0, 1, 2]
    assert (
        list(measured["Empirical_Robustness"]) == list(robust.result_.survival(fresh)["robust"])[1:]
    )


class CustomModel(MLModel):
    backend, raw_model, feature_input_order = "sklearn", None, None

    def __init__(self, data, inner, columns):
        super().__init__(data)
        self.raw_model, self.feature_input_order = inner, columns

    def predict_proba(self, x):
        return self.raw_model.predict_proba(self.get_ordered_features(x))

    def predict(self, x):
        return self.predict_proba(x)[:, 1]


@pytest.mark.parametrize("encoding", [{}, {"encoding_method": "Identity"}])
def test_a_custom_model_retrains_through_a_trainer(home, encoding):
    data = catalog(home, **encoding)
    columns = list(data.df.columns.drop("good"))

    def trainer(X, y, seed):
        return CustomModel(data, LogisticRegression().fit(X, y), columns)

    mlmodel = trainer(data.df_train[columns], data.df_train["good"], 0)
    face, factuals = recourse_methods.Face(mlmodel, {"mode": "knn"}), rejected(mlmodel)
    with pytest.raises(TypeError, match="Pass trainer="):
        RobustRecourse(face, mlmodel)
    rows = RobustRecourse(face, mlmodel, trainer=trainer, **FEW).robustify(factuals, factuals + 0.2)
    assert_well_formed(rows, factuals, mlmodel)
    assert (rows.filter(like="checking_status") % 1 == 0).all().all()


def test_missing_training_settings_and_wrong_post_processors(network, robust):
    with pytest.raises(ValueError, match="Pass learning_rate, batch_size"):
        RobustRecourse(robust.method, network, epochs=3)
    X, y = robust._training_data()
    groupless = BetaRCE(LogisticRegression().fit(X, y), **FEW).fit(X, y)
    with pytest.raises(ValueError, match="one_hot="):
        RobustRecourse(robust.method, network, rce=groupless)


def test_carlas_methods_plug_into_the_harness(home):
    def vae(model):
        layers = [len(model.feature_input_order), 16, 4]
        return {"data_name": "harness", "vae_params": {"layers": layers, "epochs": 3}}

    builders = {
        "spheres": METHODS["spheres"],
        "wachter": METHODS["wachter"],
        "cchvae": lambda m: recourse_methods.CCHVAE(m, {**vae(m), "max_iter": 20}),
        "crud": lambda m: recourse_methods.CRUD(m, {**vae(m), "max_iter": 20}),
        "revise": lambda m: recourse_methods.Revise(m, m.data, {**vae(m), "max_iter": 20}),
        "tweak": lambda m: recourse_methods.FeatureTweak(m, {"eps": 0.1}),
    }
    methods = [carla_method(name, build) for name, build in builders.items()]
    sizes = {"repeats": 1, "n_rows": 3, "n_evaluation_models": 10}
    suite = Suite("carla", ["diabetes"], methods, ["logistic", "forest"], **sizes)
    table = run_suite(suite, home / "out", data_dir=data_dir()).table.set_index(["model", "method"])
    assert "failed" not in set(table["status"]), set(table["detail"])
    assert list(table.loc["logistic", "status"]) == ["ok"] * 5 + ["not_applicable"]
    assert table.loc["logistic", "found"][:2].min() > 0


def test_the_harnesss_model_has_what_carlas_main_branch_reads(tmp_path):
    seen = []

    def build(model):
        frozen = np.array(model.feature_input_order)[~model.get_mutable_mask()]
        seen.append((model.model_type, len(frozen), tuple(model.raw_model.output.weight.shape)))
        return recourse_methods.GrowingSpheres(model)

    sizes = {"repeats": 1, "n_rows": 1, "n_evaluation_models": 1}
    suite = Suite("carla", ["german"], [carla_method("spy", build)], ["logistic", "mlp"], **sizes)
    run_suite(suite, tmp_path, data_dir=data_dir())
    assert seen == [("linear", 5, (2, 61)), ("ann", 5, (2, 32))]

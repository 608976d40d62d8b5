import copy
import dataclasses
import random
import sys

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.neighbors import KNeighborsClassifier
from small_suite import DATA, OURS, SUITE, X, Y, assert_ran, far, run
from support import ROOT, global_seeds

from betarce_plugins import Architecture, BetaRCE, Constraints
from betarce_plugins.benchmark import (
    SUITES,
    Case,
    EncodedCase,
    Method,
    Results,
    Suite,
    betarce_method,
    carla_method,
    run_suite,
)
from betarce_plugins.benchmark.data.cache import Cache
from betarce_plugins.benchmark.data.cell import Cell, Entry, Plan
from betarce_plugins.cli import main
from betarce_plugins.postprocessor import solving

TWICE = dataclasses.replace(SUITE, methods=["growing_spheres", "rnce", OURS], repeats=2)


def without_time(results):
    return results.table.drop(columns="seconds")


def cell_of(folder, data=DATA, max_train_rows=None):
    plan = Plan(Entry("loans", data), Entry("logistic", None), 0, 4, max_train_rows, 0)
    return Cell(plan, Cache(folder))


@pytest.fixture(scope="module")
def serial(tmp_path_factory):
    return run_suite(TWICE, tmp_path_factory.mktemp("serial"))


@pytest.mark.slow
def test_the_table_is_tidy_and_summarised_over_repeats(serial):
    table = serial.table
    assert len(table) == 2 * (1 + 10 + 1)
    assert_ran(serial)
    assert table["violations"].max() == 0
    ours = table[table["method"] == "betarce"]
    line = serial.summary().set_index("method").loc["betarce"]
    assert line["l1_to_factual_se"] == pytest.approx(ours["l1_to_factual"].sem())
    assert list(table["hit_rate"].notna()) == list(table["method"] == "betarce")
    assert "scikit-learn" in serial.configuration["libraries"]
    assert (serial.configuration["commit"] is not None) == (ROOT / ".git").exists()


def test_each_kind_of_failure_scores_nothing_and_costs_nothing(tmp_path):
    def blunt(case, knob):
        rows = far(case).astype({"income": float})
        case.model.predict(rows)
        rows.loc[0, "income"] = np.nan
        rows.loc[1] = case.factuals.loc[1]
        rows.loc[3, "age"] += 1
        return rows

    results = run(tmp_path, blunt)
    line, rows = results.table.iloc[0], results.counterfactuals
    assert list(rows["status"]) == ["not_found", "invalid", "valid", "breaks_constraints"]
    names = ["found", "validity", "robustness", "end_to_end", "violations", "model_calls"]
    assert list(line[names]) == pytest.approx([2 / 4, 1 / 2, 1, 1 / 4, 1 / 3, 1])
    assert (line["n_changed"], line["l1_to_factual"]) == (2, rows["l1_to_factual"][2])
    assert list(rows["age"] - rows["factual_age"])[1:] == [0, 0, 1]


def test_an_immutable_number_that_went_through_float32_has_not_moved(tmp_path):
    def narrow(case, knob):
        return far(case).assign(bmi=case.factuals["bmi"].astype("float32"))

    data = dataclasses.replace(DATA, constraints=Constraints(immutable=["bmi"]))
    assert run(tmp_path, narrow, datasets=[data]).table["violations"][0] == 0


def test_the_metrics_of_neighbours_and_deviations(tmp_path):
    seen = {}

    def spy(case, rows):
        encoded = EncodedCase(case)
        seen.update(X=case.X_train, factuals=case.factuals, rows=rows, targets=case.targets)
        seen.update(gaps=cdist(case.encoding.encode(rows), encoded.train), of=encoded.train_classes)
        return np.zeros(len(rows))

    def wild(case, knob):
        return far(case).assign(income=np.where(case.targets == 1, 400_000, -300_000))

    table = run(tmp_path, Method("wild", wild), far, metrics=[("spy", spy)]).table
    nearest = seen["gaps"].argsort(axis=1)[:, :5]
    assert table["ynn"][1] == (seen["of"][nearest] == seen["targets"][:, None]).mean()
    moved = ["income", "bmi"]
    deviations = (seen["X"][moved] - seen["X"][moved].median()).abs().median()
    steps = (seen["rows"][moved] - seen["factuals"][moved]).abs() / deviations
    assert table["mad_to_factual"][1] == pytest.approx(steps.sum(axis=1).mean())
    assert 0.9 < table["lof"][1] < 1.5 < 3 < table["lof"][0]


def test_landing_near_the_advice_loses_what_was_barely_robust(tmp_path):
    barely = Method("barely", lambda case, knob: case.bases)
    same = ("same", [lambda recipe, rng: recipe])  # every judge is the deployed model
    table = run(tmp_path, barely, far, base="nearest", changes=[same], n_evaluation_models=40).table
    assert list(table["robustness"]) == [1, 1]
    assert 0.3 < table["landing_robustness"][0] < 0.8 < table["landing_robustness"][1] == 1


def test_calls_to_retrained_models_are_counted(tmp_path):
    def asking(case, knob):
        for model in case.prepare("models", lambda: case.retrained(3)):
            model.predict(case.factuals)
            model.predict_proba(case.factuals)
            assert model[-1].coef_.size and list(model.classes_) == [0, 1]
        return far(case)

    assert list(run(tmp_path, Method("asking", asking, [1, 2])).table["model_calls"]) == [6, 6]


@pytest.mark.slow
def test_only_a_method_that_sees_retrained_models_runs_again_for_another_change(tmp_path):
    runs = []

    def logged(case, knob):
        runs.append(knob)
        if knob > 1:
            case.prepare("models", lambda: case.retrained(1))
        return far(case)

    run(tmp_path, Method("logged", logged, [1, 2, 3]), changes=["bootstrap", "architecture"])
    assert runs == [1, 2, 3, 2, 3]


@pytest.mark.parametrize("change", ["bootstrap", "shift", "half_new"])
@pytest.mark.slow
def test_evaluation_models_are_never_given_to_methods(tmp_path, change):
    cell = cell_of(tmp_path, max_train_rows=100)
    models = [
        m for judges in (False, True) for m in cell.retrained(Entry(change, None), 20, judges)
    ]
    assert len({model.coef_.tobytes() for model in [cell.estimator, *models]}) == 41


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.slow
def test_networks_of_one_shape_are_no_copies(tmp_path):
    cell = Cell(Plan(Entry("loans", DATA), Entry("mlp", None), 0, 4, 40, 0), Cache(tmp_path))
    models = [
        m for judges in (0, 1) for m in cell.retrained(Entry("architecture", None), 20, judges)
    ]
    assert len({model.coefs_[-1].tobytes() for model in models}) == 40


@pytest.mark.parametrize(
    "change",
    # The last is so far off that the mismatch check asks for further models.
    [
        Entry("bootstrap", None),
        Entry("architecture", None),
        Entry("weak", [Architecture({"C": [0.01, 0.02]})]),
    ],
    ids=lambda change: change.name,
)
@pytest.mark.filterwarnings("ignore::betarce_plugins.diagnostics.refusals.AcceptedRefusalWarning")
@pytest.mark.slow
def test_betarce_gives_each_of_the_cells_models_one_role_even_if_some_are_alike(
    tmp_path, change, monkeypatch
):
    used, robustify = [], BetaRCE.robustify

    def watched(rce, *arguments):
        used.extend(id(predictor.model[-1]) for predictor in rce._fitted().bank.predictors)
        return robustify(rce, *arguments)

    monkeypatch.setattr(BetaRCE, "robustify", watched)
    case = Case(cell_of(tmp_path), change, 1, np.full((4, 6), np.nan))
    betarce_method(n_models=30, n_search_models=5).run(case, 0.6)
    models = [id(model[-1]) for model in case.retrained(35)]
    assert used == models


def test_set_up_belongs_to_one_method_and_does_not_depend_on_the_sweep(tmp_path):
    seen = {}

    def method(name, knobs):
        def run(case, knob):
            case.rng.random(int(knob))
            seen[name, knob] = case.prepare(
                "vae", lambda: (name, case.rng.random(), random.random())
            )
            return far(case)

        return Method(name, run, knobs)

    run(tmp_path / "both", method("a", [1, 2]), method("b", [1, 2]))
    together = seen.pop(("b", 2))
    run(tmp_path / "alone", method("b", [2]))
    assert together == seen["b", 2] and together[0] == "b"


def test_an_answer_beyond_the_data_is_counted_and_marked(tmp_path):
    def beyond(case, knob):
        return far(case).assign(income=np.where(case.targets == 1, 10**6, -(10**6)))

    table = run(tmp_path, beyond, "nearest").table
    assert list(table["out_of_range"]) == [1, 0] and list(table["found"]) == [1, 1]


@pytest.mark.parametrize(("change", "share"), [("half_new", 0.5), ("all_new", 1)])
def test_only_the_judges_get_unseen_rows_and_never_the_factuals(tmp_path, change, share):
    cell = cell_of(tmp_path, max_train_rows=100)

    def incomes(for_judges):
        space = cell.space(Entry(change, None), for_judges)
        return space.changes[0](space.original, np.random.default_rng(0)).X["income"]

    assert incomes(False).isin(cell.X["income"]).all()
    assert (~incomes(True).isin(cell.X["income"])).sum() == pytest.approx(100 * share, abs=1)
    assert not incomes(True).isin(cell.factuals["income"]).any()


@pytest.mark.slow
def test_failures_and_inapplicable_methods_are_recorded_and_the_rest_runs(tmp_path):
    methods = [Method("short", lambda case, knob: case.factuals[:1]), "rnce", "face"]
    table = run(tmp_path, *methods, models=["forest"]).table.drop_duplicates("method")
    assert list(table["status"]) == ["failed", "not_applicable", "ok"]
    assert "1 rows for 4 factuals" in table["detail"].iloc[0]


@pytest.mark.slow
def test_seeds_follow_from_the_suite_alone(tmp_path, serial):
    assert list(serial.table["seed"][[0, 11, 12]]) == [195650101, 72633148, 39021803]
    other = dataclasses.replace(DATA, name="other", X=X.assign(bmi=X["bmi"] + 1))
    table = run(tmp_path, datasets=[other], models=["forest"]).table
    assert list(table["seed"]) == list(serial.table["seed"][[0, 11]])


@pytest.mark.slow
def test_a_cell_run_alone_matches_its_rows_in_a_larger_suite(tmp_path, serial):
    alone = without_time(run(tmp_path, OURS))
    pd.testing.assert_frame_equal(alone, without_time(serial)[11:12].reset_index(drop=True))


def test_a_method_on_the_global_generators_is_repeatable_and_leaves_them_alone(tmp_path):
    def noisy(case, knob):
        return far(case).assign(job=np.random.randint(3, size=4))  # noqa: NPY002

    before = global_seeds()
    jobs = list(run(tmp_path / "a", noisy).counterfactuals["job"])
    assert global_seeds() == before
    np.random.seed(1)  # noqa: NPY002
    assert list(run(tmp_path / "b", noisy).counterfactuals["job"]) == jobs


@pytest.mark.slow
def test_each_norm_gives_advice_that_is_cheaper_in_it(tmp_path):
    ours = betarce_method("ours", [0.6], n_models=6, cost_from="factual", change_cost=0)
    methods = ["nearest", "wachter", "rbr", "roar_lambda", ours]
    first, second = (
        run(tmp_path, *methods, norm=norm, datasets=["breast_cancer"])
        .table.groupby("method")
        .first()
        for norm in (1, 2)
    )
    per_l1 = [table["l2_to_factual"] / table["l1_to_factual"] for table in (first, second)]
    assert (per_l1[1] < per_l1[0]).all()  # the moves are spread over more features
    exact = ["nearest", "wachter", "ours"]
    assert (first["l1_to_factual"] < second["l1_to_factual"])[exact].all()
    assert (first["l2_to_factual"] > second["l2_to_factual"])[exact].all()


@pytest.mark.slow
def test_joblib_gives_the_serial_results(serial, tmp_path):
    pd.testing.assert_frame_equal(
        without_time(run_suite(TWICE, tmp_path, n_jobs=2)), without_time(serial)
    )


@pytest.mark.slow
def test_a_dask_cluster_gives_the_serial_results(serial, tmp_path, lender, monkeypatch):
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=2, **local) as cluster:
        remote = run_suite(TWICE, tmp_path, dask=cluster.scheduler_address)
        pd.testing.assert_frame_equal(without_time(remote), without_time(serial))

        monkeypatch.setattr(solving, "_ROWS_PER_CHUNK", 2)
        rce = copy.copy(lender.rce)
        rce.n_jobs = 2
        with distributed.Client(cluster), joblib.parallel_config(backend="dask"):
            spread = rce.robustify(lender.bases).counterfactuals
        assert spread.equals(lender.rce.robustify(lender.bases).counterfactuals)


@pytest.mark.slow
def test_a_cluster_whose_threads_would_share_the_global_generators_is_refused(tmp_path):
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "dashboard_address": None, "processes": False}
    cluster = distributed.LocalCluster(n_workers=1, threads_per_worker=2, protocol="tcp", **local)
    with cluster, pytest.raises(ValueError, match="--nthreads 1"):
        run_suite(SUITE, tmp_path, dask=cluster.scheduler_address)


@pytest.mark.slow
def test_dice_plugs_in_as_a_method_and_as_the_base(tmp_path):
    if sys.version_info < (3, 9):
        pytest.skip("DiCE 0.12 needs Python 3.9")
    pytest.importorskip("dice_ml")
    table = run(tmp_path, "dice", OURS, base="dice").table
    assert list(table["found"]) == [1, 1]
    assert table["l1_to_base"][0] == 0


def test_a_carla_method_that_needs_torch_is_not_applicable_but_another_fault_fails(tmp_path):
    def checks_the_backend(model):
        raise ValueError(f"{model.backend} is unsupported")

    builders = [checks_the_backend, lambda model: model.raw_model(0), lambda model: int("typo")]
    methods = [carla_method(str(i), build) for i, build in enumerate(builders)]
    table = run(tmp_path, *methods, models=[("neighbours", KNeighborsClassifier())]).table
    assert list(table["status"]) == ["not_applicable", "not_applicable", "failed"]


@pytest.mark.slow
def test_the_command_runs_on_a_users_file(tmp_path, capsys):
    pytest.importorskip("matplotlib")
    X.assign(granted=Y).to_csv(tmp_path / "mine.csv", sep=";", decimal=",", index=False)
    options = "--methods face --models logistic --repeats 1 --n-rows 3 --n-evaluation-models 5"
    files = ["--csv", str(tmp_path / "mine.csv"), "--out", str(tmp_path)]
    arguments = ["benchmark", *files, *options.split()]
    assert main([*arguments, "--target", "grantd"]) == 2
    assert "Did you mean 'granted'" in capsys.readouterr().err
    assert main([*arguments, "--target", "granted", "--reference", "fase"]) == 2
    assert not (tmp_path / "run.json").exists()
    flags = ["--immutable", "age", "--categorical", "job", "--norm", "2", "--highlight", "face"]
    assert main([*arguments, "--target", "granted", *flags]) == 0
    results = Results.load(tmp_path)
    assert list(results.table["dataset"]) == ["mine"]
    assert set(results.counterfactuals["factual_job"]) <= {"0", "1", "2"}
    assert r"\textbf{face}" in (tmp_path / "report.tex").read_text()


def test_post_hoc_methods_start_from_the_cheapest_valid_point_unless_the_suite_says_otherwise():
    assert Suite("s", ["breast_cancer"], ["betarce"]).base == "nearest"
    assert SUITES["delta"].base == "growing_spheres"


@pytest.mark.slow
def test_flags_choose_among_the_suites_own_entries_first(tmp_path):
    pytest.importorskip("matplotlib")
    sizes = "--datasets breast_cancer --models logistic --repeats 1 --n-rows 1 --max-train-rows 60"
    command = ["benchmark", *sizes.split(), "--n-evaluation-models", "2", "--out", str(tmp_path)]
    assert main([*command, "--suite", "k", "--methods", "betarce_paper k=22", "face"]) == 0
    assert list(Results.load(tmp_path).table["method"]) == ["betarce_paper k=22", "face"]

import dataclasses
import importlib
import os
import signal
import subprocess
import sys
import threading
from functools import lru_cache, partial
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from small_suite import DATA, SUITE, X, Y, assert_ran, far, run

from betarce_plugins import LabelNoise
from betarce_plugins.benchmark import Method, Results, betarce_method, read_dataset, run_suite
from betarce_plugins.benchmark.data import cache
from betarce_plugins.benchmark.running.fingerprints import Fingerprint, NotResumableWarning

KILLED_SUITE = """
import os, signal
from betarce_plugins.benchmark import Method, Suite, run_suite

class Settings:
    names = {"a", "b", "c"}  # whose order differs from process to process

def logged(case, knob):
    assert Settings().names
    if knob == 2 and not os.path.exists("killed"):
        open("killed", "w").close()
        os.kill(os.getpid(), signal.SIGKILL)
    with open("log", "a") as log:
        log.write(f"{knob:g}")
    return case.bases

methods = [Method("logged", logged, [1, 2, 3])]
sizes = {"repeats": 1, "n_rows": 2, "n_evaluation_models": 9}
run_suite(Suite("s", ["breast_cancer"], methods, ["logistic"], **sizes), ".")
"""


posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals and file modes")


@pytest.fixture
def cached(tmp_path_factory, monkeypatch):
    """A function that lists the files in a cache directory that only this test uses."""
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("XDG_CACHE_HOME", str(home))
    return lambda: [path for path in home.rglob("*") if path.is_file()]


@posix_only
@pytest.mark.slow
def test_a_killed_run_resumes_without_recomputing(tmp_path, cached):
    def once():
        return subprocess.run([sys.executable, "-c", KILLED_SUITE], cwd=tmp_path).returncode

    assert once() == -signal.SIGKILL
    done = {path: path.stat().st_mtime_ns for path in cached()}
    assert done and once() == 0
    assert (tmp_path / "log").read_text() == "123"
    assert done == {path: path.stat().st_mtime_ns for path in done}
    assert list(Results.load(tmp_path).table["status"]) == ["ok"] * 3


@pytest.mark.slow
def test_a_method_that_closes_over_another_array_is_run_again(tmp_path):
    def giving_up(on):
        return lambda case, knob: far(case).mask(pd.Series(on), axis=0)

    for on in ([True, True, True, False], [True, False, False, False]):
        assert run(tmp_path, giving_up(np.array(on))).table["found"][0] == 1 - np.mean(on)


def test_a_new_metric_needs_no_rerun_even_of_a_method_that_keeps_a_log(tmp_path):
    log = []

    def logged(case, knob):
        log.append(knob)
        return far(case)

    run(tmp_path, logged)
    table = run(tmp_path, logged, metrics=[("two", lambda case, rows: [2] * 4)]).table
    assert (len(log), table["two"][0]) == (1, 2)


@pytest.mark.slow
def test_an_edit_to_the_search_or_a_damaged_file_is_made_anew(tmp_path, monkeypatch, cached):
    log = []

    def logged(case, knob):
        log.append(knob)
        return far(case)

    first = run(tmp_path, logged).table.drop(columns="seconds")
    for path in cached():
        path.write_bytes(path.read_bytes()[:-9])
    again = run(tmp_path, logged)
    assert_ran(again)
    pd.testing.assert_frame_equal(again.table.drop(columns="seconds"), first)
    monkeypatch.setattr(cache, "source_digest", lambda: "edited")
    run(tmp_path, logged)
    assert len(log) == 3


@pytest.mark.slow
def test_an_edited_model_is_trained_again(tmp_path):
    costs = [
        run(tmp_path, "nearest", models=[("mine", LogisticRegression(C=C))]).table["l1_to_factual"][
            0
        ]
        for C in (1, 0.02)
    ]
    assert costs[0] != costs[1]


@posix_only
def test_peoples_rows_are_for_the_owner_alone_and_the_cache_is_not_published(tmp_path, cached):
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache" / f"{'0a' * 10}.pkl").write_text("as the last release left it")
    run(tmp_path, far)
    (tmp_path / "counterfactuals.csv").chmod(0o644)
    run(tmp_path, far)
    assert sorted(os.listdir(tmp_path)) == ["counterfactuals.csv", "results.csv", "run.json"]
    files = [*cached(), tmp_path / "counterfactuals.csv"]
    assert {path.stat().st_mode & 0o777 for path in files} == {0o600}
    assert {path.parent.stat().st_mode & 0o777 for path in cached()} == {0o700}


@posix_only
def test_a_cache_that_anyone_can_write_to_is_refused(tmp_path):
    tmp_path.chmod(0o777)
    with pytest.raises(ValueError, match=r"Other users can write.*--cache-dir"):
        run_suite(SUITE, tmp_path / "out", cache_dir=tmp_path)


def test_names_that_are_no_feature_are_in_no_file(tmp_path, cached):
    names = [f"Planted {i}" for i in range(len(X))]
    people = X.assign(name=names)
    table = X.assign(granted=np.where(Y == "yes", "yes", names))
    (tmp_path / "in.csv").write_text("Planted by a clerk\n" + table.to_csv(index=False))
    datasets = [
        read_dataset(tmp_path / "in.csv", "granted", positive="yes", categorical=["granted"]),
        dataclasses.replace(DATA, X=people.set_index("name")),
    ]
    settings = {"people": people, "more": {"names": np.array(names)}}
    method = Method("mine", partial(lambda case, knob, **settings: far(case), **settings))
    assert_ran(run(tmp_path / "out", method, datasets=datasets))
    assert cached()
    for path in [*cached(), *(tmp_path / "out").iterdir()]:
        assert b"Planted" not in path.read_bytes(), path.name


@pytest.fixture
def edit(tmp_path, monkeypatch):
    """A function that sets SHARE in the user's modules, a file and the environment."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)  # which misses edits within a second
    (tmp_path / "users_kit").mkdir()
    (tmp_path / "users_kit" / "__init__.py").touch()
    (tmp_path / "users_front.py").write_text("from users_kit.knobs import SHARE")

    def forget():
        for name in [name for name in sys.modules if name.startswith("users_")]:
            del sys.modules[name]

    def edit(share, restart=True):
        (tmp_path / "users_kit" / "knobs.py").write_text(f"SHARE = {share}")
        (tmp_path / "share.txt").write_text(str(share))
        monkeypatch.setenv("USERS_SHARE", str(share))
        importlib.invalidate_caches()
        if restart:
            forget()

    yield edit
    forget()


def answering(statement):
    """A method that answers the SHARE of its rows, as `statement` sets it, and logs its runs."""
    scope = {"__name__": "__main__", "__package__": "users_kit", "far": far}
    scope.update(np=np, os=os, Path=Path)
    lines = [
        "def f(case, knob):",
        statement,
        "with open('log', 'a') as log: log.write('.')",
        "return far(case).reindex(range(int(4 * SHARE))).reindex(range(4))",
    ]
    exec("\n    ".join(lines), scope)
    return Method("mine", scope["f"])


@pytest.mark.filterwarnings("ignore:__package__")
@pytest.mark.parametrize(
    "statement",
    [
        "import users_kit.knobs; SHARE = users_kit.knobs.SHARE",
        "from users_front import SHARE",
        "from .knobs import SHARE",
        "SHARE = np.loadtxt('share.txt')",
        "SHARE = float(os.environ['USERS_SHARE'])",
    ],
)
@pytest.mark.slow
def test_what_a_method_fetches_as_it_runs_is_never_stale_and_still_cached(edit, statement):
    for share, runs in ((0.25, 1), (0.25, 1), (0.75, 2)):
        edit(share)
        assert run("out", answering(statement)).table["found"][0] == share
        assert os.path.getsize("log") <= runs


@pytest.mark.parametrize(
    "statement",
    [
        "import importlib; SHARE = importlib.import_module('users_' + 'front').SHARE",
        "import sys; sys.path.append('users_kit'); from knobs import SHARE"
        "; del sys.modules['knobs']; sys.path.pop()",
        "SHARE = np.loadtxt('.'.join(['share', 'txt']))",
        "Path('users_front.py').read_text(); SHARE = np.loadtxt('.'.join(['share', 'txt']))",
    ],
)
@pytest.mark.slow
def test_what_the_cache_cannot_follow_is_run_again(edit, statement):
    for share in (0.25, 0.75):
        edit(share)
        with pytest.warns(NotResumableWarning, match="'mine' is computed anew"):
            assert run("out", answering(statement)).table["found"][0] == share
        os.remove("log")


@pytest.mark.slow
def test_a_run_on_a_module_that_was_edited_but_not_reloaded_is_not_kept_for_the_edit(edit):
    method = answering("from users_front import SHARE")
    for share, restart, found in ((0.25, True, 0.25), (0.75, False, 0.25), (0.75, True, 0.75)):
        edit(share, restart)
        assert run("out", method).table["found"][0] == found


@pytest.mark.slow
def test_workers_do_not_keep_a_module_that_was_edited(edit):
    scope = {"__name__": "__main__"}
    exec("def f(case, knob):\n    from users_front import SHARE\n    raise Exception(SHARE)", scope)
    suite = dataclasses.replace(SUITE, methods=[Method("mine", scope["f"])])
    edit(0.25)
    # These settings are the run's, so joblib would hand it the same workers.
    priming = f"import sys; sys.path.append({os.getcwd()!r}); import users_front"
    imports = [joblib.delayed(exec)(priming, {})] * 8
    joblib.Parallel(2, batch_size=1, max_nbytes=None)(imports)
    edit(0.125)
    assert set(run_suite(suite, "out", n_jobs=2).table["detail"]) == {"Exception: 0.125"}


@pytest.mark.slow
def test_a_model_a_change_and_a_metric_that_import_are_never_stale(edit):
    def trainer(X, y, seed):
        from users_front import SHARE

        return LogisticRegression(C=SHARE).fit(X, y)

    def change(recipe, rng):
        from users_front import SHARE

        return LabelNoise(SHARE)(recipe, rng)

    def metric(case, rows):
        from users_front import SHARE

        return [SHARE] * len(rows)

    def figures(share):
        edit(share)
        trained = run("out", "nearest", models=[("m", trainer)]).table
        judged = run("out", far, changes=[("c", [change])], metrics=[("share", metric)]).table
        return np.array([trained["l1_to_factual"], judged["robustness"], judged["share"]])

    assert (figures(0.02) != figures(0.98)).all()


def fingerprint(value):
    found = Fingerprint(value)
    assert found.blind_spot is None
    return found.digest


def defined(source):
    scope = {"__name__": "__main__", "np": np, "lru_cache": lru_cache, "partial": partial}
    exec(source, scope)
    return scope["f"]


@pytest.mark.parametrize(
    "source",
    [
        "def f(): return {}",
        "def f(x={}): return x",
        "G = np.arange(5000.0); G[2500] = {}\ndef f(): return G",
        "def g(): return {}\ndef f(): return [g() for _ in 'ab']",
        "@lru_cache(None)\ndef g(): return {}\ndef f(): return g()",
        "class A:\n    @staticmethod\n    def g(): return {}\nclass B(A): pass\nf = B().g",
        "class A:\n    @property\n    def g(self): return {}\ndef f(): return A().g",
        "class A:\n    def __call__(self): pass\nf = A(); f.me = f; f.deep = [{{'k': {}}}]",
        "import pandas as pd\nf = partial(max, pd.DataFrame({{'a': ['x', '{}']}}))",
        "import re\nP = re.compile('{}')\ndef f(): return P",
        "def g(): return {}\nS = {{g, 'a', 'b'}}\ndef f(): return S",
        "import types\nm = types.ModuleType('m'); m.step = {}\ndef f(): return m.step",
    ],
)
def test_whatever_a_function_can_reach_counts(source):
    one, same, other = (fingerprint(defined(source.format(value))) for value in (1, 1, 2))
    assert one == same != other


def test_moving_a_function_in_its_file_is_no_edit():
    assert fingerprint(defined("def f(): pass")) == fingerprint(defined("\n\ndef f(): pass"))


@pytest.mark.slow
def test_a_long_chain_of_functions_is_followed_to_its_end():
    chain = "".join(f"def g{i + 1}(): return g{i}()\n" for i in range(600)) + "f = g600\n"
    assert len({fingerprint(defined(f"{chain}def g0(): return {end}")) for end in (1, 2)}) == 2


def test_data_too_deep_to_pickle_is_never_taken_from_the_cache():
    nested = []
    for _ in range(100_000):
        nested = [nested]
    assert "cannot be pickled" in Fingerprint(nested).blind_spot


def test_a_users_optimizer_counts_with_its_state_even_if_it_cannot_be_pickled():
    class Tuned:
        def __init__(self, step):
            self.step, self.lock = step, threading.Lock()

    methods = [betarce_method(optimizer=Tuned(step)).run for step in (1, 2, 1)]
    assert len(set(map(fingerprint, methods))) == 2


@pytest.mark.slow
def test_a_torch_module_counts_by_its_weights():
    torch = pytest.importorskip("torch")

    def layer(weight):
        module = torch.nn.Linear(1, 1, bias=False)
        module.weight.data.fill_(weight)
        return module

    assert fingerprint(layer(1)) == fingerprint(layer(1)) != fingerprint(layer(2))

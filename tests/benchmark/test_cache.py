import os
import signal
import subprocess
import sys
import threading
from functools import lru_cache, partial

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from small_suite import assert_ran, far, run

from betarce_plugins.benchmark import Results, betarce_method, cache
from betarce_plugins.benchmark.fingerprints import fingerprint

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


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_a_killed_run_resumes_without_recomputing(tmp_path):
    def once():
        return subprocess.run([sys.executable, "-c", KILLED_SUITE], cwd=tmp_path).returncode

    assert once() == -signal.SIGKILL
    done = {path: path.stat().st_mtime_ns for path in (tmp_path / "cache").iterdir()}
    assert once() == 0
    assert (tmp_path / "log").read_text() == "123"
    assert done == {path: path.stat().st_mtime_ns for path in done}
    assert list(Results.load(tmp_path).table["status"]) == ["ok"] * 3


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


def test_an_edit_to_the_search_or_a_damaged_file_is_made_anew(tmp_path, monkeypatch):
    log = []

    def logged(case, knob):
        log.append(knob)
        return far(case)

    first = run(tmp_path, logged).table.drop(columns="seconds")
    for path in (tmp_path / "cache").iterdir():
        path.write_bytes(path.read_bytes()[:-9])
    again = run(tmp_path, logged)
    assert_ran(again)
    pd.testing.assert_frame_equal(again.table.drop(columns="seconds"), first)
    monkeypatch.setattr(cache, "source_digest", lambda: "edited")
    run(tmp_path, logged)
    assert len(log) == 3


def test_an_edited_model_is_trained_again(tmp_path):
    costs = [
        run(tmp_path, "nearest", models=[("mine", LogisticRegression(C=C))]).table["l1_to_factual"][
            0
        ]
        for C in (1, 0.02)
    ]
    assert costs[0] != costs[1]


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
        "import types\nm = types.ModuleType('m'); m.step = {}\ndef f(): return m.step",
    ],
)
def test_whatever_a_function_can_reach_counts(source):
    one, same, other = (fingerprint(defined(source.format(value))) for value in (1, 1, 2))
    assert one == same != other


def test_a_users_optimizer_counts_with_its_state_even_if_it_cannot_be_pickled():
    class Tuned:
        def __init__(self, step):
            self.step, self.lock = step, threading.Lock()

    methods = [betarce_method(optimizer=Tuned(step)).run for step in (1, 2, 1)]
    assert len(set(map(fingerprint, methods))) == 2


def test_a_torch_module_counts_by_its_weights():
    torch = pytest.importorskip("torch")

    def layer(weight):
        module = torch.nn.Linear(1, 1, bias=False)
        module.weight.data.fill_(weight)
        return module

    assert fingerprint(layer(1)) == fingerprint(layer(1)) != fingerprint(layer(2))

"""`betarce advise` in a process of its own: its advice, time and memory, and what a kill leaves."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from common import arguments, one_hot_pipeline, publish, split

from betarce_plugins import BetaRCE, Constraints, Policy, TopShare

CHANGEABLE = {
    "german": ["duration", "credit_amount", "savings_status", "other_parties", "checking_status"],
    "bank": ["balance", "housing", "loan", "duration", "campaign"],
}
# The table, the model, the share that is accepted, the training rows and the applicants.
RUNS = [("german", "logistic", 0.7, 750, 250), ("bank", "lightgbm", 0.3, 4000, 10_000)]
N_COMPARED = 250
FILES = {"--out": "advice.csv", "--evidence": "advice.json", "--report": "review.html"}


def started(folder, applicants):
    paths = [part for flag, name in FILES.items() for part in (flag, f"out/{name}")]
    command = [sys.executable, "-m", "betarce_plugins", "advise", "fit", applicants, *paths]
    return subprocess.Popen(command, cwd=folder, env={**os.environ, "OMP_THREAD_LIMIT": "1"})


def killed(folder, how):
    """Stops a small run as soon as any file appears, and counts the files that are not whole."""
    out = folder / "out"
    whole = {path.name: path.read_bytes() for path in out.iterdir()}
    process = started(folder, "few.csv")
    while process.poll() is None and len(os.listdir(out)) == len(whole):
        pass
    process.send_signal(how)
    process.wait()
    return sum((out / name).read_bytes() != content for name, content in whole.items())


def measure(name, kind, share, n_train, n_applicants, data_dir, folder):
    X, others, y, _ = split(name, data_dir, n_train)
    model = one_hot_pipeline(kind, X).fit(X, y)
    policy = Policy(1, TopShare(share), Constraints(changeable=CHANGEABLE[name]))
    rce = BetaRCE(model, policy=policy, random_state=0).fit(X, y)
    rce.save(folder / "fit")
    if len(others) > n_applicants:  # the worst case, in which everybody needs advice
        others = others[rce.screen(others)["prediction"] == 0][:n_applicants]
    people = others.reset_index(drop=True)
    people.to_csv(folder / "all.csv", index=False)
    people[:20].to_csv(folder / "few.csv", index=False)
    (folder / "out").mkdir()

    start, process = time.perf_counter(), started(folder, "all.csv")
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    written = pd.read_csv(folder / "out/advice.csv", keep_default_na=False)
    expected = rce.advise(people[:N_COMPARED]).table()["advice"].tolist()
    BetaRCE.load(folder / "fit").check(json.loads((folder / "out/advice.json").read_text()))
    sizes = {file: (folder / "out" / file).stat().st_size / 1e6 for file in FILES.values()}
    started(folder, "few.csv").wait()
    return {
        "dataset": name,
        "model": kind,
        "applicants": len(people),
        "options": int(np.sum(written["option"] > 0)),
        "exit_code": status,
        "same_as_library": written["advice"][: len(expected)].tolist() == expected,
        "seconds": seconds,
        "cpu_seconds": usage.ru_utime + usage.ru_stime,
        "peak_mb": usage.ru_maxrss / 1024,
        "evidence_mb": sizes["advice.json"],
        "page_mb": sizes["review.html"],
        "damaged_by_kills": sum(killed(folder, how) for how in (signal.SIGTERM, signal.SIGKILL)),
    }


if __name__ == "__main__":
    options, lines = arguments(__doc__), []
    for run in RUNS:
        with tempfile.TemporaryDirectory() as scratch:
            lines.append(measure(*run, options.data_dir, Path(scratch)))
    publish("nightly", lines)

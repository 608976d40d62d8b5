"""Time on one thread, beside two earlier commits, DiCE and treecf. Training is not counted.

Every search starts from the person, which is the most work. Run it in a git checkout.
"""

import json
import os
import pickle
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import treecf
from cells import cell, fitted, robustness
from common import arguments, dice_random, publish, timed
from threadpoolctl import threadpool_limits

from betarce_plugins import BetaRCE, Constraints

ROOT = Path(__file__).resolve().parents[1]
# The last commit on which wrappers had no fast paths, and the release 0.2.0.
EARLIER = {"before": "a00287e", "release": "110f41b"}
WRAPPED = [("fico", "calibrated"), ("fico", "scorecard")]
BARE = [("fico", "lightgbm"), ("fico", "xgboost")]
BARE += [("german", kind) for kind in ("logistic", "lightgbm", "xgboost")]
N_ALONE, N_BATCH, N_FOR_TREECF, N_CALLS = 9, 100, 30, 300
N_ALONE_WRAPPED, N_BATCH_WRAPPED = 3, 30  # the earlier commits take seconds for each
PROBABILITIES = (0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.995, 0.999)


def unpacked(commit, folder):
    folder.mkdir()
    archive = subprocess.check_output(["git", "archive", commit, "betarce_plugins"], cwd=ROOT)
    subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    return folder


def run(source, folder, *options):
    """timing.py, in a process that imports the package from `source`."""
    folder.mkdir(exist_ok=True)
    threads = dict.fromkeys(["OMP_NUM_THREADS", "OMP_THREAD_LIMIT", "OPENBLAS_NUM_THREADS"], "1")
    command = [sys.executable, ROOT / "benchmarks/timing.py", folder, *map(str, options)]
    environment = {**os.environ, **threads, "PYTHONPATH": str(source)}
    return json.loads(subprocess.check_output(command, env=environment).splitlines()[-1])


def beside_earlier(key, world, sources, scratch):
    """A line with nothing set, and for bare models one without tolerance, rules and realism."""
    (scratch / "world").write_bytes(pickle.dumps(world))
    sizes = (N_ALONE_WRAPPED, N_BATCH_WRAPPED) if key in WRAPPED else (N_ALONE, N_BATCH)
    for is_plain in (0,) if key in WRAPPED else (0, 1):
        line = {"dataset": key[0], "model": key[1], "settings": "plain" if is_plain else "default"}
        found = {}
        for name in ("now", "before"):
            found[name] = run(sources[name], scratch / name, is_plain, *sizes)
            if not is_plain:
                found[name].update(run(sources[name], scratch / name))
        if not is_plain:
            found["release"] = run(sources["release"], scratch / "release", 0, sizes[0], 0)
        costs = pd.DataFrame({name: found[name].pop("costs") for name in ("now", "before")})
        line.update({f"{name}_certified": share for name, share in costs.notna().mean().items()})
        line["cost_ratio"] = costs.dropna()["now"].sum() / costs.dropna()["before"].sum()
        line.update({f"{name}_{k}": x for name, each in found.items() for k, x in each.items()})
        print(line, flush=True)
        yield line


def against_treecf(world, ours):
    """treecf's time and cost where its robustness reaches ours, between two of its targets."""
    X, people = world.X.astype(float), world.people[:N_FOR_TREECF].astype(float)
    spans = np.ptp(X.to_numpy(), axis=0)
    names = treecf.Explainer(world.model, normalizers=spans).ir.feature_names
    limits = [
        treecf.Freeze(name) if column in world.immutable else treecf.Range(name, *ends)
        for name, column, *ends in zip(
            names, X, world.people.min().clip(upper=X.min()), world.people.max().clip(lower=X.max())
        )
    ]
    explainer = treecf.Explainer(world.model, normalizers=spans, constraints=limits)
    rows = ours.counterfactuals.loc[: N_FOR_TREECF - 1]
    goal, curve = robustness(rows, world.judges).mean(), []
    for probability in PROBABILITIES:
        target = treecf.Target.probability(op=">=", value=probability)
        answers, seconds = timed(
            lambda target=target: [explainer.explain(x, target, seed=0) for x in people.to_numpy()]
        )
        found = {i: a.x_cf for i, a in enumerate(answers) if isinstance(a, treecf.Counterfactual)}
        found = pd.DataFrame.from_dict(found, "index", columns=X.columns)
        if len(found) < len(people) / 2:
            break
        cost = ((found - people.loc[found.index]).abs() / spans).sum(axis=1).mean()
        curve.append((robustness(found, world.judges).mean(), cost, 1000 * seconds / len(people)))
        if curve[-1][0] >= goal:
            break
    held, costs, times = np.array(curve).T
    reached = np.maximum.accumulate(held)
    return {
        "treecf_reaches_us": reached[-1] >= goal,
        "treecf_ms_a_row": np.interp(goal, reached, times),
        "cost_over_treecf": ours.report["cost_after"][:N_FOR_TREECF].mean()
        / np.interp(goal, reached, costs),
    }


def one_applicant(key, world):
    """`advise` with three options; and the rivals' own calls, with their default settings."""
    limits = Constraints(changeable=[name for name in world.X if name not in world.immutable])
    rce = BetaRCE(world.model, target=1, constraints=limits, models=world.sampled, random_state=0)
    rce.fit(world.X, world.y)
    people, ms = [world.people[i : i + 1] for i in range(len(world.people))], []
    for i in range(N_CALLS + 1):
        start = time.process_time()
        rce.advise(people[i % len(people)]).table(brief=True)
        ms.append(1000 * (time.process_time() - start))
    line = {"dataset": key[0], "model": key[1]}
    line.update(zip(("advise_median_ms", "advise_p99_ms"), np.percentile(ms[1:], [50, 99])))
    if key in WRAPPED:
        return line
    dice, options = dice_random(world.model, world.X, world.y), {"random_seed": 0}
    options["features_to_vary"] = list(limits.changeable)
    calls = {
        "dice_ms": lambda person: dice.generate_counterfactuals(person, 1, **options),
        "ms": lambda person: rce.robustify(person, person).counterfactuals,
    }
    for name, call in calls.items():
        seconds = [
            timed(lambda person=person, call=call: call(person))[1] for person in people[:N_ALONE]
        ]
        line[name] = 1000 * np.median(seconds)
    if key[0] == "fico":  # treecf takes bare trees on numbers
        (plain, limits), rows = fitted(world), world.people[:N_FOR_TREECF]
        line.update(against_treecf(world, plain.robustify(rows, rows, 1, limits)))
    return line


if __name__ == "__main__":
    options = arguments(__doc__)
    keys = [*BARE, *WRAPPED]
    with threadpool_limits(1), tempfile.TemporaryDirectory() as folder:
        sources = {name: unpacked(EARLIER[name], Path(folder, f"{name} code")) for name in EARLIER}
        sources["now"], lines = ROOT, []
        for key in keys:
            lines += beside_earlier(key, cell(*key, options), sources, Path(folder))
        publish("speed", lines)
        publish("speed_one", [one_applicant(key, cell(*key, options)) for key in keys])

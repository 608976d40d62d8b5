"""Times whichever betarce_plugins is first on the path, for speed.py. It prints JSON.

It uses only what every release since 0.2.0 has.
"""

import json
import pickle
import sys
import time
import warnings
from dataclasses import fields
from pathlib import Path

START = time.process_time()  # the machine may be shared, so this counts the process's own time


def timed(work):
    start = time.process_time()
    return work(), 1000 * (time.process_time() - start)


def cold(folder):
    """Import, load and the first answer."""
    from betarce_plugins import BetaRCE

    person = pickle.loads((folder / "person").read_bytes())
    BetaRCE.load(folder / "fit").robustify(person, person, 1).counterfactuals  # noqa: B018
    return {"cold_s": time.process_time() - START}


def warm(folder, is_plain, n_alone, n_batch):
    import numpy as np

    from betarce_plugins import BetaRCE, Constraints

    world = pickle.loads((folder.parent / "world").read_bytes())
    rce, limits = BetaRCE(world.model, models=world.sampled, random_state=0), None
    if is_plain and "realistic" in {field.name for field in fields(Constraints)}:
        rce.tolerance = 0
        limits = Constraints(world.immutable, changeable="all", realistic=False)
        rce.fit(world.X, world.y, rules=False, special={})
    else:
        rce.fit(world.X, world.y)
    rce.save(folder / "fit")
    (folder / "person").write_bytes(pickle.dumps(world.people[:1]))

    def advise(rows):
        return timed(lambda: rce.robustify(rows, rows, 1, limits).report)

    advise(world.people[-1:])
    figures = {"ms_alone": np.median([advise(world.people[i : i + 1])[1] for i in range(n_alone)])}
    if n_batch:
        rows = world.people[:n_batch]
        result, ms = timed(lambda: rce.robustify(rows, rows, 1, limits))
        advice = result.counterfactuals
        held = np.mean([judge.predict(advice) == 1 for judge in world.judges], axis=0)
        figures.update(ms_a_row=ms / n_batch, hit_rate=np.mean(held >= 0.9))
        figures["costs"] = result.report["cost_after"].tolist()
    return figures


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    folder, options = Path(sys.argv[1]), list(map(int, sys.argv[2:]))
    print(json.dumps(warm(folder, *options) if options else cold(folder)))

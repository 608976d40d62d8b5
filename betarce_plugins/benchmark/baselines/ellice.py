"""ElliCE (Turbal et al., 2025), through its authors' package."""

from __future__ import annotations

import io
from contextlib import redirect_stdout

import numpy as np
import pandas as pd

from ..._process import global_seeds
from ..._support import require
from ..case import Case
from ..encoded_case import EncodedCase, Query
from ..method import NotApplicable
from .network import Network

_MOST_ITERATIONS = 300


def ellice(case: Case, epsilon: float) -> pd.DataFrame:
    """`epsilon` is how much more training loss the models of its Rashomon set may have."""
    encoded = EncodedCase(case)
    network = Network.of(encoded.estimator)
    try:
        package = case.prepare("ellice", lambda: require("ellice", "ellice"))
    except ImportError as error:
        raise NotApplicable(str(error)) from error
    names = [f"v{j}" for j in range(encoded.encoding.width)]
    table = pd.DataFrame(encoded.train, columns=names).assign(label=case.y_train)

    with global_seeds():  # torch draws weights for the new layers, which are then replaced
        module = network.as_torch()
    with global_seeds(int(case.rng.integers(2**31))), redirect_stdout(io.StringIO()):
        explainer = package.Explainer(module, package.Data(table, "label"), device="cpu")

        def solve(query: Query) -> np.ndarray | None:
            lower, upper = encoded.encoding.box(query.region)
            found = explainer.generate_counterfactuals(
                pd.Series(query.x, names),
                target_class=query.target,
                robustness_epsilon=epsilon,
                features_to_vary=[n for n, free in zip(names, lower < upper) if free],
                permitted_range={n: [low, high] for n, low, high in zip(names, lower, upper)},
                one_hot_groups=[
                    names[block]
                    for block in encoded.encoding.blocks.values()
                    if (lower[block] < upper[block]).any()
                ]
                or None,
                optimization_params={"learning_rate": 0.02, "max_iterations": _MOST_ITERATIONS},
                progress_bar=False,
            )
            return found[names].to_numpy(dtype=float)[0] if len(found) else None

        answer = encoded.solve_each(solve)
    encoded.meter.calls = np.nan  # the package differentiates its own copy of the model
    return answer

"""ElliCE (Turbal et al., 2025), through its authors' package."""

from __future__ import annotations

import io
from contextlib import redirect_stdout

import numpy as np
import pandas as pd

from ...._process import global_seeds
from ..case import Case
from ..encoded_case import Query
from ..method import NotApplicable
from .baseline_case import BaselineCase

# At this rate 100 steps cross a feature's range twice. The sparse mode spends them all on each set
# of features that is too small.
_RATE, _MOST_STEPS, _MOST_SPARSE_STEPS = 0.02, 300, 100


def ellice(case: Case, epsilon: float, *, sparsity: bool = False) -> pd.DataFrame:
    """`epsilon` is how much more training loss the models of its Rashomon set may have."""
    encoded = BaselineCase(case)
    network, package = encoded.network(1), encoded.package("ellice")
    if case.y_train.max() > 1:
        raise NotApplicable("it needs two classes")
    steps = _MOST_SPARSE_STEPS if sparsity else _MOST_STEPS
    names = [f"v{j}" for j in range(encoded.encoding.width)]
    table = pd.DataFrame(encoded.train, columns=names).assign(label=case.y_train)

    with global_seeds(int(case.rng.integers(2**31))), redirect_stdout(io.StringIO()):
        explainer = package.Explainer(
            network.as_torch(), package.Data(table, "label"), device="cpu"
        )

        def solve(query: Query) -> np.ndarray | None:
            lower, upper = query.lower, query.upper
            found = explainer.generate_counterfactuals(
                pd.Series(query.x, names),
                target_class=query.target,
                robustness_epsilon=epsilon,
                sparsity=sparsity,
                features_to_vary=[n for n, free in zip(names, lower < upper) if free],
                permitted_range={n: [low, high] for n, low, high in zip(names, lower, upper)},
                one_hot_groups=[
                    names[block]
                    for block in encoded.encoding.blocks.values()
                    if (lower[block] < upper[block]).any()
                ]
                or None,
                optimization_params={"learning_rate": _RATE, "max_iterations": steps},
                progress_bar=False,
            )
            return found[names].to_numpy(dtype=float)[0] if len(found) else None

        answer = encoded.solve_each(solve)
    encoded.meter.calls = np.nan  # the package differentiates its own copy of the model
    return answer

"""Search time and peak memory as rows and features grow. Each size runs in a new process."""

import resource
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from common import arguments, one_hot_pipeline, publish, split, timed
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression

from betarce_plugins import BetaRCE

SIZES = [
    ("adult", 1000, 14),
    ("adult", 10_000, 14),
    *(("synthetic", 100, d) for d in (10, 30, 100, 300)),
]


def measure(name, n_rows, n_features, data_dir):
    if name == "adult":
        X, rows, y, constraints = split(name, data_dir, n_train=5000)
        model = one_hot_pipeline("logistic", X).fit(X, y)
    else:
        X, y = make_classification(3000, n_features, n_informative=n_features // 2, random_state=0)
        model, rows, constraints = LogisticRegression(max_iter=2000).fit(X, y), X, None
    rce = BetaRCE(model, random_state=0).fit(X, y)
    # The factual as its own base is the most work: every row needs a full search.
    rows = rows[:n_rows]
    result, seconds = timed(lambda: rce.robustify(rows, rows, constraints=constraints))
    return {
        "data": name,
        "rows": n_rows,
        "features": n_features,
        "seconds": seconds,
        "certified": result.report["certified"].mean(),
        "peak_megabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
    }


if __name__ == "__main__":
    data_dir, records = arguments(__doc__).data_dir, []
    for size in SIZES:
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            records.append(process.submit(measure, *size, data_dir).result())
    publish("scale", records)

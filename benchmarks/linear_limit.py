"""For logistic models: our cost over that of the cheapest point of equal robustness.

Over 1,000 bootstrap models the logit at z has mean m(z) and spread s(z), and a robustness of r is
closely m(z) >= q s(z), a convex cone. For each of our results we find the cheapest point of the
cone whose robustness, counted on those models, equals the result's.
"""

import numpy as np
from common import NARROW, arguments, geometric_mean, publish, split
from scipy.optimize import minimize
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import MinMaxScaler

from betarce_plugins import BetaRCE

N_ROWS, N_MODELS = 20, 1000


def cheapest_in_cone(x, weights, q):
    """Minimise |z - x|_1 over the unit box, as z = x + up - down."""
    mean, covariance, d = weights.mean(axis=0), np.cov(weights.T), len(x)

    def slack(moves):
        z = np.append(x + moves[:d] - moves[d:], 1)
        spread = np.sqrt(z @ covariance @ z)
        gradient = (mean - q * covariance @ z / spread)[:d]
        return mean @ z - q * spread, np.concatenate([gradient, -gradient])

    found = minimize(
        lambda moves: (moves.sum(), np.ones(2 * d)),
        np.zeros(2 * d),
        jac=True,
        method="SLSQP",
        bounds=[(0, room) for room in np.maximum([*(1 - x), *x], 0)],
        constraints={"type": "ineq", "fun": lambda m: slack(m)[0], "jac": lambda m: slack(m)[1]},
        options={"maxiter": 300, "ftol": 1e-9},
    )
    return x + found.x[:d] - found.x[d:]


def robustness(z, weights):
    return (weights @ np.append(z, 1) > 0).mean()


def limit(x, weights, level):
    low, high = 0.0, 6.0
    for _ in range(12):
        q = (low + high) / 2
        enough = robustness(cheapest_in_cone(x, weights, q), weights) >= level
        low, high = (low, q) if enough else (q, high)
    return cheapest_in_cone(x, weights, high)


def measure(name, options):
    X, X_test, y, _ = split(name, options.data_dir)
    scaler = MinMaxScaler().fit(X)
    X, factuals = scaler.transform(X), scaler.transform(X_test[:N_ROWS])
    model = LogisticRegression().fit(X, y)
    rce = BetaRCE(model, random_state=0, **NARROW).fit(X, y)
    fresh = rce.sample_models(X, y, N_MODELS, random_state=0)
    weights = np.array([[*other.coef_[0], *other.intercept_] for other in fresh])
    signs = 1 - 2 * model.predict(factuals)
    # Two tasks: the whole way from the factual, and the way from a base on the boundary.
    bases = np.array([cheapest_in_cone(x, s * weights, 0) for x, s in zip(factuals, signs)])
    record = {"dataset": name}
    for task, starts in (("factual", factuals), ("base", bases)):
        result = rce.robustify(starts, target=(signs > 0).astype(int))
        ours = limits = 0.0
        for i, z in zip(result.counterfactuals.index, result.counterfactuals.to_numpy()):
            signed = signs[i] * weights
            ours += np.abs(z - starts[i]).sum()
            limits += np.abs(limit(starts[i], signed, robustness(z, signed)) - starts[i]).sum()
        record[f"from_{task}"] = ours / limits
    return record


if __name__ == "__main__":
    options = arguments(__doc__)
    names = ["diabetes", "fico", "breast_cancer", "wine_quality"]
    table = publish("linear_limit", [measure(name, options) for name in names])
    print(table[["from_factual", "from_base"]].agg(geometric_mean).round(3))

"""CARLA's methods before and after BetaRCE. Run it in the environment of scripts/test-carla."""

import os
import tempfile

import numpy as np
import torch
from carla import Benchmark
from carla import recourse_methods as methods
from carla.data.catalog import CsvCatalog
from carla.models.catalog import MLModelCatalog
from common import arguments, publish, timed

from betarce_plugins import Bootstrap, Constraints, Seed
from betarce_plugins.adapters.carla import EmpiricalRobustness, RobustRecourse
from betarce_plugins.adapters.carla.views import paired_counterfactuals
from betarce_plugins.benchmark import load_dataset

N_ROWS, N_FRESH = 12, 50
IMMUTABLE = {"german": ["age", "personal_status"], "diabetes": ["Age"]}
# The judges are trained on bootstraps and judge the very advice, which only CARLA's limits bind.
NARROW = {
    "changes": [Bootstrap(), Seed()],
    "tolerance": 0,
    "constraints": Constraints(changeable="all", realistic=False),
}
TRAINING = {
    "pytorch": {"learning_rate": 0.005, "epochs": 12, "batch_size": 64},
    "tensorflow": {"epochs": 25, "batch_size": 32},
    "sklearn": {},
}


def vae(model, **settings):
    layers = [len(model.feature_input_order), 32, 8]
    return {"data_name": "custom", "vae_params": {"layers": layers, "epochs": 20}, **settings}


WACHTER = {"loss_type": "MSE", "y_target": [1.0], "t_max_min": 0.05}
METHODS = {
    ("ann", "pytorch"): {
        "GrowingSpheres": methods.GrowingSpheres,
        "Wachter": lambda model: methods.Wachter(model, WACHTER),
        "Face": lambda model: methods.Face(model, {"mode": "knn", "fraction": 0.2}),
        "Dice": lambda model: methods.Dice(model, {"posthoc_sparsity_param": 0}),
        "CCHVAE": lambda model: methods.CCHVAE(model, vae(model, max_iter=200)),
        "Revise": lambda model: methods.Revise(model, model.data, vae(model, max_iter=200)),
    },
    ("forest", "sklearn"): {
        "FeatureTweak": lambda model: methods.FeatureTweak(model, {"eps": 0.1})
    },
    ("linear", "tensorflow"): {"GrowingSpheres": methods.GrowingSpheres},
}


def catalog(name, data_dir):
    data = load_dataset(name, data_dir)
    # The favourable class is 1 for CARLA: good credit, and no diabetes.
    data.X.assign(label=data.y if name == "german" else 1 - data.y).to_csv("data.csv", index=False)
    numbers = list(data.X.select_dtypes("number"))
    categories = [column for column in data.X if column not in numbers]
    encoding = "OneHot_drop_binary" if categories else "Identity"
    table = CsvCatalog(
        "data.csv", categories, numbers, IMMUTABLE[name], "label", "MinMax", encoding
    )
    if not categories:  # CARLA's methods and Benchmark ask even the identity encoder for names
        table.encoder.get_feature_names = lambda features: []
    return table


def faults(rows, factuals, data):
    """How many rows have a broken one-hot group or a changed immutable."""
    broken = np.zeros(len(rows), dtype=bool)
    for name in [*data.categorical, *data.immutables]:
        group = [
            c for c in rows if c == name or (name in data.categorical and c.startswith(f"{name}_"))
        ]
        if group and name in data.categorical:
            broken |= ~rows[group].isin([0, 1]).all(axis=1)
            broken |= (len(group) > 1) & (rows[group].sum(axis=1) != 1)
        if name in data.immutables:
            broken |= (rows[group] != factuals.loc[rows.index, group]).any(axis=1)
    return int(broken.sum())


class Recording:
    """A method that remembers its last answer, with a row for each factual."""

    def __init__(self, method, model):
        self.method, self.columns = method, model.feature_input_order

    def get_counterfactuals(self, factuals):
        found = paired_counterfactuals(self.method, factuals, self.columns)
        self.bases = found[self.columns].set_index(factuals.index)
        return self.bases


def measure(build, model, first, robustness):
    table = model.data.df_test
    factuals = table[model.predict_proba(table)[:, 1] < 0.5][:N_ROWS]
    if factuals.empty:  # the model rejects nobody, and CARLA's Benchmark would divide by zero
        return {"rows": 0}
    plain = Recording(build(model), model)
    method = RobustRecourse(plain, model, rce=first.rce)
    benchmark = Benchmark(model, method, factuals)
    # CARLA's other measures crash on a forest that ignores the data's categories, for any method.
    whole = model.model_type != "forest" or not model.data.categorical
    success = (benchmark.run_benchmark() if whole else benchmark.compute_success_rate())[
        "Success_Rate"
    ][0]
    report, rows = method.report_, method.result_.counterfactuals
    bases = plain.bases  # as the method returned them, before any repair
    found = (report["status"] != "no_counterfactual").sum()
    return {
        "rows": len(factuals),
        "found": found / len(factuals),
        "certified": report["certified"].sum() / max(found, 1),
        "before": robustness.get_evaluation(factuals, bases).mean()[0],
        "after": robustness.get_evaluation(rows, rows).mean()[0],
        "faults_before": faults(bases.dropna(), factuals, model.data),
        "faults_after": faults(rows, factuals, model.data),
        "carla_success_rate": success,
    }


def records(name, data_dir):
    np.random.seed(0)  # noqa: NPY002
    torch.manual_seed(0)
    data = catalog(name, data_dir)
    for (kind, backend), builders in METHODS.items():
        if (name, backend) == ("diabetes", "tensorflow"):
            continue  # in so few epochs it learns nothing, which fit refuses
        model = MLModelCatalog(data, kind, backend=backend, load_online=False)
        model.train(force_train=True, hidden_size=[32, 16], n_estimators=20, **TRAINING[backend])
        first = RobustRecourse(
            methods.GrowingSpheres(model), model, random_state=0, **NARROW, **TRAINING[backend]
        )
        robustness = EmpiricalRobustness(model, first.sample_models(N_FRESH, random_state=0))
        for method, build in builders.items():
            record = {"dataset": name, "model": f"{kind} ({backend})", "method": method}
            try:
                yield {**record, **measure(build, model, first, robustness)}
            except Exception as error:  # noqa: BLE001  (the table records it)
                yield {**record, "error": f"{type(error).__name__}: {error}"}


if __name__ == "__main__":
    folder = arguments(__doc__).data_dir
    folder = folder and os.path.abspath(folder)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["CF_MODELS"] = scratch
        os.chdir(scratch)
        table, _ = timed(lambda: [record for name in IMMUTABLE for record in records(name, folder)])
    publish("carla_methods", table)

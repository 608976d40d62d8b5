"""CARLA's Benchmark on Growing Spheres, alone and made robust. Needs Python 3.7 and CARLA."""

import os
import tempfile

from carla import Benchmark
from carla.data.catalog import CsvCatalog
from carla.models.catalog import MLModelCatalog
from carla.recourse_methods import GrowingSpheres
from sklearn.datasets import load_breast_cancer

from betarce_plugins.adapters.carla import EmpiricalRobustness, RobustRecourse

NUMBERS = ["mean texture", "worst area", "worst smoothness"]
TRAINING = {"learning_rate": 0.05, "epochs": 10, "batch_size": 64}

with tempfile.TemporaryDirectory() as scratch:
    os.environ["CF_MODELS"] = scratch  # where CARLA stores the model that it trains
    path = os.path.join(scratch, "tumours.csv")
    table = load_breast_cancer(as_frame=True).frame
    table["shape"] = (table["mean symmetry"] > 0.18).map({True: "uneven", False: "even"})
    table[[*NUMBERS, "shape", "target"]].to_csv(path, index=False)
    data = CsvCatalog(path, ["shape"], NUMBERS, immutables=["shape"], target="target")
    mlmodel = MLModelCatalog(data, "linear", backend="pytorch", load_online=False)
    mlmodel.train(force_train=True, **TRAINING)

factuals = data.df_test[mlmodel.predict_proba(data.df_test)[:, 1] < 0.5][:5]
plain = GrowingSpheres(mlmodel)
robust = RobustRecourse(plain, mlmodel, delta=0.8, random_state=0, **TRAINING)
print(Benchmark(mlmodel, robust, factuals).run_benchmark())

measure = EmpiricalRobustness(mlmodel, robust.sample_models(20, random_state=0))
for name, method in (("Growing Spheres", plain), ("with BetaRCE", robust)):
    shares = measure.get_evaluation(factuals, method.get_counterfactuals(factuals))
    print(f"{name}: robustness {shares['Empirical_Robustness'].mean():.2f}")

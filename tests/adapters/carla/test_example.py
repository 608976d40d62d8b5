import runpy

import pytest
from support import ROOT


@pytest.mark.slow
@pytest.mark.filterwarnings(
    "ignore:CUDA initialization:UserWarning",
    "ignore:Implicit dimension choice for softmax:UserWarning",
    "ignore:cannot re-order features for non dataframe input:UserWarning",
)
def test_the_example_runs(monkeypatch, tmp_path):
    pytest.importorskip("carla.recourse_methods", reason="CARLA runs on Python 3.7")
    monkeypatch.setenv("CF_MODELS", str(tmp_path))
    robust = runpy.run_path(str(ROOT / "examples" / "carla_benchmark.py"))["robust"]
    assert robust.report_["certified"].any()

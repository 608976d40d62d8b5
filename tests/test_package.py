import importlib
import re
import subprocess
import sys

import pytest
from support import ROOT

PUBLIC = ["", ".optimizers", ".plotting", ".benchmark", ".adapters.carla", ".adapters.toolkit"]


def test_importing_loads_no_optional_library():
    optional = {"dice_ml", "carla", "matplotlib", "cmaes", "dask", "torch", "lightgbm", "xgboost"}
    optional |= {"catboost", "imblearn", "keras", "numba", "polars", "skorch", "statsmodels"}
    imports = "; ".join(f"import betarce_plugins{module}" for module in [*PUBLIC, ".cli"])
    code = f"import sys; {imports}; print(sorted({optional} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


@pytest.mark.parametrize("module", PUBLIC)
def test_every_public_name_is_in_the_reference(module):
    reference = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    names = importlib.import_module(f"betarce_plugins{module}").__all__
    assert [name for name in names if not re.search(rf"`{name}\b", reference)] == []

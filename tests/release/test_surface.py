"""A program that was written against a release keeps working."""

import json
import sys

import pytest
import surface
from support import FIXTURES

RELEASED = json.loads((FIXTURES / "surface_0.1.0.json").read_text(encoding="utf-8"))
# DiCE 0.12 needs Python 3.9.
MODULES = [m for m in RELEASED["modules"] if sys.version_info >= (3, 9) or "dice" not in m]

# The first means the same to a released program. The changelog has the others' upgrade step.
NEW_DEFAULTS = {
    ("RobustDice.generate_counterfactuals", "desired_class"): "None",
    ("RobustDice.robustify", "features_to_vary"): "None",
    ("RobustDice.tradeoff", "features_to_vary"): "None",
}


def assert_extends(now, then, where):
    """Every call that bound to the parameters `then` binds in the same way `now`."""
    then = [[name, kind, NEW_DEFAULTS.get((where, name), default)] for name, kind, default in then]
    positional = [p for p in then if p[1] == "POSITIONAL_OR_KEYWORD"]
    assert now[: len(positional)] == positional, where
    assert [p for p in then if p not in now] == [], where
    assert [p for p in now if p not in then and p[2] is None and "VAR" not in p[1]] == [], where


@pytest.mark.parametrize("module", MODULES)
def test_every_released_name_keeps_its_signature(module):
    if module.endswith("dice"):
        pytest.importorskip("dice_ml")
    names = surface.names_of(module)
    for name, then in RELEASED["modules"][module].items():
        now = names[name]
        assert_extends(now.get("parameters", []), then.get("parameters", []), name)
        for method, parameters in then.get("methods", {}).items():
            assert_extends(now["methods"][method], parameters, f"{name}.{method}")
        for part in ("attributes", "keys"):
            assert set(then.get(part, ())) <= set(now.get(part, ())), name


@pytest.mark.parametrize("command", RELEASED["commands"])
def test_every_released_flag_keeps_its_meaning(command):
    now, then = surface.commands()[command], RELEASED["commands"][command]
    assert {flag: now.get(flag) for flag in then} == then


def test_the_report_keeps_its_columns(lender):
    result = lender.rce.robustify(lender.bases, lender.factuals)
    released = """position status certified guarantee target agreeing n_models lower_bound
        distance_to_base n_changed cost_before cost_after n_candidates n_predictions detail"""
    assert [name for name in result.report if name in released.split()] == released.split()
    assert list(result.changes()) == ["position", "feature", "factual", "base", "robust"]
    assert list(result.survival(lender.model)) == ["position", "base", "robust"]

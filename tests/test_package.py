"""The public names: they import lightly, and each is listed and documented."""

import dataclasses
import doctest
import inspect
import re
import subprocess
import sys

import pytest
from public_names import MODULES, NOT_CONSTRUCTED, members_of, names_in
from support import ROOT

# DiCE's adapter subclasses DiCE's explainer, so it alone must import its host.
WITHOUT_DICE = [module for module in MODULES if not module.endswith("dice")]


def documented(module):
    """Each public class, function, method and property, by name."""
    if module.endswith("dice"):
        pytest.importorskip("dice_ml")
    for name, value in names_in(module).items():
        if inspect.isclass(value) or inspect.isfunction(value):
            yield name, value
        for member in members_of(name, value):
            yield f"{name}.{member}", getattr(value, member)


def gaps_in(name, value):
    text = value.__doc__ or ""
    if not text or text.startswith(f"{name}("):  # a dataclass makes one up
        return ["a docstring"]
    if isinstance(value, property) or "as `Optimizer.start` does" in text:
        return []
    if name in NOT_CONSTRUCTED or (inspect.isclass(value) and issubclass(value, Exception)):
        fields = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
        names, code = [field.name for field in fields], None
    else:
        names = list(inspect.signature(value).parameters)
        code = getattr(value, "__post_init__", value.__init__) if inspect.isclass(value) else value
    names = [own for own in names if own != "self" and not own.startswith("_")]
    gaps = [own for own in names if not re.search(rf"^ +\**{own}:", text, re.M)]
    # Without arguments, the first line says what comes back.
    if names and inspect.isroutine(value) and value.__annotations__["return"] != "None":
        gaps += [] if "Returns:" in text else ["its result"]
    is_written = getattr(getattr(code, "__code__", None), "co_filename", "").endswith(".py")
    if is_written and re.search(r"^ +raise ", inspect.getsource(code), re.M):
        gaps += [] if "Raises:" in text else ["its errors"]
    return gaps


@pytest.mark.slow
def test_importing_loads_no_optional_library():
    optional = {"dice_ml", "carla", "matplotlib", "cmaes", "dask", "torch", "lightgbm", "xgboost"}
    optional |= {"catboost", "imblearn", "keras", "numba", "polars", "skorch", "statsmodels"}
    optional |= {"ellice", "ftfy", "treecf"}
    imports = "; ".join(f"import {module}" for module in [*WITHOUT_DICE, "betarce_plugins.cli"])
    code = f"import sys; {imports}; print(sorted({optional} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


@pytest.mark.parametrize("module", MODULES)
def test_every_public_name_is_in_the_index(module):
    index = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    names = [*(name.rpartition(".")[2] for name, _ in documented(module)), *names_in(module)]
    assert [name for name in names if not re.search(rf"[`.]{name}\b", index)] == []


@pytest.mark.parametrize("module", MODULES)
def test_every_public_name_documents_its_arguments_result_and_errors(module):
    gaps = {name: gaps_in(name, value) for name, value in documented(module)}
    assert {name: own for name, own in gaps.items() if own} == {}


@pytest.mark.slow
def test_the_docstrings_examples_run():
    runner, parser = doctest.DocTestRunner(), doctest.DocTestParser()
    for module in MODULES:
        for name, value in documented(module):
            runner.run(parser.get_doctest(value.__doc__, names_in(module), name, None, None))
    failed, attempted = runner.summarize()
    assert attempted > 30 and not failed

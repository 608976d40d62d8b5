"""The manual's code runs, a page at a time, and prints what the page shows."""

import difflib
import re
import runpy
import sys

import pytest
from show_outputs import EXAMPLE, PAGES, output_of
from support import ROOT


def need(code):
    if "dice_ml" in code and sys.version_info < (3, 9):
        pytest.skip("DiCE 0.12 needs Python 3.9")
    for library in re.findall(
        r"^import (dice_ml|matplotlib|lightgbm|xgboost|statsmodels)", code, re.M
    ):
        pytest.importorskip(library)


def examples(page):
    return EXAMPLE.findall(page.read_text(encoding="utf-8"))


def likeness(printed, shown):
    """Of the words alone, since other versions of the libraries give slightly other numbers."""
    words = (re.findall(r"[A-Za-z_]+", text) for text in (printed, shown))
    return difflib.SequenceMatcher(None, *words, autojunk=False).ratio()


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.stem)
def test_a_pages_code_prints_what_it_shows(page, tmp_path, monkeypatch):
    need("\n".join(code for code, _ in examples(page)))
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for code, shown in examples(page):
        printed = output_of(code, names)
        if printed is not None:
            stale = f"Run scripts/show_outputs.py. This now prints:\n{printed}"
            assert bool(printed) == bool(shown) and likeness(printed, shown) > 0.6, stale


def test_the_authors_example_is_short():
    (code, shown), *_ = examples(ROOT / "docs" / "own-benchmark.md")
    assert len(code.splitlines()) <= 40 and r"\begin{tabular}" in shown


def test_the_tutorial_runs_and_is_stored_with_its_outputs(tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND")  # so that the kernel shows its plots
    need("import dice_ml\nimport lightgbm")
    nbclient, nbformat = map(pytest.importorskip, ("nbclient", "nbformat"))
    notebook = nbformat.read(ROOT / "docs" / "tutorial.ipynb", 4)

    def outputs():
        cells = (cell for cell in notebook.cells if cell.cell_type == "code")
        return [
            {o.output_type for o in cell.outputs if o.get("name") != "stderr"} for cell in cells
        ]

    stored = outputs()
    nbclient.execute(notebook, cwd=str(tmp_path))
    assert outputs() == stored
    assert {path.name for path in tmp_path.iterdir()} == {"lender.betarce", "review.html"}


def test_the_lender_example(tmp_path, monkeypatch):
    script = ROOT / "examples" / "lender.py"
    need(script.read_text(encoding="utf-8"))
    monkeypatch.chdir(tmp_path)
    assert runpy.run_path(str(script))["result"].report["certified"].mean() > 0.9
    assert (tmp_path / "lender.png").exists()

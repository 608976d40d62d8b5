"""The manual's code runs, a page at a time, and prints what the page shows."""

import difflib
import math
import re
import runpy
import sys

import pytest
from show_outputs import EXAMPLE, PAGES, output_of
from support import ROOT

# The manual shows eval_set, which every version of LightGBM takes.
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:The argument 'eval_set'")]
pytestmark += [pytest.mark.filterwarnings("ignore:.* people have certified advice")]
FIGURE = r"-?\d+(?:,\d{3})*(?:\.\d+)?"


def need(code):
    if "dice_ml" in code and sys.version_info < (3, 9):
        pytest.skip("DiCE 0.12 needs Python 3.9")
    for library in re.findall(
        r"^import (dice_ml|matplotlib|lightgbm|xgboost|statsmodels)", code, re.M
    ):
        pytest.importorskip(library)


def examples(page):
    return EXAMPLE.findall(page.read_text(encoding="utf-8"))


def is_alike(printed, shown):
    """Another processor or version of a library may change a few words, and a few figures."""
    ours, theirs = (re.findall(rf"{FIGURE}|[A-Za-z_]+", text) for text in (printed, shown))
    words = ([re.sub(FIGURE, "#", token) for token in tokens] for tokens in (ours, theirs))
    matcher = difflib.SequenceMatcher(None, *words, autojunk=False)
    pairs = [
        (ours[i + k], theirs[j + k]) for i, j, n in matcher.get_matching_blocks() for k in range(n)
    ]
    figures = [
        [float(text.replace(",", "")) for text in pair]
        for pair in pairs
        if re.match(FIGURE, pair[0])
    ]
    n_close = sum(math.isclose(*pair, rel_tol=0.03) for pair in figures)
    return matcher.ratio() > 0.6 and n_close >= 0.75 * len(figures)


def test_swapped_figures_are_noticed():
    line = "{}: the worst row holds on {}%\n"
    shown = line.format("rounded", 88) + line.format("stepped", 93)
    assert is_alike(line.format("rounded", 87) + line.format("stepped", 93), shown)
    assert not is_alike(line.format("rounded", 93) + line.format("stepped", 88), shown)


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.stem)
def test_a_pages_code_prints_what_it_shows(page, tmp_path, monkeypatch):
    need("\n".join(code for code, _ in examples(page)))
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for code, shown in examples(page):
        printed = output_of(code, names)
        if printed is not None:
            stale = f"Run scripts/show_outputs.py. This now prints:\n{printed}"
            assert is_alike(printed, shown), stale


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
    assert {"lender.betarce", "advice.csv", "review.html"} < {p.name for p in tmp_path.iterdir()}


def test_the_lender_example(tmp_path, monkeypatch):
    script = ROOT / "examples" / "lender.py"
    need(script.read_text(encoding="utf-8"))
    monkeypatch.chdir(tmp_path)
    assert runpy.run_path(str(script))["result"].report["certified"].mean() > 0.9
    assert (tmp_path / "lender.png").exists()

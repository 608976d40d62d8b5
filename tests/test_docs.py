"""The manual's code runs, a page at a time."""

import re
import runpy
import sys

import pytest
from support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def need(code):
    if "dice_ml" in code and sys.version_info < (3, 9):
        pytest.skip("DiCE 0.12 needs Python 3.9")
    for library in re.findall(
        r"^import (dice_ml|torch|matplotlib|skorch|lightgbm|xgboost|statsmodels|catboost)",
        code,
        re.M,
    ):
        pytest.importorskip(library)


def programs():
    for page in PAGES:
        light = [block for block in blocks(page) if not re.search("torch|catboost|imblearn", block)]
        if light:
            yield pytest.param("\n".join(light), id=page.stem)
        if light != blocks(page):
            yield pytest.param("\n".join(blocks(page)), id=f"{page.stem}-torch")


@pytest.mark.parametrize("code", list(programs()))
def test_a_pages_code_runs(code, tmp_path, monkeypatch):
    need(code)
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    exec(code, names)
    assert {"rce", "result", "results", "explanations"} & set(names)


def test_the_lender_example(tmp_path, monkeypatch):
    script = ROOT / "examples" / "lender.py"
    need(script.read_text(encoding="utf-8"))
    monkeypatch.chdir(tmp_path)
    assert runpy.run_path(str(script))["result"].report["certified"].mean() > 0.9
    assert (tmp_path / "lender.png").exists()


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CONTRIBUTING.md"], ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []

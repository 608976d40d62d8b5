"""A program that follows the manual of 0.2.0 keeps running, after the changelog's upgrade steps."""

from pathlib import Path

import pytest

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]
PAGES = sorted((Path(__file__).parent / "examples_0.2.0").glob("*.txt"))
# For a page, each text to replace. Every entry has a line under "Upgrading" in the changelog.
UPGRADES = {
    "architecture": {"BetaRCE(model, ": "BetaRCE(model, target=1, "},
    "guide": {"BetaRCE(model, ": "BetaRCE(model, target=1, "},
    "pitfalls": {"sample_weight=given": 'sample_weight=given, accept=["mismatch"]'},
}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_released_page_runs(page, tmp_path, monkeypatch):
    code = page.read_text(encoding="utf-8")
    for library in ("dice_ml", "skorch"):
        if f"import {library}" in code:
            pytest.importorskip(library)
    for old, new in UPGRADES.get(page.stem, {}).items():
        assert old in code
        code = code.replace(old, new)
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    exec(compile(code, page.name, "exec"), names)
    assert len(names) > 2

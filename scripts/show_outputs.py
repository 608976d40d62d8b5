"""Run the manual's examples, and write what each prints below it: show_outputs.py [PAGE ...]"""

import contextlib
import importlib.util
import io
import os
import re
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```python\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?", re.M | re.S)


def output_of(code, names):
    """What an example prints, in the names of its page. None if it needs a missing library."""
    if "import torch" in code and not importlib.util.find_spec("torch"):
        return None  # no later example builds on that one
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(code, names)
    return "".join(f"{line.rstrip()}\n" for line in printed.getvalue().rstrip().splitlines())


def refresh(page):
    names = {"__name__": "__main__"}

    def with_output(example):
        printed = output_of(example[1], names)
        printed = example[2] if printed is None else printed
        return f"```python\n{example[1]}```\n" + (f"\n```text\n{printed}```\n" if printed else "")

    page.write_text(EXAMPLE.sub(with_output, page.read_text(encoding="utf-8")), encoding="utf-8")


if __name__ == "__main__":
    pages = [Path(name).resolve() for name in sys.argv[1:]] or PAGES
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for page in pages:
            refresh(page)
        os.chdir(ROOT)

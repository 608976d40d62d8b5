"""Build the manual into site/. A broken link or a malformed docstring is an error.

The pages are copied with the files that they link to, in the repository's own layout, so that the
same links work on the site and in plain Markdown.
"""

import inspect
import re
import shutil
import subprocess
import sys
from pathlib import Path

from nbconvert import MarkdownExporter
from public_names import MODULES, NOT_CONSTRUCTED, members_of, names_in

ROOT = Path(__file__).resolve().parents[1]
STAGE = ROOT / "build" / "pages"


def copy_pages():
    shutil.rmtree(STAGE, ignore_errors=True)
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        text = page.read_text(encoding="utf-8")
        for link in re.findall(r"\]\((?!http)([^)#]+)", text):
            source = (page.parent / link).resolve()
            if source.is_file() and source.suffix != ".md":
                write(source.relative_to(ROOT), source.read_bytes())
        write(page.relative_to(ROOT), text.replace("tutorial.ipynb)", "tutorial.md)").encode())


def render_tutorial():
    text, resources = MarkdownExporter().from_filename(str(ROOT / "docs" / "tutorial.ipynb"))
    # The theme styles only tables that have no class.
    text = text.replace('<table border="1" class="dataframe">', "<table>")
    write("docs/tutorial.md", f"{text}\n\n[Download the notebook](tutorial.ipynb)\n".encode())
    for name, picture in resources["outputs"].items():
        write(f"docs/{name}", picture)


def write_reference(module):
    """mkdocstrings fills each entry in from the docstrings."""
    lines = [f"# {module}"]
    for name, value in names_in(module).items():
        lines += ["", f"::: {module}.{name}"]
        if inspect.isclass(value):
            lines += [
                "    options:",
                f"      members: {members_of(name, value)}",
                f"      merge_init_into_class: {name not in NOT_CONSTRUCTED}",
            ]
    write(f"reference/{module}.md", "\n".join(lines).encode())


def write(path, content):
    (STAGE / path).parent.mkdir(parents=True, exist_ok=True)
    (STAGE / path).write_bytes(content)


if __name__ == "__main__":
    copy_pages()
    render_tutorial()
    for module in MODULES:
        write_reference(module)
    sys.exit(subprocess.call([sys.executable, "-m", "mkdocs", "build", "--strict"], cwd=ROOT))

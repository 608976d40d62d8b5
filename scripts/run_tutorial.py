"""Run the tutorial, and store its outputs without progress bars, warnings and timings."""

import tempfile
from pathlib import Path

import nbclient
import nbformat

PATH = Path(__file__).resolve().parents[1] / "docs" / "tutorial.ipynb"

if __name__ == "__main__":
    notebook = nbformat.read(PATH, 4)
    with tempfile.TemporaryDirectory() as scratch:
        nbclient.execute(notebook, cwd=scratch)
    for cell in notebook.cells:
        cell.metadata.clear()
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
    nbformat.write(notebook, PATH)

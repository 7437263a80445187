from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parent.parent / "notebooks").glob("*.ipynb"))
EXPECTED = {
    "1-quick-start": "Northgate Works",
    "2-explore": "bertqa explorer",
    "3-inside": "propolis",
    "4-latency": "per loop",
    "5-your-own-engine": "works (fp32)",
    "6-evaluate": "five years",
}


@pytest.mark.hub
@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs_top_to_bottom(path, tmp_path):
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(notebook, timeout=900, resources={"metadata": {"path": tmp_path}}).execute()
    assert EXPECTED[path.stem] in str([cell.get("outputs") for cell in notebook.cells])

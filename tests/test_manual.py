"""The docs' samples, the notebooks and the experiments all run; imports point one way."""

import ast
import os
import re
import runpy
import shutil
import sys

import nbformat
import pytest
from nbclient import NotebookClient
from support import ROOT

import jaxbandit as jb

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
LAYERS = [
    "core",
    "known",
    "bounds",
    "policies",
    "storage",
    "engine",
    "recursion",
    "search",
    "planning",
    "plot",
    "cli",
]


def samples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if samples(page)], ids=lambda page: page.name
)
def test_code_samples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(ROOT / "tests/data/plan.json", tmp_path)
    (tmp_path / "samples.py").write_text("\n".join(samples(page)))
    assert "jb" in runpy.run_path("samples.py")


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\(([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page.name, target)


def test_the_api_page_names_everything_public():
    text = (ROOT / "docs/api.md").read_text() + (ROOT / "docs/policies.md").read_text()
    assert [name for name in jb.__all__ if not re.search(rf"`{name}\b", text)] == []


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_notebooks(path, tmp_path, monkeypatch):
    monkeypatch.setenv("JAXBANDIT_QUICK", "1")
    monkeypatch.setenv("PATH", f"{os.path.dirname(sys.executable)}{os.pathsep}{os.environ['PATH']}")  # noqa: PTH120
    monkeypatch.delenv("MPLBACKEND")
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)


def test_imports_point_down_the_layers():
    for path in (ROOT / "jaxbandit").rglob("*.py"):
        layer = path.relative_to(ROOT / "jaxbandit").parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text())):
            if (
                layer in LAYERS
                and isinstance(node, ast.ImportFrom)
                and node.module.startswith("jaxbandit")
            ):
                for used in node.module.split(".")[1:2] or [name.name for name in node.names]:
                    assert LAYERS.index(used) <= LAYERS.index(layer), (path.name, used)

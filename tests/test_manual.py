"""The docs' samples print what they say, links hold, notebooks run and imports point one way."""

import ast
import collections
import inspect
import os
import re
import runpy
import shutil
import sys

import nbformat
import pytest
from nbclient import NotebookClient
from reference.figures import NUMBER, rounds_to
from support import ROOT

import jaxbandit as jb

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
LAYERS = [
    *("utils", "numerics", "bandits", "model"),
    *("known", "bounds", "statistics", "policies", "storage"),
    *("simulation", "recursion", "risk", "games", "tuning", "planning"),
    *("benchmark", "plot", "cli"),
]
# These may use the root package's lazy names. The rest may take only `__version__` from it.
ABOVE_THE_API = ["plot", "cli"]


def samples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def misquoted(path):
    """Run a script. Returns the `print` lines whose comment quotes figures that they did not print.

    The figures must come in the order printed, and may skip some.
    """
    printed = collections.defaultdict(list)

    def record(*values):
        text = " ".join(map(str, values))
        printed[inspect.currentframe().f_back.f_lineno] += NUMBER.findall(text)

    runpy.run_path(str(path), {"print": record})
    wrong = []
    for number, line in enumerate(path.read_text().splitlines(), 1):
        code, _, comment = line.partition("  # ")
        values = map(float, printed[number])
        if "print(" in code and not all(
            any(rounds_to(value, figure) for value in values) for figure in NUMBER.findall(comment)
        ):
            wrong.append((line, printed[number]))
    return wrong


@pytest.mark.parametrize(
    "page", [page for page in PAGES if samples(page)], ids=lambda page: page.name
)
def test_code_samples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(ROOT / "tests/data/plan.json", tmp_path)
    (tmp_path / "samples.py").write_text("\n".join(samples(page)))
    assert misquoted(tmp_path / "samples.py") == []


@pytest.mark.parametrize(
    ("comment", "mistakes"),
    [
        ("11.88 lost, at rates 0.531 and 0.469", 0),
        ("11.89 lost, at rates 0.531 and 0.469", 1),
        ("11.88 lost, at rates 0.469 and 0.531", 1),
    ],
)
def test_a_misquoted_figure_is_found(tmp_path, comment, mistakes):
    (tmp_path / "samples.py").write_text(f"print(11.8814, [0.5308, 0.4692])  # {comment}")
    assert len(misquoted(tmp_path / "samples.py")) == mistakes


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def broken_links(page):
    broken = []
    for link in re.findall(r"""(?:\]\(|src=")(?!https?:)([^)"]+)""", prose(page)):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    return broken


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    assert broken_links(page) == []


def test_a_broken_link_is_found(tmp_path):
    good, bad = ["a.md#one-two", "#one-two"], ["b.md", "a.md#one", "#a-comment"]
    links = " ".join(f"[here]({link})" for link in good + bad)
    (tmp_path / "a.md").write_text(f"## One, `two`\n{links}\n```sh\n# A comment\n```\n")
    assert broken_links(tmp_path / "a.md") == bad


def test_the_api_page_names_everything_public():
    text = (ROOT / "docs/api.md").read_text() + (ROOT / "docs/policies.md").read_text()
    assert [name for name in jb.__all__ if not re.search(rf"`{name}\b", text)] == []


@pytest.mark.parametrize(
    "path",
    [
        pytest.param(path, id=path.stem, marks=pytest.mark.slow if number else ())
        for number, path in enumerate(sorted(ROOT.glob("notebooks/*.ipynb")))
    ],
)
def test_notebooks(path, tmp_path, monkeypatch):
    monkeypatch.setenv("JAXBANDIT_QUICK", "1")
    monkeypatch.setenv("PATH", f"{os.path.dirname(sys.executable)}{os.pathsep}{os.environ['PATH']}")  # noqa: PTH120
    monkeypatch.delenv("MPLBACKEND")
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)


def upward_imports(source, module):
    """The names that a module, given as its path's parts, takes from layers above its own."""
    layer, nodes = module[1], list(ast.walk(ast.parse(source)))
    used, roots = [], set()
    for node in nodes:
        if isinstance(node, ast.ImportFrom):
            origin = [*module[: -node.level], *filter(None, [node.module])]
            used += [".".join([*origin, name.name]) for name in node.names]
        elif isinstance(node, ast.Import):
            used += [name.name for name in node.names]
            # `import jaxbandit.model` binds the root package too.
            for name in node.names:
                if (name.name if name.asname else name.name.split(".")[0]) == "jaxbandit":
                    roots.add(name.asname or "jaxbandit")
    for node in nodes:
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", None) in roots:
            used.append(f"jaxbandit.{node.attr}")
    allowed = {"__version__", *LAYERS[: LAYERS.index(layer) + 1]}
    if layer in ABOVE_THE_API:
        allowed.update(jb.__all__)
    return {name.split(".")[1] for name in used if name.startswith("jaxbandit.")} - allowed


def test_imports_point_down_the_layers():
    for path in (ROOT / "jaxbandit").rglob("*.py"):
        module = path.relative_to(ROOT).with_suffix("").parts
        if module[1] not in ("__init__", "__main__"):
            assert upward_imports(path.read_text(), module) == set(), module


@pytest.mark.parametrize(
    ("source", "found"),
    [
        ("from jaxbandit.tuning.tune import tune", {"tuning"}),
        ("from jaxbandit import plot, known", {"plot"}),
        ("from ..tuning import tune; from . import job", {"tuning"}),
        ("import jaxbandit.tuning.tune as tune", {"tuning"}),
        ("import jaxbandit as jb; jb.tune", {"tune"}),
        ("import jaxbandit.model; jaxbandit.tune", {"tune"}),
        ("import jaxbandit; jaxbandit.__version__", set()),
    ],
)
def test_an_upward_import_is_found(source, found):
    assert upward_imports(source, ("jaxbandit", "simulation", "runner")) == found

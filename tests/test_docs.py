"""Runs the examples in docstrings and in the manual's pycon blocks."""

import ast
import importlib
import re
from pathlib import Path

import pytest
from doctests import run_examples, run_page

import aia_core

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "examples/README.md", *sorted(ROOT.glob("docs/*.md"))]


def docstrings_with_examples():
    found = {f"aia_core.{name}": getattr(aia_core, name).__doc__ for name in aia_core.__all__}
    for path in sorted((ROOT / "src/aia").rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.FunctionDef | ast.ClassDef) and ">>>" in (ast.get_docstring(node) or ""):
                found[f"{path.stem}.{node.name}"] = ast.get_docstring(node)
    return found


@pytest.mark.parametrize(("name", "text"), docstrings_with_examples().items(), ids=docstrings_with_examples())
def test_docstring(name, text):
    run_examples(text, name)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```pycon" in page.read_text("utf-8")], ids=lambda p: p.name
)
def test_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_page(page.read_text("utf-8"), page.name)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("module", ["aia", "aia.server", "aia.sklearn", "aia_core"])
def test_every_public_name_has_a_page_of_the_site(module):
    listed = (ROOT / "docs" / "reference.rst").read_text("utf-8").split()
    names = [f"{module}.{name}" for name in importlib.import_module(module).__all__]
    assert [name for name in names if name not in listed] == []


def test_the_overview_names_every_primitive():
    page = (ROOT / "docs" / "core.md").read_text("utf-8")
    assert [name for name in aia_core.__all__ if f"`{name}" not in page] == []

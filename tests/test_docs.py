"""Runs the examples in docstrings and in the manual's pycon blocks."""

import doctest
import re
from pathlib import Path

import pytest

import aia
import aia_core

ROOT = Path(__file__).parents[1]
DOCUMENTED = [getattr(aia_core, name) for name in aia_core.__all__] + [aia.Codebook, aia.salient_mask]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def run_examples(text, name):
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
    result = runner.run(doctest.DocTestParser().get_doctest(text, {}, name, name, 0))
    assert result.attempted
    assert not result.failed


@pytest.mark.parametrize("thing", DOCUMENTED, ids=lambda thing: thing.__name__)
def test_docstring(thing):
    run_examples(thing.__doc__, thing.__name__)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```pycon" in page.read_text()], ids=lambda p: p.name
)
def test_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_examples("\n".join(re.findall(r"```pycon\n(.*?)```", page.read_text(), re.S)), page.name)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_names_every_public_function():
    page = (ROOT / "docs" / "core.md").read_text()
    assert [name for name in aia_core.__all__ if f"`{name}" not in page] == []

"""Makes a site of the repository's Markdown and the docstrings:  sphinx-build -W -c docs . build/site"""

import re
from pathlib import Path

from sphinx.application import Sphinx

import aia

project = "aia"
release = aia.__version__
extensions = ["myst_parser", "sphinx.ext.autosummary", "sphinx.ext.napoleon", "sphinx_click"]

root_doc = "README"
include_patterns = ["*.md", "docs/*.md", "docs/*.rst", "docs/api/*", "examples/*.md", "bench/labels/*.md"]
exclude_patterns = [".*", "build", "src", "tests", "bench/.peers"]
templates_path = [str(Path(__file__).with_name("_templates"))]
myst_heading_anchors = 3
smartquotes = False  # It would turn the two hyphens of an option into a dash.

default_role = "py:obj"
autodoc_typehints = "none"  # The docstrings give the types, with their shapes.
autodoc_member_order = "bysource"
napoleon_google_docstring = False
napoleon_use_ivar = True

html_theme = "furo"
html_additional_pages = {"index": "start.html"}
html_show_copyright = False


def add_contents(app: Sphinx, name: str, source: list[str]) -> None:
    """The README's table of pages is the site's table of contents too."""
    if name == root_doc:
        entries = re.findall(r"^\| \[(.+?)\]\((.+?)\.(?:md|rst)\)", source[0], re.MULTILINE)
        lines = [f"{title.replace('`', '')} <{page}>" for title, page in entries]
        source[0] += "\n".join(["", "```{toctree}", ":hidden:", *lines, "```"])
    if name == "bench/labels/README":
        source[0] = "---\norphan: true\n---\n" + source[0]


def is_scikit_learns(app: Sphinx, kind: str, name: str, member: object, *_: object) -> bool | None:
    """scikit-learn's own manual describes what the estimators inherit. None leaves it to Sphinx."""
    module = getattr(member, "__module__", None) or ""
    return module.startswith("sklearn.") or None


def setup(app: Sphinx) -> None:
    app.connect("autodoc-skip-member", is_scikit_learns)
    app.connect("source-read", add_contents)

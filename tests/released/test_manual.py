"""The examples of the released manual and docstrings still run, and its names and options still exist."""

import ast
import os
import re
import subprocess
from pathlib import Path
from pkgutil import resolve_name

import pytest
from examples import run_examples, run_page

RELEASE = "404ea03"
PAGES = "core", "evaluation", "methods", "python", "server"
SOURCES = (
    *(
        f"aia_core/{name}.pyx"
        for name in ("color", "distance", "fisher", "histogram", "local", "quantize", "sift", "tagprop")
    ),
    *(f"aia/{name}.py" for name in ("codebook", "saliency", "evaluation/metrics", "regions/locating")),
)
COMMANDS = "annotate", "compare", "demo", "evaluate", "explain", "locate", "search", "serve", "train", "untag"


def released(path):
    command = ["git", "show", f"{RELEASE}:{path}"]
    result = subprocess.run(command, cwd=Path(__file__).parent, capture_output=True, encoding="utf-8")
    if result.returncode:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs a clone with commit {RELEASE}")
    return result.stdout


@pytest.mark.parametrize("page", PAGES)
def test_pages(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_page(released(f"docs/{page}.md"), page)


@pytest.mark.parametrize("source", SOURCES)
def test_docstrings(source):
    run_examples("\n\n".join(re.findall(r'"""(.*?)"""', released(f"src/{source}"), re.S)), source)


@pytest.mark.parametrize("package", ["aia", "aia_core"])
def test_top_level_names(package):
    names = ast.literal_eval(
        re.search(r"__all__ = (\[.*?\])", released(f"src/{package}/__init__.py"), re.S)[1]
    )
    assert all(callable(resolve_name(f"{package}:{name}")) for name in names)


def test_deeper_names():
    names = "io.feature_files:read_features", "io.feature_files:read_vectors", "report:write_page"
    assert all(callable(resolve_name(f"aia.{name}")) for name in names)


@pytest.mark.parametrize("command", COMMANDS)
def test_options(run, command):
    options = set(re.findall(r'"(--[a-z-]+)"', released(f"src/aia/cli/{command}.py"))) | {"--help"}
    assert options <= set(re.findall(r"--[a-z-]+", run(command, "--help").stdout))

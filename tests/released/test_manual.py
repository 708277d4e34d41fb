"""The examples of the released manuals and docstrings still run, and their names and options still exist."""

import ast
import os
import re
import shutil
import subprocess
from pathlib import Path
from pkgutil import resolve_name

import pytest
from doctests import run_examples, run_page

COMMITS = {"0.1.0": "404ea03", "0.2.0": "1bc520f"}
PAGES = "core", "evaluation", "methods", "python", "server"
DEEPER_NAMES = "io.feature_files:read_features", "io.feature_files:read_vectors", "report:write_page"


def git(release, command, *arguments):
    if not (shutil.which("git") or os.environ.get("CI")):
        pytest.skip("git is missing")
    result = subprocess.run(
        ["git", command, *arguments], cwd=Path(__file__).parents[2], capture_output=True, encoding="utf-8"
    )
    if result.returncode:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs a clone with the release {release}")
    return result.stdout


def released(release, path):
    return git(release, "show", f"{COMMITS[release]}:{path}")


def files_with(release, text, folder):
    """The files of a release's folder that hold the text."""
    lines = git(release, "grep", "-l", "-F", text, COMMITS[release], "--", folder).splitlines()
    return [line.partition(":")[2] for line in lines]


@pytest.mark.parametrize("page", PAGES)
def test_pages(release, page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_page(released(release, f"docs/{page}.md"), page)


def test_docstrings(release):
    for path in files_with(release, ">>>", "src"):
        docstrings = re.findall(r'"""(.*?)"""', released(release, path), re.S)
        run_examples("\n\n".join(docstrings), path)


@pytest.mark.parametrize("package", ["aia", "aia_core"])
def test_top_level_names(release, package):
    source = released(release, f"src/{package}/__init__.py")
    for name in ast.literal_eval(re.search(r"__all__ = (\[.*?\])", source, re.S)[1]):
        assert callable(resolve_name(f"{package}:{name}"))


@pytest.mark.parametrize("name", DEEPER_NAMES)
def test_deeper_names(name):
    assert callable(resolve_name(f"aia.{name}"))


def test_options(release, run):
    for path in files_with(release, "@click.command", "src/aia/cli"):
        options = set(re.findall(r'"(--[a-z-]+)"', released(release, path))) | {"--help"}
        offered = set(re.findall(r"--[a-z-]+", run(Path(path).stem, "--help").stdout))
        assert options - offered == set(), path

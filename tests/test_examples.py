"""Runs the programs in examples/, on drawn scenes and on a folder."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PROGRAMS = ["tagging.py", "retrieval.py", "classifier.py", "colour_search.py"]


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    shutil.copytree(Path(__file__).parents[1] / "examples", folder, dirs_exist_ok=True)
    subprocess.run([sys.executable, "setup.py", "--quiet", "build_ext", "--inplace"], cwd=folder, check=True)
    return folder


@pytest.fixture(scope="module")
def skies(scenes, tmp_path_factory):
    """A subfolder for each of three skies, with the litter that folders have."""
    folder = tmp_path_factory.mktemp("skies")
    for number, (image, keywords) in enumerate(zip(*scenes, strict=True)):
        (folder / keywords[0]).mkdir(exist_ok=True)
        image.save(folder / keywords[0] / f"{number}.PNG")
    (folder / "day" / "broken.jpg").write_text("no image")
    (folder / "day" / "notes.txt").write_text("no image")
    return folder


def run(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True)


def percentage(result):
    assert result.returncode == 0, result.stderr
    return int(re.search(r"(\d+)% of the test photos", result.stdout)[1])


@pytest.mark.parametrize("name", PROGRAMS)
def test_on_drawn_scenes(examples, name):
    assert percentage(run(examples / name)) >= 60  # guessing among twelve classes gives 8


@pytest.mark.parametrize("name", PROGRAMS)
def test_on_a_folder(examples, skies, name):
    result = run(examples / name, skies)
    assert percentage(result) >= 60  # guessing gives 33
    assert "broken.jpg is left out" in result.stdout


def test_an_empty_folder_is_refused(examples, tmp_path):
    result = run(examples / "tagging.py", tmp_path)
    assert result.returncode == 2
    assert "must hold 8 or more photos" in result.stderr

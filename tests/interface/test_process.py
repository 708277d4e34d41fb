"""CPU levels, threads, forks and very large arrays."""

import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from systems import PATIENCE, needs_posix

import aia_core
from aia_core._cpu import supported_levels
from aia_core._dispatch import LEVEL


def python(*arguments, level):
    environment = {**os.environ, "AIA_CPU": level}
    return subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True)


@pytest.mark.slow
@pytest.mark.parametrize("level", [level for level in supported_levels() if level != LEVEL])
def test_the_kernel_tests_pass_at_the_other_levels(level):
    chosen = python("-c", "from aia_core._dispatch import LEVEL; print(LEVEL)", level=level)
    assert chosen.stdout == f"{level}\n"
    result = python("-m", "pytest", "-q", "-x", str(Path(__file__).parents[1] / "core"), level=level)
    assert result.returncode == 0, result.stdout


def test_an_unknown_level_is_refused():
    assert "AIA_CPU is 'sse9'; use one of baseline" in python("-c", "import aia_core", level="sse9").stderr


def work(seed):
    image = np.random.default_rng(seed).integers(0, 256, (90, 120, 3), np.uint8)
    _, descriptors = aia_core.dense_sift(image[..., 0], 3)
    words = aia_core.quantize(descriptors, descriptors[::9])
    index, distances = aia_core.nearest(descriptors, descriptors)
    counts = aia_core.histogram(image)
    return [array.tolist() for array in (words, index, distances, counts)]


@needs_posix("fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_threads_and_a_child_forked_after_them_agree():
    with ThreadPoolExecutor(4) as pool:
        threaded = list(pool.map(work, range(8)))
    with multiprocessing.get_context("fork").Pool(1) as children:
        forked = children.map_async(work, range(8)).get(PATIENCE)
    alone = [work(seed) for seed in range(8)]
    assert threaded == alone
    assert forked == alone


def test_more_than_two_billion_elements():
    """Pages that are never written cost no memory."""
    image = np.zeros((2**16, 2**15 + 8), np.uint8)
    image[-1, -5:] = 255
    for bins in 2, 256:
        (counts,) = aia_core.histogram(image, bins)
        assert counts[0] == image.size - 5
        assert counts[-1] == 5
    index, distance = aia_core.nearest(image[-1:], image, 1, "l1")
    assert index.item() == 2**16 - 1
    assert distance.item() == 0
    corner = image[2**10 - 1 :: 2**10, -64:]
    _, in_place = aia_core.dense_sift(corner, 1)
    _, of_copy = aia_core.dense_sift(corner.copy(), 1)
    np.testing.assert_array_equal(in_place, of_copy)
    assert in_place.max() > 0

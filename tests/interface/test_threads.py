"""Many threads on one object. On a free-threaded Python they really run at once."""

import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import aia
import aia_core

THREADS = 8


@pytest.fixture
def pool():
    with ThreadPoolExecutor(THREADS) as pool:
        yield pool


def test_threads_annotate_as_one_does(model_file, scenes, pool):
    images = [np.asarray(image) for image in scenes[0]] * 10
    expected = list(map(aia.load(model_file).annotate, images))
    assert list(pool.map(aia.load(model_file).annotate, images)) == expected


def test_the_command_prints_the_same_on_many_threads(run, model_file, photos):
    alone = run("annotate", model_file, photos, "--no-cache", "--jobs", 1)
    together = run("annotate", model_file, photos, "--no-cache", "--jobs", THREADS)
    assert len(alone.stdout.splitlines()) == 12
    assert together.stdout == alone.stdout


def test_a_gallery_is_read_while_it_grows(pool):
    rows = np.arange(4000, dtype=np.float32)[:, None].repeat(8, axis=1)
    gallery = aia_core.Gallery(rows[:1], "l1")

    def grow():
        for row in rows[1:]:
            gallery.add([row])

    def read():
        for _ in range(1000):
            (distances,) = gallery.pairwise(rows[:1])
            assert_array_equal(distances, 8 * rows[: len(distances), 0])
            copy = aia_core.Gallery.from_state(gallery.state())
            last = copy.shape[0] - 1
            assert_array_equal(copy.take([last]), rows[[last]])

    for task in [pool.submit(read), pool.submit(grow), pool.submit(read)]:
        task.result()
    assert gallery.shape == rows.shape


def test_threads_are_the_first_to_give_a_quantizer_floats(pool):
    centroids = np.random.default_rng(0).random((40, 16), np.float32)
    for _ in range(100):
        quantizer = aia_core.Quantizer(centroids)
        for words in pool.map(quantizer, [centroids] * THREADS):
            assert_array_equal(words, np.arange(40))


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="this Python has a GIL")
def test_the_gil_stays_off(run, model_file, photos):
    run("annotate", model_file, photos, "--jobs", THREADS)
    assert not sys._is_gil_enabled()

import ctypes
import importlib
import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import aia_core

HERE = Path(__file__).parent
RGB = np.random.default_rng(0).integers(0, 256, (50, 61, 3), np.uint8)
GREY = aia_core.color_planes(RGB, "grey")[0]
LEVELS = aia_core.color_planes(RGB, "grey", dtype=np.uint8)[0]
POINTS, SIFT = aia_core.dense_sift(GREY, step=6, bin_size=4)
ROOTS = aia_core.root_sift(SIFT)
CENTROIDS = SIFT[:5].astype(np.float32) + 0.5
WORDS = aia_core.quantize(SIFT, CENTROIDS)


def signatures():
    """Give the C signature of each function that the installed modules export."""
    prototype = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)
    name_of = prototype(("PyCapsule_GetName", ctypes.pythonapi))
    exported = {}
    for path in Path(aia_core.get_include(), "aia_core").glob("[!_]*.pxd"):
        module = importlib.import_module(f"aia_core.{path.stem}")
        for name, capsule in module.__pyx_capi__.items():
            exported[f"{path.stem}.{name}"] = name_of(capsule).decode()
    return exported


def test_signatures_are_only_ever_added():
    promised = json.loads((HERE / "signatures.json").read_text("utf-8"))
    current = signatures()
    assert {name: current.get(name) for name in promised} == promised


@pytest.fixture(scope="module")
def downstream(tmp_path_factory):
    """A package that cimports aia_core, built as its author would build it."""
    folder = tmp_path_factory.mktemp("downstream")
    shutil.copytree(HERE / "downstream", folder, dirs_exist_ok=True)
    command = [sys.executable, "setup.py", "--quiet", "build_ext", "--inplace"]
    subprocess.run(command, cwd=folder, env={**os.environ, "CFLAGS": "-O0"}, check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        return importlib.import_module("downstream")


def test_color(downstream):
    grey, levels = downstream.grey_planes(RGB)
    assert_array_equal(grey, GREY)
    assert_array_equal(levels, LEVELS)


def test_histogram(downstream):
    counts, joint = downstream.histograms(RGB)
    assert_array_equal(counts, aia_core.histogram(RGB, 16))
    assert_array_equal(joint, aia_core.joint_histogram(RGB, 2))


def test_local(downstream):
    moments, contrast = downstream.local_statistics(GREY, cell=4)
    assert_array_equal(moments, aia_core.cell_moments([GREY], 4))
    assert_array_equal(contrast, aia_core.contrast_map([GREY]))
    assert_array_equal(downstream.roots_of_bytes(SIFT), ROOTS)
    assert_array_equal(downstream.roots_of_floats(CENTROIDS), aia_core.root_sift(CENTROIDS))


def test_sift(downstream):
    points, descriptors = downstream.sift_of_floats(GREY, step=6, bin_size=4)
    assert_array_equal(points, POINTS)
    assert_array_equal(descriptors, SIFT)
    _, of_bytes = aia_core.dense_sift(LEVELS, step=6, bin_size=4)
    assert_array_equal(downstream.sift_of_bytes(LEVELS, step=6, bin_size=4), of_bytes)
    _, _, norms = aia_core.dense_sift(GREY, step=6, bin_size=4, norms=True)
    assert_array_equal(downstream.sift_norms(GREY, step=6, bin_size=4), norms)
    assert_array_equal(downstream.sift_at(GREY, POINTS, bin_size=4), SIFT)


def test_phow(downstream):
    bin_sizes = np.array([4, 6], np.intc)
    points, descriptors = downstream.phow(GREY, 5, bin_sizes)
    expected_points, expected = aia_core.phow(GREY, 5, bin_sizes)
    assert_array_equal(points, expected_points)
    assert_array_equal(descriptors, expected)


def test_distance(downstream):
    assert_array_equal(downstream.chi2(ROOTS, ROOTS), aia_core.pairwise(ROOTS, ROOTS))
    assert_array_equal(downstream.js_among(ROOTS), aia_core.pairwise(ROOTS, metric="js"))
    index, distances = downstream.chi2_nearest(ROOTS, ROOTS, k=2)
    expected_index, expected = aia_core.nearest(ROOTS, ROOTS, k=2)
    assert_array_equal(index, expected_index)
    assert_array_equal(distances, expected)


def test_gallery(downstream):
    gallery = aia_core.Gallery(ROOTS)
    distances, index = downstream.chi2_by_gallery(ROOTS[:7], ROOTS, k=2)
    expected_index, _ = gallery.nearest(ROOTS[:7], k=2)
    assert_array_equal(distances, gallery.pairwise(ROOTS[:7]))
    assert_array_equal(index, expected_index)


def test_a_negative_bin_gives_status_1(downstream):
    with pytest.raises(RuntimeError, match=r"status 1$"):
        downstream.chi2(-ROOTS, ROOTS)


def test_quantize(downstream):
    assert_array_equal(downstream.quantize(SIFT, CENTROIDS), WORDS)


def test_vlad(downstream):
    assert_array_equal(downstream.vlad_of_bytes(SIFT, WORDS, CENTROIDS), aia_core.vlad(SIFT, CENTROIDS))
    floats = SIFT.astype(np.float32)
    words = aia_core.quantize(floats, CENTROIDS)
    expected = aia_core.vlad(floats, CENTROIDS, root=False, intra=True)
    assert_array_equal(downstream.intra_vlad_of_floats(floats, words, CENTROIDS), expected)


def test_pyramid(downstream):
    expected = aia_core.spatial_pyramid(POINTS, WORDS, len(CENTROIDS), GREY.shape, [(2, 3)])
    assert_array_equal(downstream.pyramid(POINTS, WORDS, len(CENTROIDS), *GREY.shape), expected)


def test_fisher(downstream):
    means = ROOTS[:2]
    variances = np.ones_like(means)
    weights = np.ones(2, np.float32)
    encoder = aia_core.FisherEncoder(means, variances, weights)
    assert_array_equal(downstream.fisher(ROOTS, means, variances, weights), encoder(ROOTS))


def test_jpeg_and_resize(downstream):
    file = io.BytesIO()
    Image.fromarray(RGB).save(file, "JPEG")
    jpeg = file.getvalue()
    assert_array_equal(downstream.thumbnail(jpeg, 3, 4), aia_core.resize(aia_core.jpeg_eighth(jpeg), 3, 4))


def test_tagprop(downstream):
    loss, prepared_loss = downstream.two_image_losses(eps=0.25)
    assert loss == pytest.approx(-np.log(0.75))
    assert prepared_loss == loss

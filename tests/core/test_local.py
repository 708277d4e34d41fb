import numpy as np
import pytest
import scipy.ndimage
from arrays import generators, layouts, sizes
from hypothesis import given
from hypothesis import strategies as st

import aia_core
from aia_core import cell_moments, contrast_map, root_sift


@given(generators, st.integers(1, 4), sizes(33), sizes(70), st.integers(1, 5), layouts)
def test_cell_moments(rng, channels, height, width, cell, layout):
    planes = rng.normal(50, 3, (channels, height, width)).astype(np.float32)
    rows = height // cell
    columns = width // cell
    covered = planes[:, : rows * cell, : columns * cell].astype(float)
    cells = covered.reshape(channels, rows, cell, columns, cell)
    expected = np.concatenate([cells.mean((2, 4)), cells.std((2, 4))])
    np.testing.assert_allclose(cell_moments(layout(planes), cell), expected, atol=1e-4)


@given(generators, st.integers(1, 4), sizes(20, 1), sizes(70, 1), layouts)
def test_contrast_map(rng, channels, height, width, layout):
    planes = rng.uniform(0, 100, (channels, height, width))
    binomial = np.array([1, 4, 6, 4, 1]) / 16
    taps = np.outer(binomial, binomial)[None]
    blurred = scipy.ndimage.correlate(planes, taps, mode="nearest")
    expected = np.linalg.norm(blurred - planes.mean((1, 2), keepdims=True), axis=0)
    np.testing.assert_allclose(contrast_map(layout(planes)), expected, atol=1e-4)


def test_a_constant_image_has_no_contrast():
    np.testing.assert_array_equal(contrast_map(np.full((3, 37, 41), 53.2371)), 0)


@given(generators, sizes(20), sizes(130), layouts)
def test_root_sift(rng, n, length, layout):
    rows = rng.integers(0, 256, (n, length), np.uint8)
    rows[:1] = 0
    expected = np.sqrt(rows / np.maximum(rows.sum(1, keepdims=True), 1))
    np.testing.assert_allclose(root_sift(layout(rows)), expected, atol=1e-6)


@pytest.mark.parametrize("function", [cell_moments, contrast_map])
@pytest.mark.parametrize("planes", [np.full((1, 20, 20), np.nan), np.zeros((20, 20))])
def test_bad_planes_are_named(function, planes):
    with pytest.raises(ValueError, match=r"^planes"):
        function(planes)


def test_a_plainly_wrong_layout_is_refused():
    image = np.zeros((40, 60, 3), np.uint8)
    for function in aia_core.contrast_map, aia_core.cell_moments:
        with pytest.raises(ValueError, match=r"planes\.transpose\(2, 0, 1\)"):
            function(image)
    for function in aia_core.histogram, aia_core.joint_histogram:
        with pytest.raises(ValueError, match=r"image\.transpose\(1, 2, 0\)"):
            function(aia_core.color_planes(image, "lab", dtype=np.uint8))

import numpy as np
import pytest
import reference
from arrays import generators, layouts, sizes
from hypothesis import given
from hypothesis import strategies as st

from aia_core import dense_sift, phow, quantize


@given(
    generators,
    sizes(40),
    sizes(300),
    st.integers(1, 17),
    st.integers(1, 7),
    st.booleans(),
    layouts,
    st.sampled_from(["u1", "u2", "i4", "f4", "f8"]),
)
def test_matches_the_reference(rng, height, width, step, size, honeycomb, layout, dtype):
    plane = (rng.random((height + 3 * size, width)) * 255).astype(dtype)
    plane[:, : width // 3] = 7
    points, descriptors, norms = dense_sift(layout(plane), step, size, honeycomb, norms=True)
    expected = reference.sift(plane, step, size, honeycomb)
    np.testing.assert_array_equal(points, expected.points)
    np.testing.assert_allclose(descriptors, expected.descriptors, atol=1)
    assert np.count_nonzero(descriptors != expected.descriptors) <= 0.01 * descriptors.size + 2
    np.testing.assert_allclose(norms, expected.norms, rtol=1e-4)


@given(
    generators,
    sizes(50),
    sizes(300),
    st.integers(2, 17),
    st.lists(st.integers(1, 11), min_size=1, max_size=3),
    layouts,
    st.sampled_from(["u1", "i4", "f4", "f8"]),
)
def test_phow_matches_the_reference(rng, height, width, step, bin_sizes, layout, dtype):
    plane = (rng.random((height + 2 * max(bin_sizes), width + 1)) * 255).astype(dtype)
    points, descriptors, norms, scales = phow(layout(plane), step, bin_sizes, norms=True, sizes=True)
    expected = reference.phow(plane, step, bin_sizes)
    np.testing.assert_array_equal(points, expected.points)
    np.testing.assert_allclose(descriptors, expected.descriptors, atol=1)
    np.testing.assert_allclose(norms, expected.norms, rtol=1e-3)
    off_common_grid = (points + 0.5 - 1.5 * max(bin_sizes)) % step
    assert off_common_grid.max(initial=0) <= 0.5
    assert len(scales) == len(points)
    assert set(scales) <= set(bin_sizes)


def phow_descriptors(image, **options):
    _, descriptors = phow(image, **options)
    return descriptors


def test_phow_in_colour():
    image = np.random.default_rng(0).integers(0, 256, (40, 50, 3), np.uint8)
    np.testing.assert_allclose(phow_descriptors(image), phow_descriptors(image.astype(float)), atol=1)
    by_channel = [phow_descriptors(image[..., c]) for c in range(3)]
    np.testing.assert_array_equal(phow_descriptors(image, space="rgb"), np.hstack(by_channel))


def test_phow_of_a_flat_image_is_zero():
    np.testing.assert_array_equal(phow_descriptors(np.full((40, 50), 200.7)), 0)


@pytest.mark.parametrize(
    "options",
    [
        {"image": np.zeros((3, 40, 50))},
        {"image": np.zeros((40, 50, 4))},
        {"image": np.full((40, 50), np.nan)},
        {"image": np.zeros(40)},
        {"bin_sizes": []},
        {"bin_sizes": 4},
        {"bin_sizes": [0]},
        {"step": 0},
        {"space": "lab"},
        {"window": 0},
    ],
)
def test_bad_arguments_of_phow_are_named(options):
    with pytest.raises(ValueError, match=f"^{next(iter(options))}"):
        phow(**{"image": np.zeros((40, 50)), **options})


@pytest.mark.parametrize(("step", "size"), [(6, 4), (3, 4), (8, 12), (700, 4)])
def test_strips_join_without_a_seam(step, size):
    plane = np.random.default_rng(0).random((45, 900), np.float32)
    _, descriptors = dense_sift(plane, step, size, honeycomb=True)
    expected = reference.sift(plane, step, size, honeycomb=True)
    np.testing.assert_allclose(descriptors, expected.descriptors, atol=1)


def test_a_flat_patch_beside_texture_is_zero():
    plane = np.full((40, 80), 200.5, np.float32)
    plane[:, :20] = np.random.default_rng(0).random((40, 20)) * 255
    points, descriptors = dense_sift(plane)
    columns = points[:, 1]
    strongest = descriptors.max(1)
    assert strongest[columns > 32].max() == 0
    assert strongest[columns < 20].min() > 0


@pytest.mark.parametrize("shape", [(0, 0), (1, 1), (1, 500), (12, 500), (500, 12)])
def test_a_small_plane_gives_no_descriptors_that_later_steps_accept(shape):
    points, descriptors = dense_sift(np.zeros(shape, np.uint8), honeycomb=True)
    assert points.shape == (0, 2)
    assert descriptors.shape == (0, 128)
    assert quantize(descriptors, np.ones((4, 128))).shape == (0,)


@pytest.mark.parametrize("value", [np.nan, np.inf, -1e20])
def test_bad_values_are_named(value):
    plane = np.zeros((20, 20))
    plane[9, 9] = value
    with pytest.raises(ValueError, match=r"^plane"):
        dense_sift(plane)


@pytest.mark.parametrize(
    "options", [{"step": 0}, {"step": 2.5}, {"bin_size": 0}, {"out": np.empty((1, 128))}]
)
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=f"^{next(iter(options))}"):
        dense_sift(np.zeros((13, 13)), **options)


def test_out_is_filled():
    plane = np.random.default_rng(0).random((13, 19))
    out = np.zeros((2, 128), np.uint8)
    _, returned = dense_sift(plane, out=out)
    _, expected = dense_sift(plane)
    assert returned is out
    np.testing.assert_array_equal(out, expected)

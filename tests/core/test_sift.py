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
    expected_points, expected, expected_norms = reference.sift(plane, step, size, honeycomb)
    np.testing.assert_array_equal(points, expected_points)
    np.testing.assert_allclose(descriptors, expected, atol=1)
    assert (descriptors != expected).sum() <= 0.01 * expected.size + 2
    np.testing.assert_allclose(norms, expected_norms, rtol=1e-4)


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
    np.testing.assert_array_equal(points, expected[0])
    np.testing.assert_allclose(descriptors, expected[1], atol=1)
    np.testing.assert_allclose(norms, expected[2], rtol=1e-3)
    assert ((points + 0.5 - 1.5 * max(bin_sizes)) % step <= 0.5).all()
    assert len(scales) == len(points) and set(scales) <= set(bin_sizes)


def test_phow_in_colour():
    image = np.random.default_rng(0).integers(0, 256, (40, 50, 3), np.uint8)
    np.testing.assert_allclose(phow(image)[1], phow(image.astype(float))[1], atol=1)
    np.testing.assert_array_equal(
        phow(image, space="rgb")[1], np.hstack([phow(image[..., c])[1] for c in range(3)])
    )
    assert not phow(np.full((40, 50), 200.7))[1].any()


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
    expected = reference.sift(plane, step, size, True)[1]
    np.testing.assert_allclose(dense_sift(plane, step, size, True)[1], expected, atol=1)


def test_a_flat_patch_beside_texture_is_zero():
    plane = np.full((40, 80), 200.5, np.float32)
    plane[:, :20] = np.random.default_rng(0).random((40, 20)) * 255
    points, descriptors = dense_sift(plane)
    assert not descriptors[points[:, 1] > 32].any()
    assert descriptors[points[:, 1] < 20].any(1).all()


@pytest.mark.parametrize("shape", [(0, 0), (1, 1), (1, 500), (12, 500), (500, 12)])
def test_a_small_plane_gives_no_descriptors_that_later_steps_accept(shape):
    points, descriptors = dense_sift(np.zeros(shape, np.uint8), honeycomb=True)
    assert (points.shape, descriptors.shape) == ((0, 2), (0, 128))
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
    assert dense_sift(plane, out=out)[1] is out
    np.testing.assert_array_equal(out, dense_sift(plane)[1])

import numpy as np
import pytest
import reference
from arrays import generators, layouts, sizes
from hypothesis import given
from hypothesis import strategies as st

from aia_core import dense_sift, sift_at

PLANE = np.random.default_rng(0).integers(0, 256, (150, 420), np.uint8)


@given(
    generators, sizes(120), sizes(150), sizes(300), st.integers(1, 11), layouts, st.sampled_from(["u1", "f8"])
)
def test_matches_the_reference(rng, height, width, count, size, layout, dtype):
    plane = (rng.random((height + 2, width + 2)) * 255).astype(dtype)
    far_corner = np.array(plane.shape) - 0.5
    anywhere = rng.uniform(-0.5, far_corner, (count, 2))
    points = np.vstack([anywhere, [-0.5, -0.5], far_corner]).astype(np.float32)
    descriptors, norms = sift_at(layout(plane), points, size, norms=True)
    corners = np.floor(points.astype(float) + 0.5 - 1.5 * size).astype(int)
    expected = reference.sift_from_corners(plane, corners, size)
    np.testing.assert_allclose(descriptors, expected.descriptors, atol=1)
    np.testing.assert_allclose(norms, expected.norms, rtol=1e-4)


@pytest.mark.parametrize("size", [3, 4, 8])
@pytest.mark.parametrize("count", [0, 5, 4000])
def test_points_of_the_grid_get_its_descriptors(size, count):
    points, descriptors = dense_sift(PLANE, 1, size)
    chosen = np.random.default_rng(1).integers(0, len(points), count)
    np.testing.assert_array_equal(sift_at(PLANE, points[chosen], size), descriptors[chosen])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"points": [[150, 0]]}, r"the row, must lie from -0.5 to 149.5, got 150"),
        ({"points": [[0, -1]]}, r"the column, must lie from -0.5 to 419.5, got -1"),
        ({"points": [[np.nan, 0]]}, "the row, contains NaN"),
        ({"points": [[0, 0, 0]]}, r"points must have shape \(n, 2\)"),
        ({"plane": np.zeros((9, 1))}, "plane must have at least 2 rows and 2 columns"),
        ({"plane": np.full((9, 9), np.nan)}, "plane contains NaN"),
        ({"bin_size": 0}, "bin_size must be"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        sift_at(**{"plane": PLANE, "points": [[0, 0]], **options})

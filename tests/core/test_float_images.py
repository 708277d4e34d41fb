from functools import partial

import numpy as np
import pytest
from arrays import generators, layouts, sizes
from hypothesis import given
from hypothesis import strategies as st

from aia_core import color_planes, histogram, joint_histogram, phow, resize


def opponent_sift(image):
    return phow(image, 5, [2], space="opponent")[1]


CALLS = [histogram, joint_histogram, partial(color_planes, space="lab"), opponent_sift]
shrunk = partial(resize, height=5, width=7)


@given(generators, sizes(60), sizes(400), layouts, st.sampled_from(["f2", "f4", "f8"]))
def test_floats_give_what_their_bytes_do(rng, height, width, layout, dtype):
    levels = rng.integers(0, 256, (height + 1, width + 1, 3), np.uint8)
    # float16 holds too few digits for the brighter levels.
    levels >>= 2 if dtype == "f2" else 0
    floats = layout((levels / 255).astype(dtype))
    for call in CALLS:
        np.testing.assert_array_equal(call(floats), call(levels))
    np.testing.assert_allclose(shrunk(floats), shrunk(levels) / 255, rtol=1e-6)


def test_bins_are_equal_parts_of_the_range():
    plane = np.random.default_rng(0).random((300, 300))
    expected, _ = np.histogram(plane, 16, range=(0, 1))
    np.testing.assert_array_equal(histogram(plane, 16)[0], expected)


def test_a_filters_rounding_is_forgiven():
    assert histogram([[-1e-9, 1 + 1e-9]], 2).tolist() == [[1, 1]]


@pytest.mark.parametrize("call", [*CALLS, shrunk])
@pytest.mark.parametrize(
    ("value", "message"), [(255, "must lie from 0 to 1, got 255"), (-0.5, "negative"), (np.nan, "NaN")]
)
def test_other_floats_are_refused(call, value, message):
    image = np.zeros((200, 100, 3))
    image[-1, -1] = value
    with pytest.raises(ValueError, match=f"^image, as it holds floats,.*{message}"):
        call(image)

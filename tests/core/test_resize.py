import numpy as np
import pytest
from arrays import generators, layouts, sizes
from hypothesis import given

from aia_core import resize


def weights(old, new):
    step = old / new
    box = min(max(int(step / 3), 1), 256)
    starts = np.arange(old) // box * box
    middles = (starts + np.minimum(starts + box, old)) / 2
    x = abs(middles - (np.arange(new)[:, None] + 0.5) * step) / max(step, 1)
    cubic = np.where(x < 1, 1.5 * x**3 - 2.5 * x**2 + 1, (x < 2) * (-0.5 * x**3 + 2.5 * x**2 - 4 * x + 2))
    return cubic / cubic.sum(1, keepdims=True)


@given(generators, sizes(300, 1), sizes(300, 1), sizes(4, 1), sizes(70, 1), sizes(70, 1), layouts)
def test_it_follows_its_formula(rng, rows, columns, channels, height, width, layout):
    image = rng.integers(0, 256, (rows, columns, channels), np.uint8)
    expected = weights(rows, height) @ image.transpose(2, 0, 1) @ weights(columns, width).T
    found = resize(layout(image), height, width)
    np.testing.assert_allclose(found, expected.clip(0, 255).transpose(1, 2, 0), atol=0.51)


def test_a_long_white_strip_stays_white():
    assert resize(np.full((5000, 3), 255, np.uint8), 1, 1).tolist() == [[255]]


def test_reversed_channels_stay_reversed():
    image = np.random.default_rng(0).integers(0, 256, (50, 60, 3), np.uint8)
    np.testing.assert_array_equal(resize(image[..., ::-1], 9, 7), resize(image, 9, 7)[..., ::-1])


@pytest.mark.parametrize("image", [np.zeros((4, 4), int), np.zeros((0, 4), "u1"), np.zeros((4, 4, 5), "u1")])
def test_other_arrays_are_refused(image):
    with pytest.raises(ValueError, match="image must be uint8"):
        resize(image, 2, 2)

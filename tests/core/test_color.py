import colorsys

import numpy as np
import pytest
from arrays import generators, layouts, sizes
from hypothesis import given

from aia_core import color_planes

RANGES = {
    "grey": [(0, 255)],
    "rgb": [(0, 255)] * 3,
    "lab": [(0, 100), (-128, 128), (-128, 128)],
    "hsv": [(0, 1)] * 3,
    "opponent": [(-255 / 2**0.5, 255 / 2**0.5), (-510 / 6**0.5, 510 / 6**0.5), (0, 255 * 3**0.5)],
    "rg": [(0, 1)] * 3,
    "c": [(-(1.5**0.5), 1.5**0.5), (-(2**0.5), 0.5**0.5), (0, 255 * 3**0.5)],
}


def convert(pixel, space):
    pixel = pixel.astype(float)
    r, g, b = pixel
    o1 = (r - g) / 2**0.5
    o2 = (r + g - 2 * b) / 6**0.5
    o3 = (r + g + b) / 3**0.5
    linear = np.where(pixel / 255 <= 0.04045, pixel / 255 / 12.92, ((pixel / 255 + 0.055) / 1.055) ** 2.4)
    to_xyz = [
        [0.4124564, 0.3575761, 0.1804375],
        [0.2126729, 0.7151522, 0.072175],
        [0.0193339, 0.119192, 0.9503041],
    ]
    t = to_xyz @ linear / [0.95047, 1, 1.08883]
    x, y, z = np.where(t > (6 / 29) ** 3, np.cbrt(t), t / (3 * (6 / 29) ** 2) + 4 / 29)
    chromaticity = pixel / pixel.sum() if o3 else [1 / 3] * 3
    invariant = [o1 / o3, o2 / o3, o3] if o3 else [0, 0, 0]
    return {
        "grey": [pixel.mean()],
        "rgb": pixel,
        "lab": [116 * y - 16, 500 * (x - y), 200 * (y - z)],
        "hsv": colorsys.rgb_to_hsv(*pixel / 255),
        "opponent": [o1, o2, o3],
        "rg": chromaticity,
        "c": invariant,
    }[space]


@pytest.mark.parametrize("space", RANGES)
@given(generators, sizes(3), sizes(130), layouts)
def test_matches_the_formulas(space, rng, height, width, layout):
    image = rng.integers(0, 256, (height, width, 3), np.uint8)
    image[:, ::3] = rng.choice([0, 1, 10, 11, 255], image[:, ::3].shape)
    low, high = np.array(RANGES[space]).T
    expected = np.reshape([convert(p, space) for p in image.reshape(-1, 3)], (height, width, len(low)))
    share = (expected - low) / (high - low)
    planes = np.moveaxis(color_planes(layout(image), space), 0, -1)
    np.testing.assert_allclose((planes - low) / (high - low), share, atol=2e-5)
    levels = np.moveaxis(color_planes(layout(image), space, dtype=np.uint8), 0, -1)
    np.testing.assert_allclose(levels + 0.5, share * 256, atol=0.52)


@pytest.mark.parametrize(
    ("space", "planes"), [("lab", [1, 2]), ("opponent", [0, 1]), ("c", [0, 1]), ("hsv", [0, 1])]
)
def test_greys_are_exactly_neutral(space, planes):
    greys = np.repeat(np.arange(256, dtype=np.uint8), 3).reshape(1, 256, 3)
    np.testing.assert_array_equal(color_planes(greys, space)[planes], 0)


@pytest.mark.parametrize(
    "options", [{"image": np.zeros((2, 2, 3), int)}, {"space": "xyz"}, {"dtype": np.float64}]
)
def test_bad_arguments_are_named(options):
    with pytest.raises(ValueError, match=f"^{next(iter(options))}"):
        color_planes(**{"image": np.zeros((2, 2, 3), np.uint8), "space": "lab", **options})

"""SIFT and its six colour variants (van de Sande, Gevers and Snoek), on a honeycomb of points."""

from collections.abc import Iterable

import numpy as np

import aia_core
from aia._base.arrays import Array
from aia.images.picture import Picture

GREY = ("grey", 0)  # also stands for O3, which is grey up to scale
VARIANTS = {
    "sift": [GREY],
    "hue-sift": [GREY],
    "hsv-sift": [("hsv", 0), ("hsv", 1), ("hsv", 2)],
    "opponent-sift": [("opponent", 0), ("opponent", 1), GREY],
    "rg-sift": [("rg", 0), ("rg", 1), GREY],
    "c-sift": [("c", 0), ("c", 1), GREY],
    "rgb-sift": [("rgb", 0), ("rgb", 1), ("rgb", 2)],
}
STEP = 6
HUES = 16


def hue_histograms(hsv: Array, points: Array) -> Array:
    """Root of the saturation-weighted hue histogram of the 12 × 12 pixels around each point, as bytes."""
    cell = STEP // 2  # both grids lie on these cells' corners
    rows, columns = (np.arange(side) // cell for side in hsv.shape[1:])
    index = (rows[:, None] * (columns[-1] + 1) + columns) * HUES + (hsv[0] * HUES).astype(np.intp)
    shape = rows[-1] + 1, columns[-1] + 1, HUES
    sums = np.bincount(index.ravel(), hsv[1].ravel(), np.prod(shape)).astype(np.float32).reshape(shape)
    for apart in 1, 2:
        sums = sums[apart:] + sums[:-apart]
        sums = sums[:, apart:] + sums[:, :-apart]
    corners = points.astype(np.intp) // cell - 2
    return (np.sqrt(sums[corners[:, 0], corners[:, 1]]) * (255 / 12)).astype(np.uint8)


def describe(picture: Picture, variants: Iterable[str]) -> tuple[Array, dict[str, Array]]:
    """The points, and each variant's descriptors. A plane that variants share is described once."""
    points, grey = aia_core.dense_sift(picture.planes("grey")[0], STEP, honeycomb=True)
    descriptors = {}
    for name in variants:
        parts = [
            grey
            if space == "grey"
            else aia_core.dense_sift(picture.planes(space)[plane], STEP, honeycomb=True)[1]
            for space, plane in VARIANTS[name]
        ]
        if name == "hue-sift":
            parts.append(hue_histograms(picture.planes("hsv"), points))
        descriptors[name] = np.hstack(parts)
    return points, descriptors

"""SIFT and its six colour variants (van de Sande, Gevers and Snoek), on a honeycomb of points."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

import aia_core
from aia._base.arrays import Array
from aia.images.picture import Picture

STEP = 6  # between the points, in pixels
HUES = 16


class Plane(NamedTuple):
    space: str
    number: int


class Described(NamedTuple):
    points: Array
    descriptors: dict[str, Array]  # by variant


GREY = Plane("grey", 0)  # It also stands for O3, which is grey up to scale.
VARIANTS = {
    "sift": [GREY],
    "hue-sift": [GREY],
    "hsv-sift": [Plane("hsv", 0), Plane("hsv", 1), Plane("hsv", 2)],
    "opponent-sift": [Plane("opponent", 0), Plane("opponent", 1), GREY],
    "rg-sift": [Plane("rg", 0), Plane("rg", 1), GREY],
    "c-sift": [Plane("c", 0), Plane("c", 1), GREY],
    "rgb-sift": [Plane("rgb", 0), Plane("rgb", 1), Plane("rgb", 2)],
}


def hue_histograms(hsv: Array, points: Array) -> Array:
    """Return, as bytes, the root of the hue histogram of the 12 × 12 pixels around each point.

    Each pixel counts by its saturation.
    """
    hue, saturation, _ = hsv
    height, width = hue.shape
    # All points of the honeycomb lie on the corners of these cells.
    cell_side = STEP // 2
    cell_rows = np.arange(height) // cell_side
    cell_columns = np.arange(width) // cell_side
    down = cell_rows[-1] + 1
    across = cell_columns[-1] + 1
    cells = cell_rows[:, None] * across + cell_columns
    bins = cells * HUES + (hue * HUES).astype(np.intp)
    flat_sums = np.bincount(bins.ravel(), saturation.ravel(), down * across * HUES)
    sums = flat_sums.astype(np.float32).reshape(down, across, HUES)
    # Sum over 2 × 2 cells, and then over 4 × 4.
    for apart in 1, 2:
        sums = sums[apart:] + sums[:-apart]
        sums = sums[:, apart:] + sums[:, :-apart]
    first_rows, first_columns = (points.astype(np.intp) // cell_side - 2).T
    return (np.sqrt(sums[first_rows, first_columns]) * (255 / 12)).astype(np.uint8)


def describe(picture: Picture, variants: Iterable[str]) -> Described:
    """Find each variant's descriptors. The grey plane, which variants share, is described once."""

    def sift(plane: Plane) -> tuple[Array, Array]:
        return aia_core.dense_sift(picture.planes(plane.space)[plane.number], STEP, honeycomb=True)

    points, grey_descriptors = sift(GREY)

    def descriptors_of(plane: Plane) -> Array:
        if plane == GREY:
            return grey_descriptors
        _, descriptors = sift(plane)
        return descriptors

    by_variant = {}
    for name in variants:
        parts = [descriptors_of(plane) for plane in VARIANTS[name]]
        if name == "hue-sift":
            parts.append(hue_histograms(picture.planes("hsv"), points))
        by_variant[name] = np.hstack(parts)
    return Described(points, by_variant)

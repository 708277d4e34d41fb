"""Parts of a picture that is too long to be squeezed into a square."""

import math

import numpy as np

from aia._base.arrays import Array

OVERLAP = 1.25  # so that a subject on the border of one part is whole in the next


def aspect_of(rgb: Array) -> float:
    return max(rgb.shape[:2]) / min(rgb.shape[:2])


def parts_along(rgb: Array, most: int) -> list[Array]:
    """Cut a wide or tall picture into overlapping parts that are about square, or else `most` longer ones."""
    axis = int(rgb.shape[1] > rgb.shape[0])
    count = min(math.ceil(aspect_of(rgb)), most)
    length = math.ceil(OVERLAP * rgb.shape[axis] / count)
    starts = np.linspace(0, rgb.shape[axis] - length, count).round().astype(int)
    return [rgb.take(range(start, start + length), axis) for start in starts]

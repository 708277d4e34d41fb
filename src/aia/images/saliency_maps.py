"""The salient region, and the matrices by which the compiled code resizes and transforms a picture for it."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from aia._base.arrays import Array
from aia._numerics.resample import resampling_weights
from aia_core._pipeline import describing

_BLUR = 2.5  # pixels of the small picture


class Axis(NamedTuple):
    shrink: Array
    forward: Array
    backward: Array
    enlarge: Array


def _waves(frequencies: int, size: int) -> tuple[Array, Array]:
    """Return the cosines and the sines, with a row for each frequency."""
    angles = 2 * np.pi / size * np.outer(np.arange(frequencies), np.arange(size))
    return np.cos(angles).round(15), np.sin(angles).round(15)


def _small_side(side: int, long_side: int) -> int:
    return 8 * max(round(8 * side / long_side), 1)


def _packed(axis: Axis) -> Axis:
    return Axis(*(np.ascontiguousarray(matrix, np.float32) for matrix in axis))


def _axis_down(height: int, small: int) -> Axis:
    cosines, sines = _waves(small, small)
    return Axis(
        shrink=resampling_weights(height, small, 0),
        forward=np.vstack([cosines, -sines]),
        backward=np.vstack([cosines, sines]) / small,
        enlarge=resampling_weights(small, height, _BLUR),
    )


def _axis_across(width: int, small: int) -> Axis:
    """These multiply from the right. Rows are real, so half of their frequencies are enough."""
    cosines, sines = _waves(small // 2 + 1, small)
    forward = np.vstack([cosines, -sines])
    repeats = np.r_[1, np.full(small // 2 - 1, 2), 1]
    return Axis(
        shrink=resampling_weights(width, small, 0).T,
        forward=forward.T,
        backward=forward * np.tile(repeats, 2)[:, None] / small,
        enlarge=resampling_weights(small, width, _BLUR).T,
    )


@lru_cache(256)
def _axis(make: Callable[[int, int], Axis], side: int, long_side: int) -> Axis:
    return _packed(make(side, _small_side(side, long_side)))


@lru_cache(256)
def salient_region(shape: tuple[int, ...]) -> describing.SalientRegion:
    """Return what finds the salient region of pictures of that height and width."""
    height, width = shape
    down = _axis(_axis_down, height, max(shape))
    across = _axis(_axis_across, width, max(shape))
    return describing.SalientRegion(down=down, across=across)


def spectral_residual(grey: Array) -> Array:
    return salient_region(grey.shape).spectral_residual(grey)


def union(grey: Array, lab: Array) -> Array:
    return salient_region(grey.shape).mask(grey=grey, lab=lab)

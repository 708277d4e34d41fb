"""The salient region, and the matrices by which the compiled code resizes and transforms a picture for it."""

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


@lru_cache(16)
def _waves(size: int, across: bool) -> tuple[Array, Array]:
    """The Fourier transform and its inverse. Rows are real, so half of their frequencies are enough."""
    angles = 2 * np.pi / size * np.outer(np.arange(size // 2 + 1 if across else size), np.arange(size))
    cosines, sines = np.cos(angles).round(15), np.sin(angles).round(15)
    if not across:
        return np.vstack([cosines, -sines]), np.vstack([cosines, sines]) / size
    forward, repeats = np.vstack([cosines, -sines]), np.r_[1, np.full(size // 2 - 1, 2), 1]
    return forward.T, forward * np.tile(repeats, 2)[:, None] / size


@lru_cache(256)
def _axis(side: int, long_side: int, across: bool) -> Axis:
    small = 8 * max(round(8 * side / long_side), 1)
    shrink, enlarge = resampling_weights(side, small, 0), resampling_weights(small, side, _BLUR)
    if across:  # they multiply from the right
        shrink, enlarge = shrink.T, enlarge.T
    return Axis(*(np.ascontiguousarray(m, np.float32) for m in (shrink, *_waves(small, across), enlarge)))


def axes_for(shape: tuple[int, ...]) -> tuple[Axis, Axis]:
    return _axis(shape[0], max(shape), False), _axis(shape[1], max(shape), True)


def spectral_residual(grey: Array) -> Array:
    return describing.spectral_residual(grey, axes_for(grey.shape))


def union(grey: Array, lab: Array) -> Array:
    return describing.salient(grey, lab, axes_for(grey.shape))

"""Haar, Gabor and gist responses of the grey picture, which is squeezed into a square."""

from functools import cache
from typing import NamedTuple

import numpy as np
import scipy.fft

from aia._base.arrays import Array, halved
from aia._numerics.resample import resample

SIDE = 128
WINDOW = 32  # Responses are sampled on a grid of this side.


class _Filters(NamedTuple):
    """Gabor filters, each as a `WINDOW` × `WINDOW` part of the spectrum."""

    places: Array
    gains: Array


def block_sums(maps: Array, blocks: int) -> Array:
    """Sum the last two axes over a grid of `blocks` × `blocks`."""
    *front, height, width = maps.shape
    rows = np.einsum("...ij->...j", maps.reshape(*front, blocks, height // blocks, width))
    return np.einsum("...i->...", rows.reshape(*front, blocks, blocks, width // blocks))


def pooled(maps: Array, mask: Array, blocks: int) -> Array:
    """Return the block sums of the background, and then of the region of interest.

    `mask` is the share of each pixel that lies in that region.
    """
    background = maps * np.maximum(1 - mask, 0)
    return block_sums(np.array([background, maps * mask]), blocks)


def haar(square: Array, mask: Array) -> Array:
    """Return (2, 96): the `pooled` magnitudes of three 2 × 2 filters at 64 and 32 pixels, in 4 × 4 blocks."""
    sums = []
    for _ in range(2):
        square = halved(square)
        top_left = square[::2, ::2]
        top_right = square[::2, 1::2]
        bottom_left = square[1::2, ::2]
        bottom_right = square[1::2, 1::2]
        horizontal = top_left + top_right - bottom_left - bottom_right
        vertical = top_left - top_right + bottom_left - bottom_right
        diagonal = top_left - top_right - bottom_left + bottom_right
        magnitudes = abs(np.array([horizontal, vertical, diagonal]))
        sums.append(pooled(magnitudes, mask, 4) / mask.size)
        mask = halved(mask)
    return np.hstack(sums).reshape(2, -1)


@cache
def _filter_bank(scales: int, orientations: int) -> _Filters:
    """Return where in the flattened spectrum each Gabor filter's window lies, and its gains there.

    A filter passes a narrow band, and a shift in frequency leaves magnitudes alone. So a small inverse
    transform of the window around that band samples the response's magnitude.
    """
    offsets = np.arange(WINDOW) - WINDOW // 2
    angular_sharpness = np.pi * orientations**2 / 32
    places = []
    gains = []
    for centre in 0.3 * SIDE / 1.85 ** np.arange(scales):
        for angle in np.pi * np.arange(orientations) / orientations:
            # These are frequencies, in cycles over the whole square.
            down = offsets[:, None] + round(centre * np.sin(angle))
            across = offsets + round(centre * np.cos(angle))
            radius = np.hypot(across, down)
            turn = np.angle((across + 1j * down) * np.exp(-1j * angle))
            gain = np.exp(-3.5 * (radius / centre - 1) ** 2 - angular_sharpness * turn**2)
            gains.append(np.where((gain > 1e-4) & (radius > 0), gain, 0))
            places.append(down % SIDE * SIDE + across % SIDE)
    return _Filters(np.array(places), np.array(gains, np.float32))


def _magnitudes(square: Array, scales: int, orientations: int) -> Array:
    filters = _filter_bank(scales, orientations)
    windows = scipy.fft.fft2(square).take(filters.places)
    windows *= filters.gains
    return abs(scipy.fft.ifft2(windows, overwrite_x=True))


def gabor(square: Array, mask: Array) -> Array:
    """Return (2, 8, 8): the `pooled` sum of the magnitudes at 3 scales and 4 orientations."""
    magnitudes = _magnitudes(square, scales=3, orientations=4)
    return pooled(magnitudes.sum(0), mask, 8)


def gist(square: Array) -> Array:
    """Return (32, 4, 4): Oliva and Torralba's 4 scales × 8 orientations, at an even light and contrast."""
    log_light = np.log1p(square)
    detail = log_light - _local_mean(log_light)
    local_contrast = np.sqrt(_local_mean(detail * detail))
    magnitudes = _magnitudes(detail / (0.2 + local_contrast), scales=4, orientations=8)
    return block_sums(magnitudes, 4)


def _local_mean(plane: Array) -> Array:
    small = resample(plane, WINDOW, WINDOW)
    return resample(small, SIDE, SIDE, blur=1.5)

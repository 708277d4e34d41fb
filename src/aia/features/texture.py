"""Haar, Gabor and gist responses of the grey picture, which is squeezed into a square."""

from functools import cache

import numpy as np
import scipy.fft

from aia._base.arrays import Array, halved
from aia._numerics.resample import resample

SIDE = 128
WINDOW = 32  # responses are sampled on a grid of this side


def block_sums(maps: Array, blocks: int) -> Array:
    """Sum the last two axes over a grid of `blocks` × `blocks`."""
    *front, height, width = maps.shape
    rows = np.einsum("...ij->...j", maps.reshape(*front, blocks, height // blocks, width))
    return np.einsum("...i->...", rows.reshape(*front, blocks, blocks, width // blocks))


def pooled(maps: Array, mask: Array, blocks: int) -> Array:
    """Block sums over (bg, roi), where `mask` is the share of each pixel that lies in the roi."""
    return block_sums(np.array([maps * np.maximum(1 - mask, 0), maps * mask]), blocks)


def haar(square: Array, mask: Array) -> Array:
    """(2, 96): magnitudes of the three 2 × 2 filters, at 64 and 32 pixels, in 4 × 4 blocks."""
    sums = []
    for _ in range(2):
        square = halved(square)
        a, b, c, d = square[::2, ::2], square[::2, 1::2], square[1::2, ::2], square[1::2, 1::2]
        details = abs(np.array([a + b - c - d, a - b + c - d, a - b - c + d]))
        sums.append(pooled(details, mask, 4) / mask.size)
        mask = halved(mask)
    return np.hstack(sums).reshape(2, -1)


@cache
def _filter_bank(scales: int, orientations: int) -> tuple[Array, Array]:
    """Where in the spectrum each Gabor filter's window lies, and its gain there.

    A filter passes a narrow band, and a shift in frequency leaves magnitudes alone. So a small inverse
    transform of the window around that band samples the response's magnitude.
    """
    index, gains = [], []
    for centre in 0.3 * SIDE / 1.85 ** np.arange(scales):
        for angle in np.pi * np.arange(orientations) / orientations:
            offsets = np.arange(WINDOW) - WINDOW // 2
            fy, fx = offsets[:, None] + round(centre * np.sin(angle)), offsets + round(centre * np.cos(angle))
            turn = np.angle((fx + 1j * fy) * np.exp(-1j * angle))
            gain = np.exp(
                -3.5 * (np.hypot(fx, fy) / centre - 1) ** 2 - np.pi * orientations**2 / 32 * turn**2
            )
            gains.append(np.where((gain > 1e-4) & (np.hypot(fx, fy) > 0), gain, 0))
            index.append(fy % SIDE * SIDE + fx % SIDE)
    return np.array(index), np.array(gains, np.float32)


def _magnitudes(square: Array, scales: int, orientations: int) -> Array:
    index, gains = _filter_bank(scales, orientations)
    windows = scipy.fft.fft2(square).take(index)
    windows *= gains
    return abs(scipy.fft.ifft2(windows, overwrite_x=True))


def gabor(square: Array, mask: Array) -> Array:
    """(2, 8, 8): the summed magnitudes of 3 scales × 4 orientations."""
    return pooled(_magnitudes(square, 3, 4).sum(0), mask, 8)


def gist(square: Array) -> Array:
    """(32, 4, 4): Oliva and Torralba's 4 scales × 8 orientations, after evening out light and contrast."""

    def surround(plane: Array) -> Array:
        return resample(resample(plane, WINDOW, WINDOW), SIDE, SIDE, blur=1.5)

    detail = np.log1p(square)
    detail = detail - surround(detail)
    detail = detail / (0.2 + np.sqrt(surround(detail * detail)))
    return block_sums(_magnitudes(detail, 4, 8), 4)

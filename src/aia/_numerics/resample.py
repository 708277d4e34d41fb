"""Resizing and blurring of float planes, as two small matrix products."""

from functools import lru_cache

import numpy as np

import aia_core
from aia._base.arrays import Array


def resampling_weights(source: int, target: int, blur: float) -> Array:
    """Return the (target, source) matrix that blurs a line of pixels and then resizes it."""
    step = source / target
    pixels = np.arange(source)
    centres = (np.arange(target) + 0.5) * step - 0.5
    weights = np.maximum(1 - abs(centres[:, None] - pixels) / max(step, 1), 0)
    if blur:
        gaussian = np.exp(-0.5 * (np.subtract.outer(pixels, pixels) / blur) ** 2)
        # Products of tiny weights would be denormal numbers, which are slow.
        gaussian[gaussian < 1e-6] = 0
        weights = weights @ (gaussian / gaussian.sum(1, keepdims=True))
    return weights / weights.sum(1, keepdims=True)


@lru_cache(512)
def _weights(source: int, target: int, blur: float) -> aia_core.Gallery:
    # A gallery does the product, because BLAS would start threads of its own.
    return aia_core.Gallery(resampling_weights(source, target, blur), "dot")


def resample(plane: Array, height: int, width: int, blur: float = 0) -> Array:
    """Blur by a Gaussian of `blur` source pixels, then resize with a triangular filter."""
    vertical = _weights(plane.shape[0], height, blur)
    horizontal = _weights(plane.shape[1], width, blur)
    if height * width > plane.size:
        at_new_height = vertical.pairwise(plane.T).T
        return horizontal.pairwise(at_new_height)
    at_new_width = horizontal.pairwise(plane)
    return vertical.pairwise(at_new_width.T).T

"""Resizing and blurring of float planes, as two small matrix products."""

from functools import lru_cache

import numpy as np

import aia_core
from aia._base.arrays import Array


def resampling_weights(source: int, target: int, blur: float) -> Array:
    """(target, source)."""
    step = source / target
    centres = (np.arange(target) + 0.5) * step - 0.5
    weights = np.maximum(1 - abs(centres[:, None] - np.arange(source)) / max(step, 1), 0)
    if blur:
        gaussian = np.exp(-0.5 * (np.subtract.outer(np.arange(source), np.arange(source)) / blur) ** 2)
        gaussian[gaussian < 1e-6] = 0  # products of tiny weights would be slow denormals
        weights = weights @ (gaussian / gaussian.sum(1, keepdims=True))
    return weights / weights.sum(1, keepdims=True)


@lru_cache(512)
def _weights(source: int, target: int, blur: float) -> aia_core.Gallery:
    # A gallery, not BLAS, which would start threads of its own.
    return aia_core.Gallery(resampling_weights(source, target, blur), "dot")


def resample(plane: Array, height: int, width: int, blur: float = 0) -> Array:
    """Blur by a Gaussian of `blur` source pixels, then resize with a triangular filter."""
    rows, columns = _weights(plane.shape[0], height, blur), _weights(plane.shape[1], width, blur)
    if height * width > plane.size:
        return columns.pairwise(rows.pairwise(plane.T).T)
    return rows.pairwise(columns.pairwise(plane).T).T

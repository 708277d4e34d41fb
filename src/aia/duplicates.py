"""Groups of near-duplicate training images."""

import numpy as np

from aia.stages import Array, Features
from aia.workers import Workers


def duplicate_groups(features: Features, workers: Workers) -> Array:
    """A group number for each image; images with equal features share one."""
    first = next(iter(features.arrays.values()))
    return np.unique(first.reshape(len(first), -1), axis=0, return_inverse=True)[1].ravel()

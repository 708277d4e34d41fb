"""Features as bags of segments, standardised on the training set."""

from typing import NamedTuple

import numpy as np

from aia._base.arrays import Array
from aia._base.saved import Saved
from aia._base.stages import Features
from aia.errors import InputError


class Bags(NamedTuple):
    """The segments of some images. Those with fewer segments than others are padded."""

    values: Array  # (images, segments, values)
    real: Array  # (images, segments), false for padding

    def real_segments(self) -> Array:
        """Return the segments of all images without the padding, as (segments, values)."""
        return self.values[self.real]


def are_bags(features: Features) -> bool:
    return any(array.ndim > 2 for array in features.arrays.values())


def bags_of(features: Features) -> Bags:
    """Join the arrays along their values. A row of zeros is padding.

    An array of shape (images, values) gives each image one segment.
    """
    arrays = [array[:, None] if array.ndim == 2 else array for array in features.arrays.values()]
    segments = arrays[0].shape[1]
    if any(array.ndim != 3 or array.shape[1] != segments for array in arrays):
        shapes = {name: array.shape for name, array in features.arrays.items()}
        raise InputError(
            "this method needs features that are all (images, values), or all (images, segments, values) "
            f"with the same number of segments; got {shapes}"
        )
    values = np.concatenate(arrays, 2, dtype=np.float32)
    real = np.count_nonzero(values, 2) > 0
    # Every image has a segment, even if all its values are zero.
    real[~real.any(1), 0] = True
    return Bags(values, real)


def powers_of(segments: Array) -> Array:
    """Return (x², x, 1) for each segment x.

    A weighted squared distance is linear in these, and so is the logarithm of a diagonal Gaussian.
    """
    ones = np.ones_like(segments[..., :1])
    return np.concatenate([segments**2, segments, ones], -1)


class Standardiser(Saved):
    """Gives every value mean 0 and deviation 1 over the training segments."""

    # Counts of tokens are not standardised, so their models keep these empty.
    mean_: Array = np.zeros(0)
    scale_: Array = np.zeros(0)
    saved = {"mean": "mean_", "scale": "scale_"}

    def fit(self, features: Features) -> Bags:
        """Learn the means and deviations, and return the standardised training bags."""
        segments = bags_of(features).real_segments()
        self.mean_ = segments.mean(0, dtype=float)
        deviation = segments.std(0, dtype=float)
        # A value that never varies gets the scale 0.
        varies = deviation > 1e-6 * abs(self.mean_) + 1e-30
        self.scale_ = varies / np.where(varies, deviation, 1)
        return self(features)

    def __call__(self, features: Features) -> Bags:
        bags = bags_of(features)
        standardised = (bags.values - self.mean_) * self.scale_
        # Values far outside the training range are clipped, so that their squares stay finite.
        return Bags(np.clip(standardised, -1e3, 1e3).astype(np.float32), bags.real)

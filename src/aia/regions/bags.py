"""Features as bags of segments, standardised on the training set."""

import numpy as np

from aia._base.arrays import Array
from aia._base.saved import Saved
from aia._base.stages import Features
from aia.errors import InputError


def are_bags(features: Features) -> bool:
    return any(array.ndim > 2 for array in features.arrays.values())


def bags_of(features: Features) -> tuple[Array, Array]:
    """(images, segments, values), and which segments are real: a row of zeros is padding.

    Several arrays are joined along their values. An (images, values) array is one segment an image.
    """
    bags = [array[:, None] if array.ndim == 2 else array for array in features.arrays.values()]
    if any(bag.ndim != 3 or bag.shape[1] != bags[0].shape[1] for bag in bags):
        shapes = {name: array.shape for name, array in features.arrays.items()}
        raise InputError(
            "this method needs features that are all (images, values), or all (images, segments, values) "
            f"with the same number of segments; got {shapes}"
        )
    joined = np.concatenate(bags, 2, dtype=np.float32)
    real = np.count_nonzero(joined, 2) > 0
    real[:, 0] |= ~real.any(1)  # every image has a segment
    return joined, real


class Standardiser(Saved):
    """Gives every value mean 0 and deviation 1 over the training segments."""

    mean_ = scale_ = np.zeros(0)  # until fitted, which counts of tokens never need
    saved = {"mean": "mean_", "scale": "scale_"}

    def fit(self, features: Features) -> tuple[Array, Array]:
        bags, real = bags_of(features)
        self.mean_, deviation = bags[real].mean(0, dtype=float), bags[real].std(0, dtype=float)
        varies = deviation > 1e-6 * abs(self.mean_) + 1e-30
        self.scale_ = varies / np.where(varies, deviation, 1)
        return self(features)

    def __call__(self, features: Features) -> tuple[Array, Array]:
        """As `bags_of`. Values far outside the training range are clipped, so that squares stay finite."""
        bags, real = bags_of(features)
        return np.clip((bags - self.mean_) * self.scale_, -1e3, 1e3).astype(np.float32), real

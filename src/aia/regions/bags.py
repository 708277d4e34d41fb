"""Features as bags of segments, standardised on the training set."""

import numpy as np

from aia.errors import InputError
from aia.stages import Array, Features, Stage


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


class Standardiser(Stage):
    """Gives every value mean 0 and deviation 1 over the training segments."""

    mean_: Array
    scale_: Array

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


def shares(logs: Array) -> Array:
    """Rows that sum to 1, from their logarithms up to a constant."""
    # The floor keeps clear of denormal numbers, which are slow.
    weights = np.exp(np.maximum(logs - logs.max(-1, keepdims=True), -60))
    return weights / weights.sum(-1, keepdims=True)


def unit_rows(table: Array) -> Array:
    """Rows scaled to sum 1; a row of zeros stays."""
    return table / np.maximum(table.sum(-1, keepdims=True), 1e-30)


def check_range(name: str, value: float, low: float, high: float) -> None:
    if not low <= value <= high:
        raise InputError(f"{name} must be from {low:g} to {high:g}, got {value}")


def check_choice(name: str, value: str, *choices: str) -> None:
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}; got {value!r}")

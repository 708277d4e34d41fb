"""From samples of any numeric type to 8-bit levels."""

import numpy as np

from aia._base.arrays import Array
from aia.errors import InputError

OUTLIERS = 0.005  # the share of the values at each end that has no say in the range


def eight_bits(array: Array, white: float | None = None) -> Array:
    """uint8 and uint16 span their types. Other types have no customary white, so the values tell it."""
    if array.dtype == np.uint8 and white is None:
        return array
    if white is None:
        white = 65535 if array.dtype.kind == "u" and array.itemsize == 2 else _likely_white(array)
    levels = np.empty(array.shape, np.uint8)
    for row in range(0, len(array), 256):  # a float copy of a whole scan would be large
        levels[row : row + 256] = np.clip(array[row : row + 256] * np.float32(255 / white) + 0.5, 0, 255)
    return levels


def _likely_white(array: Array) -> float:
    if not np.isfinite(float(array.max()) - float(array.min())):
        raise InputError("the image holds NaN or infinite values")
    step = max(round((array.size / 2**17) ** 0.5), 1)
    sample = np.sort(array[::step, ::step], axis=None).astype(float)
    # One pixel is an outlier in all but the tiniest of images.
    skipped = max(int(OUTLIERS * len(sample)), array[0, 0].size) if len(sample) >= 64 else 0
    low, high = sample[skipped], sample[-1 - skipped]
    # Highlights reach a few times white, while dim 8-bit levels in floats are whole numbers.
    if array.dtype.kind == "f" and high <= 16 and (sample % 1).any():
        high = min(high, 1)
    whites = (255, 65535, 2**31 - 1) if array.dtype.kind in "ui" else (1, 255, 65535)
    white = next((value for value in whites if high <= 1.5 * value), high)  # filters overshoot a little
    if low < -0.25 * white:
        raise InputError(f"pixel values must start at 0 for black, got {low:g} to {high:g}")
    return white

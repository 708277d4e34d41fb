"""From samples of any numeric type to 8-bit levels."""

import numpy as np

from aia._base.arrays import Array, row_blocks
from aia.errors import InputError

OUTLIERS = 0.005  # This share of the values at each end has no say in the range.
SAMPLE_VALUES = 2**17  # About this many values are looked at to find the range.
_WHITES_OF_INTEGERS = 255, 65535, 2**31 - 1
_WHITES_OF_FLOATS = 1, 255, 65535


def eight_bits(array: Array, white: float | None = None) -> Array:
    """Scale an image's samples so that `white` becomes 255.

    By default uint8 and uint16 span their types. Other types have no customary white, so the values tell it.
    """
    if white is None:
        if array.dtype == np.uint8:
            return array
        is_uint16 = array.dtype.kind == "u" and array.itemsize == 2
        white = 65535 if is_uint16 else _likely_white(array)
    scale = np.float32(255 / white)
    levels = np.empty(array.shape, np.uint8)
    # A float copy of a whole scan would be large.
    for rows in row_blocks(len(array), 256):
        levels[rows] = np.clip(array[rows] * scale + 0.5, 0, 255)
    return levels


def _likely_white(array: Array) -> float:
    if not np.isfinite(float(array.max()) - float(array.min())):
        raise InputError("the image holds NaN or infinite values")
    step = max(round((array.size / SAMPLE_VALUES) ** 0.5), 1)
    sample = np.sort(array[::step, ::step], axis=None).astype(float)
    outliers = _outlier_count(len(sample), channels=array[0, 0].size)
    low = sample[outliers]
    high = sample[-1 - outliers]
    # Highlights reach a few times white, while dim 8-bit levels in floats are whole numbers.
    if array.dtype.kind == "f" and high <= 16 and (sample % 1).any():
        high = min(high, 1)
    whites = _WHITES_OF_INTEGERS if array.dtype.kind in "ui" else _WHITES_OF_FLOATS
    # Filters overshoot a little, at both ends.
    white = min((value for value in whites if high <= 1.5 * value), default=high)
    if low < -0.25 * white:
        raise InputError(f"pixel values must start at 0 for black, got {low:g} to {high:g}")
    return white


def _outlier_count(values: int, channels: int) -> int:
    """Count the values at each end that are passed over. That is at least a pixel, except in a tiny image."""
    if values < 64:
        return 0
    return max(int(OUTLIERS * values), channels)

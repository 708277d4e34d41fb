"""Argument checks shared by the public functions."""

import math
import operator
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

CHUNK_VALUES = 1 << 20  # that are converted at a time
CHUNK_MULTIPLE = 64  # rows; chunks of a gallery then fill whole panels
CACHE_LINE = 64  # bytes
CACHED_VALUES = 1 << 15  # that stay in the cache over several passes
ROUNDING = 1e-5  # by which a filter may leave floats outside 0 to 1
USUAL_CHANNELS = 4  # an axis up to this long looks like channels
MANY_CHANNELS = 16  # an axis longer than this looks like a side of an image


def numbers(value: ArrayLike, name: str, ndim: int, shape: str) -> NDArray[Any]:
    """Return `value` as an array of real numbers with `ndim` axes, without copying. `shape` is for errors."""
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} must be an array of shape {shape}: {error}") from None
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold real numbers, got dtype {array.dtype}")
    if array.ndim != ndim:
        raise ValueError(f"{name} must have shape {shape}, got {array.shape}")
    return array


def integer(value: Any, name: str, low: int, high: int | None = None) -> int:
    """Return `value` as an integer, which must lie from `low` to `high`."""
    try:
        number = operator.index(value)
    except TypeError:
        raise ValueError(f"{name} must be an integer, got {value!r}") from None
    if number < low or (high is not None and number > high):
        bounds = f"at least {low}" if high is None else f"from {low} to {high}"
        raise ValueError(f"{name} must be {bounds}, got {number}")
    return number


def packed(array: ArrayLike, dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """Return a native, aligned, C-ordered form of `array`. Overflow gives infinity, which kernels report."""
    if isinstance(array, np.ndarray):
        if array.dtype == dtype and array.flags.aligned:
            return np.ascontiguousarray(array)
        if array.itemsize <= 4:  # it cannot overflow, and silencing the warning takes time
            return np.array(array, dtype, order="C")
    with np.errstate(over="ignore"):
        return np.array(array, dtype, order="C")


def _is_packed(array: NDArray[Any], dtype: DTypeLike) -> bool:
    return array.dtype == dtype and array.flags.c_contiguous and array.flags.aligned


def row_chunks(array: NDArray[Any], dtype: DTypeLike = np.float32) -> Iterable[tuple[int, NDArray[Any]]]:
    """Give each chunk's first row, and its packed rows.

    An array that needs no conversion is one chunk. Any other is converted a few megabytes at a time.
    """
    if array.size <= CHUNK_VALUES or _is_packed(array, dtype):
        return ((0, packed(array, dtype)),)
    step = max(1, CHUNK_VALUES * len(array) // array.size)
    if step > CHUNK_MULTIPLE:
        step -= step % CHUNK_MULTIPLE
    return ((start, packed(array[start : start + step], dtype)) for start in range(0, len(array), step))


def output(out: NDArray[Any] | None, shape: tuple[int, ...], dtype: DTypeLike, *inputs: Any) -> NDArray[Any]:
    """Return a new array, or the caller's `out` once it is known that a kernel can fill it."""
    if out is None:
        return np.empty(shape, dtype)
    if not isinstance(out, np.ndarray) or out.shape != shape or out.dtype != dtype:
        got = f"{out.dtype} {out.shape}" if isinstance(out, np.ndarray) else type(out).__name__
        raise ValueError(f"out must be a {np.dtype(dtype)} array of shape {shape}, got {got}")
    if not out.flags.carray:
        raise ValueError("out must be writeable, aligned and C-contiguous")
    for array in inputs:
        if np.may_share_memory(out, array):
            raise ValueError("out must not overlap an input")
    return out


def aligned_empty(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Return an array that starts on a cache line, so that no vector load spans two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.empty(size + CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(shape)


def in_range(array: NDArray[Any], name: str, low: float, high: float) -> None:
    """Raise unless every value lies from `low` to `high`."""
    if not array.size:
        return
    least = float(array.min())
    greatest = float(array.max())
    if math.isnan(least):
        raise ValueError(f"{name} contains NaN")
    if least < 0 <= low:
        raise ValueError(f"{name} contains a negative value, {least:g}")
    if least < low or greatest > high:
        outlier = least if least < low else greatest
        raise ValueError(f"{name} must lie from {low:g} to {high:g}, got {outlier:g}")


def as_levels(image: ArrayLike, name: str) -> NDArray[Any]:
    """Return an image of floats from 0 to 1 as uint8, by 256 equal parts. Any other is returned as it is."""
    array = np.asarray(image)
    if array.dtype.kind != "f" or array.ndim < 2:
        return array
    levels = np.empty(array.shape, np.uint8)
    if not array.size:
        return levels
    step = max(1, CACHED_VALUES * len(array) // array.size)
    for start in range(0, len(array), step):
        rows = array[start : start + step]
        if not -ROUNDING <= rows.min() <= rows.max() <= 1 + ROUNDING:
            in_range(array, f"{name}, as it holds floats,", 0, 1)
        scaled = rows * 256
        levels[start : start + step] = scaled.clip(0, 255, out=scaled)
    return levels


def choice(value: Any, name: str, choices: tuple[str, ...]) -> int:
    """Return the place of `value` among the choices."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}; got {value!r}")
    return choices.index(value)


def indices(
    value: ArrayLike, name: str, shape: tuple[int, ...], limit: int, dtype: DTypeLike = np.int64
) -> NDArray[Any]:
    """Return a private copy of integers below `limit`, which a kernel may then use unchecked."""
    array = numbers(value, name, len(shape), str(shape))
    has_floats = array.size > 0 and array.dtype.kind == "f"  # an empty list has that dtype too
    if array.shape != shape or has_floats:
        raise ValueError(f"{name} must be integers of shape {shape}, got {array.dtype} {array.shape}")
    if array.dtype == bool and limit >= 2:
        is_true = array.view(np.uint8) != 0  # Pillow's booleans hold 255 for true
        return is_true.astype(dtype, order="C")
    in_range(array, name, 0, limit - 1)
    return np.array(array, dtype, order="C")


def _is_image_shape(channels: int, height: int, width: int) -> bool:
    return channels <= USUAL_CHANNELS and min(height, width) > MANY_CHANNELS


def channels_first(array: NDArray[Any], name: str) -> None:
    """Refuse an array of three axes whose channels are plainly last."""
    height, width, channels = array.shape
    if _is_image_shape(channels, height, width):
        remedy = f"pass {name}.transpose(2, 0, 1)"
        raise ValueError(f"{name} must have shape (channels, height, width), got {array.shape}; {remedy}")


def channels_last(array: NDArray[Any], name: str) -> None:
    """Refuse an array of three axes whose channels are plainly first."""
    if _is_image_shape(*array.shape):
        remedy = f"pass {name}.transpose(1, 2, 0)"
        raise ValueError(f"{name} must have shape (height, width, channels), got {array.shape}; {remedy}")

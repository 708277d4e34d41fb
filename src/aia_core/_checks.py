"""Argument checks shared by the public functions."""

import operator
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

CHUNK_VALUES = 1 << 20


def numbers(value: ArrayLike, name: str, ndim: int, shape: str) -> NDArray[Any]:
    """`value` as an array of real numbers with `ndim` axes, not copied."""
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
    try:
        number = operator.index(value)
    except TypeError:
        raise ValueError(f"{name} must be an integer, got {value!r}") from None
    if number < low or (high is not None and number > high):
        bounds = f"at least {low}" if high is None else f"from {low} to {high}"
        raise ValueError(f"{name} must be {bounds}, got {number}")
    return number


def packed(array: ArrayLike, dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """A native, aligned, C-ordered form of `array`. Overflow becomes infinity, which kernels report."""
    if isinstance(array, np.ndarray) and array.dtype == dtype and array.flags.aligned:
        return np.ascontiguousarray(array)
    if isinstance(array, np.ndarray) and array.itemsize <= 4:
        return np.array(array, dtype, order="C")
    with np.errstate(over="ignore"):
        return np.array(array, dtype, order="C")


def row_chunks(array: NDArray[Any], dtype: DTypeLike = np.float32) -> Iterable[tuple[int, NDArray[Any]]]:
    """(first row, packed rows): the whole array if it needs no conversion, else a few MB at a time."""
    if array.size <= CHUNK_VALUES or (
        array.dtype == dtype and array.flags.c_contiguous and array.flags.aligned
    ):
        return ((0, packed(array, dtype)),)
    step = max(1, CHUNK_VALUES * len(array) // max(array.size, 1))
    step -= step % 64 if step > 64 else 0
    return ((start, packed(array[start : start + step], dtype)) for start in range(0, len(array), step))


def output(out: NDArray[Any] | None, shape: tuple[int, ...], dtype: DTypeLike, *inputs: Any) -> NDArray[Any]:
    """A new array, or the caller's `out` once it is known that a kernel can fill it."""
    if out is None:
        return np.empty(shape, dtype)
    if not isinstance(out, np.ndarray) or out.shape != shape or out.dtype != dtype:
        got = f"{out.dtype} {out.shape}" if isinstance(out, np.ndarray) else type(out).__name__
        raise ValueError(f"out must be a {np.dtype(dtype)} array of shape {shape}, got {got}")
    if not out.flags.carray:
        raise ValueError("out must be writeable, aligned and C-contiguous")
    if any(np.may_share_memory(out, array) for array in inputs):
        raise ValueError("out must not overlap an input")
    return out


def aligned_empty(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """An array that starts on a cache line, so that no vector load spans two."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.empty(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(dtype).reshape(shape)


def in_range(array: NDArray[Any], name: str, low: float, high: float) -> None:
    """Raise unless every value lies in [low, high]."""
    if not array.size:
        return
    least, most = float(array.min()), float(array.max())
    if least != least:
        raise ValueError(f"{name} contains NaN")
    if least < 0 <= low:
        raise ValueError(f"{name} contains a negative value, {least:g}")
    if least < low or most > high:
        raise ValueError(f"{name} must lie from {low:g} to {high:g}, got {least if least < low else most:g}")


def choice(value: Any, name: str, choices: tuple[str, ...]) -> int:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}; got {value!r}")
    return choices.index(value)


def indices(
    value: ArrayLike, name: str, shape: tuple[int, ...], limit: int, dtype: DTypeLike = np.int64
) -> NDArray[Any]:
    """A private copy of integers below `limit`, which a kernel may then use unchecked."""
    array = numbers(value, name, len(shape), str(shape))
    if array.shape != shape or (array.size and array.dtype.kind == "f"):
        raise ValueError(f"{name} must be integers of shape {shape}, got {array.dtype} {array.shape}")
    if array.dtype == bool and limit >= 2:
        return (array.view(np.uint8) != 0).astype(dtype, order="C")
    in_range(array, name, 0, limit - 1)
    return np.array(array, dtype, order="C")


def channels_at(array: NDArray[Any], name: str, axis: int) -> None:
    """Refuse an array of three axes whose channels are plainly at the other end."""
    here, there = array.shape[axis], array.shape[-1 - axis]
    if there <= 4 and min(here, array.shape[1]) > 16:
        layout, turn = (
            ("(channels, height, width)", "2, 0, 1")
            if axis == 0
            else ("(height, width, channels)", "1, 2, 0")
        )
        raise ValueError(f"{name} must have shape {layout}, got {array.shape}; pass {name}.transpose({turn})")

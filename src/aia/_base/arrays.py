"""Small operations on arrays that several layers need."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def row_blocks(rows: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, rows)) for start in range(0, rows, size)]


def random_rows(total: int, count: int, seed: int) -> Array:
    """Draw up to `count` distinct rows, and return them in order."""
    return np.sort(np.random.default_rng(seed).permutation(total)[:count])


def rows_by_value(values: Array) -> list[Array]:
    """Return the places of each distinct value, from the least value up."""
    order = np.argsort(values, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(values[order])) + 1)


def sum_to_one(rows: Array, least_sum: float = 1e-30) -> Array:
    """Scale rows to sum 1. Those that sum to less than `least_sum` count as empty, and stay near zero."""
    return rows / np.maximum(rows.sum(-1, keepdims=True), least_sum)


def softmax(logs: Array, allowed: Array | None = None) -> Array:
    """Turn logarithms into rows that sum to 1. What is not `allowed` gets zero."""
    if allowed is not None:
        logs = np.where(allowed, logs, np.finfo(logs.dtype).min / 2)
    floor = np.log(np.finfo(logs.dtype).tiny) * 0.7  # clear of denormal numbers, which are slow
    weights = np.exp(np.maximum(logs - logs.max(-1, keepdims=True), floor))
    return sum_to_one(weights if allowed is None else weights * allowed)


def halved(planes: Array) -> Array:
    """Take the means of 2 × 2 values over the last two axes. An odd last row or column is dropped."""
    rows = planes[..., :-1:2, :] + planes[..., 1::2, :]
    return (rows[..., :-1:2] + rows[..., 1::2]) / 4


def unit(rows: Array) -> Array:
    """Scale rows to length 1. A row of zeros stays as it is."""
    return rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 1e-6)

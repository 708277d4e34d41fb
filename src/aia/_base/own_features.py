"""Checks features that the user brings in place of images."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from aia._base.arrays import Array, row_blocks
from aia._base.stages import FOR_SHARES, Features
from aia.errors import InputError

METRICS = "l1", "l2", "cosine", *FOR_SHARES


def are_features(images: Any) -> bool:
    return isinstance(images, Features | Mapping) or (isinstance(images, np.ndarray) and images.ndim == 2)


def as_features(
    given: Any, shapes: Mapping[str, list[int]] | None = None, metrics: Mapping[str, str] | None = None
) -> Features:
    """Check an array, a mapping of arrays or `Features`, against a model's `shapes` and `metrics`."""
    if not isinstance(given, Features):
        given = Features(given if isinstance(given, Mapping) else {"features": given})
    arrays = {name: _as_array(name, array) for name, array in given.arrays.items()}
    if shapes is not None:
        if len(arrays) == len(shapes) == 1:
            arrays = dict(zip(shapes, arrays.values(), strict=True))
        if {name: list(array.shape[1:]) for name, array in arrays.items() if name in shapes} != shapes:
            got = {name: list(array.shape[1:]) for name, array in arrays.items()}
            raise InputError(f"the model needs features with the row shapes {dict(shapes)}, got {got}")
        arrays = {name: arrays[name] for name in shapes}
    if len({array.shape[:1] for array in arrays.values()}) != 1:
        raise InputError("features must be one or more arrays with the same number of rows")
    for name, array in arrays.items():
        metric = (metrics or given.metrics).get(name, "l2")
        if array.ndim < 2 or array.dtype.kind not in "biuf" or 0 in array.shape[1:]:
            raise InputError(
                f"feature {name} must be numbers of shape (images, values), got {array.dtype} {array.shape}"
            )
        if metric not in METRICS:
            raise InputError(
                f"the metric of feature {name} must be one of {', '.join(METRICS)}; got {metric!r}"
            )
        low = 0 if metric in FOR_SHARES else -1e15
        for rows in row_blocks(len(array), 4096):
            if not low <= float(array[rows].min()) <= float(array[rows].max()) <= 1e15:
                raise InputError(f"feature {name} must hold numbers from {low:g} to 1e15, without NaN")
    return Features(arrays, given.metrics, given.traits, given.views)


def _as_array(name: str, values: Any) -> Array:
    try:
        return np.asarray(values)
    except ValueError:
        raise InputError(f"the rows of feature {name} differ in length") from None

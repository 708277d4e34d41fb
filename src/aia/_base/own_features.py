"""Checks features that the user brings in place of images."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from aia._base.arrays import Array, row_blocks
from aia._base.stages import FOR_SHARES, Features
from aia.errors import InputError

METRICS = "l1", "l2", "cosine", *FOR_SHARES
LARGEST = 1e15  # its square still fits a float32


def are_features(images: Any) -> bool:
    if isinstance(images, np.ndarray):
        return images.ndim == 2
    return isinstance(images, Features | Mapping)


def as_features(given: Any) -> Features:
    """Check an array, a mapping of arrays or `Features`, and return it as `Features`."""
    return _checked(_converted(given))


def as_features_of_model(given: Any, shapes: Mapping[str, list[int]], metrics: Mapping[str, str]) -> Features:
    """As `as_features`, for a model that was trained on rows of those shapes, under those metrics."""
    features = _converted(given)
    arrays = dict(features.arrays)
    if len(arrays) == len(shapes) == 1:  # a single array needs no name
        arrays = dict(zip(shapes, arrays.values(), strict=True))
    found = {name: list(array.shape[1:]) for name, array in arrays.items()}
    if any(found.get(name) != shape for name, shape in shapes.items()):
        raise InputError(f"the model needs features with the row shapes {dict(shapes)}, got {found}")
    arrays = {name: arrays[name] for name in shapes}
    return _checked(Features(arrays, metrics, features.traits, features.views))


def _converted(given: Any) -> Features:
    if isinstance(given, Features):
        features = given
    elif isinstance(given, Mapping):
        features = Features(given)
    else:
        features = Features({"features": given})
    return replace(features, arrays={name: _as_array(name, rows) for name, rows in features.arrays.items()})


def _as_array(name: str, values: Any) -> Array:
    try:
        return np.asarray(values)
    except ValueError:
        raise InputError(f"the rows of feature {name} differ in length") from None


def _checked(features: Features) -> Features:
    if len({array.shape[:1] for array in features.arrays.values()}) != 1:
        raise InputError("features must be one or more arrays with the same number of rows")
    for name, array in features.arrays.items():
        _check_array(name, array, features.metrics.get(name, "l2"))
    return features


def _check_array(name: str, array: Array, metric: str) -> None:
    if array.ndim < 2 or array.dtype.kind not in "biuf" or 0 in array.shape[1:]:
        raise InputError(
            f"feature {name} must be numbers of shape (images, values), got {array.dtype} {array.shape}"
        )
    if metric not in METRICS:
        raise InputError(f"the metric of feature {name} must be one of {', '.join(METRICS)}; got {metric!r}")
    least = 0 if metric in FOR_SHARES else -LARGEST
    for rows in row_blocks(len(array), 4096):
        if not least <= float(array[rows].min()) <= float(array[rows].max()) <= LARGEST:
            raise InputError(f"feature {name} must hold numbers from {least:g} to 1e15, without NaN")

"""Checks of the values that users give for options."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

from aia.errors import InputError


def check_range(name: str, value: Any, low: float, high: float = math.inf, *, whole: bool = False) -> None:
    kind = Integral if whole else Real
    if isinstance(value, kind) and low <= float(value) <= high and value < math.inf:
        return
    noun = "an integer" if whole else "a number"
    bounds = f"from {low:g} up" if high == math.inf else f"from {low:g} to {high:g}"
    raise InputError(f"{name} must be {noun} {bounds}, got {value!r}")


def check_choice(name: str, value: Any, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}; got {value!r}")


def chosen_subset(name: str, values: Any, choices: Collection[str]) -> list[str]:
    """Check that the values are one or more of the choices, and return them in the choices' order."""
    if not (isinstance(values, list | tuple) and values and all(value in choices for value in values)):
        raise InputError(f"{name} must be some of {', '.join(choices)}; got {values!r}")
    return [choice for choice in choices if choice in values]

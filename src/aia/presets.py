"""Presets and methods by name, and how settings become stages. Each is imported only when it is used."""

import inspect
from collections.abc import Mapping
from numbers import Integral, Real
from pkgutil import resolve_name
from typing import Any, NamedTuple

from aia.errors import InputError


class Entry(NamedTuple):
    method: str  # as module:class
    extractor: str | None = None  # for a method that brings its own features; others take the preset's


PAPER_FEATURES = "aia.features.paper:PaperFeatures"
SEGMENTS = "aia.features.segments:Segments"
TILES = "aia.features.segments:Tiles"

METHODS = {
    "tagprop": Entry("aia.propagation.tagprop:TagProp"),
    "tagprop-ml": Entry("aia.propagation.tagprop:TagPropML"),
    "tagprop-sd": Entry("aia.propagation.tagprop_fixed:TagPropSD"),
    "tagprop-rk": Entry("aia.propagation.tagprop_fixed:TagPropRK"),
    "ridge": Entry("aia.propagation.ridge:Ridge"),
    "jec": Entry("aia.propagation.jec:Jec"),
    "lasso": Entry("aia.propagation.lasso:Lasso"),
    "blobs": Entry("aia.regions.tables:Blobs", SEGMENTS),
    "translation": Entry("aia.regions.tables:Translation", SEGMENTS),
    "cmrm": Entry("aia.regions.relevance:Cmrm", SEGMENTS),
    "crm": Entry("aia.regions.relevance:Crm", SEGMENTS),
    "mbrm": Entry("aia.regions.relevance:Mbrm", TILES),
    "mlboost": Entry("aia.regions.mlboost:MlBoost", SEGMENTS),
}
# name: (extractor, default method)
PRESETS = {
    "fast": ("aia.features.fast:FastFeatures", "ridge"),
    "balanced": ("aia.features.embedding:BalancedFeatures", "ridge"),
    "accurate": ("aia.features.embedding:AccurateFeatures", "ridge"),
    "paper": (PAPER_FEATURES, "tagprop"),
}
# Reading every landmark's whole row would take a sixth of this preset's time.
OTHER_DEFAULTS = {("balanced", "ridge"): {"axes": 704}}
DEFAULT_PRESET = "fast"
FOR_WORDS = "accurate", "balanced"  # the presets that take keywords without examples; the first is implied
_KINDS: dict[type, Any] = {bool: bool, int: Integral, float: Real, str: str, tuple: (tuple, list)}


def _look_up(table: Mapping[str, Any], name: str, what: str) -> Any:
    if name not in table:
        raise InputError(f"unknown {what} {name!r}; the {what}s are {', '.join(table)}")
    return table[name]


def chosen(preset: str | None, method: str | None, with_words: bool) -> tuple[str, str]:
    """The names of the preset and the method."""
    preset = (FOR_WORDS[0] if with_words else DEFAULT_PRESET) if preset is None else preset
    default = _look_up(PRESETS, preset, "preset")[1]
    method = default if method is None else method
    if with_words and not (preset in FOR_WORDS and method == default):
        raise InputError(
            f"words without examples need the preset {' or '.join(FOR_WORDS)} with the method ridge; "
            f"got {preset} with {method}"
        )
    return preset, method


def _accepted(stage: type, options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that a stage's constructor takes, each of the same kind as its default."""
    accepted = {}
    for name, parameter in inspect.signature(stage).parameters.items():
        if name in options:
            value, default = options[name], parameter.default
            kind = _KINDS.get(type(default))
            if kind and not isinstance(value, kind):
                raise InputError(f"option {name} must be like {default!r}, got {value!r}")
            accepted[name] = type(default)(value) if kind else value
    return accepted


def build(preset: str, method: str, options: Mapping[str, Any]) -> tuple[Any, Any]:
    """The extractor and the method."""
    entry = _look_up(METHODS, method, "method")
    stages = [resolve_name(name) for name in (entry.extractor or PRESETS[preset][0], entry.method)]
    valid = [name for stage in stages for name in inspect.signature(stage).parameters]
    for name in options.keys() - valid:
        raise InputError(
            f"option {name} does not fit method {method} with preset {preset}; "
            f"its options are {', '.join(valid) or 'none'}"
        )
    options = {**OTHER_DEFAULTS.get((preset, method), {}), **options}
    extractor, learner = (stage(**_accepted(stage, options)) for stage in stages)
    return extractor, learner

"""Presets and methods by name, and how settings become stages. Each is imported only when it is used."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from numbers import Integral, Real
from pkgutil import resolve_name
from typing import Any, NamedTuple

from aia.errors import InputError


class MethodEntry(NamedTuple):
    method: str  # as module:class
    extractor: str | None = None  # for a method that brings its own features; others take the preset's


class Preset(NamedTuple):
    extractor: str  # as module:class
    method: str  # its default


SEGMENTS = "aia.features.segments:Segments"
TILES = "aia.features.segments:Tiles"

METHODS = {
    "tagprop": MethodEntry("aia.propagation.tagprop:TagProp"),
    "tagprop-ml": MethodEntry("aia.propagation.tagprop:TagPropML"),
    "tagprop-sd": MethodEntry("aia.propagation.tagprop_fixed:TagPropSD"),
    "tagprop-rk": MethodEntry("aia.propagation.tagprop_fixed:TagPropRK"),
    "ridge": MethodEntry("aia.propagation.ridge:Ridge"),
    "jec": MethodEntry("aia.propagation.jec:Jec"),
    "lasso": MethodEntry("aia.propagation.lasso:Lasso"),
    "blobs": MethodEntry("aia.regions.tables:Blobs", SEGMENTS),
    "translation": MethodEntry("aia.regions.tables:Translation", SEGMENTS),
    "cmrm": MethodEntry("aia.regions.relevance:Cmrm", SEGMENTS),
    "crm": MethodEntry("aia.regions.relevance:Crm", SEGMENTS),
    "mbrm": MethodEntry("aia.regions.relevance:Mbrm", TILES),
    "mlboost": MethodEntry("aia.regions.mlboost:MlBoost", SEGMENTS),
}
PRESETS = {
    "fast": Preset("aia.features.fast:FastFeatures", "ridge"),
    "balanced": Preset("aia.features.pretrained:BalancedOptions", "ridge"),
    "accurate": Preset("aia.features.pretrained:AccurateOptions", "ridge"),
    "paper": Preset("aia.features.paper:PaperFeatures", "tagprop"),
}
# Reading every landmark's whole row would take a sixth of this preset's time.
OTHER_DEFAULTS = {("balanced", "ridge"): {"axes": 704}}
DEFAULT_PRESET = "fast"
DEFAULT_FOR_WORDS = "accurate"
PRESETS_FOR_WORDS = "accurate", "balanced"  # they take keywords without examples
_KINDS: dict[type, Any] = {bool: bool, int: Integral, float: Real, str: str, tuple: (tuple, list)}


@dataclass(frozen=True)
class Settings:
    """What the user chose for a model."""

    preset: str
    method: str
    options: Mapping[str, Any] = field(default_factory=dict)
    words: list[str] = field(default_factory=list)  # keywords that need no example
    seed: int = 0
    language: str = "en"  # in which words are matched with the starter words
    synonyms: dict[str, list[str]] = field(default_factory=dict)  # of some of the words

    def __post_init__(self) -> None:
        _look_up(METHODS, self.method, "method")
        default_method = _look_up(PRESETS, self.preset, "preset").method
        if self.words and not (self.preset in PRESETS_FOR_WORDS and self.method == default_method):
            raise InputError(
                f"words without examples need the preset {' or '.join(PRESETS_FOR_WORDS)} with the method "
                f"ridge; got {self.preset} with {self.method}"
            )
        self._check_names()
        self.new_extractor_source()
        self.new_method()

    def new_extractor_source(self) -> Any:
        """Return an `aia.features.extractor.ExtractorSource` that has not been used."""
        return self._new(self._extractor_class())

    def new_extractor(self) -> Any:
        """Return an unfitted `Extractor`."""
        return self.new_extractor_source().make()

    def new_method(self) -> Any:
        """Return an unfitted `Method`."""
        return self._new(self._method_class())

    def _extractor_class(self) -> type:
        return resolve_name(METHODS[self.method].extractor or PRESETS[self.preset].extractor)

    def _method_class(self) -> type:
        return resolve_name(METHODS[self.method].method)

    def _check_names(self) -> None:
        valid = [*_parameters(self._extractor_class()), *_parameters(self._method_class())]
        unknown = [name for name in self.options if name not in valid]
        if unknown:
            raise InputError(
                f"option {unknown[0]} does not fit method {self.method} with preset {self.preset}; "
                f"its options are {', '.join(valid) or 'none'}"
            )

    def _new(self, stage: type) -> Any:
        """Call the constructor with those options that it takes."""
        options = {**OTHER_DEFAULTS.get((self.preset, self.method), {}), **self.options}
        taken = {
            name: _like_default(name, options[name], parameter.default)
            for name, parameter in _parameters(stage).items()
            if name in options
        }
        return stage(**taken)


def default_preset(has_words: bool) -> str:
    return DEFAULT_FOR_WORDS if has_words else DEFAULT_PRESET


def default_method(preset: str) -> str:
    return _look_up(PRESETS, preset, "preset").method


def _look_up(table: Mapping[str, Any], name: str, what: str) -> Any:
    if name not in table:
        raise InputError(f"unknown {what} {name!r}; the {what}s are {', '.join(table)}")
    return table[name]


@cache
def _parameters(stage: type) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(stage).parameters


def _like_default(name: str, value: Any, default: Any) -> Any:
    kind = _KINDS.get(type(default))
    if kind is None:
        return value
    if not isinstance(value, kind):
        raise InputError(f"option {name} must be like {default!r}, got {value!r}")
    return type(default)(value)

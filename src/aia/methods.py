"""The methods by name. Each is imported only when it is used."""

from typing import NamedTuple


class Entry(NamedTuple):
    method: str  # as module:class
    extractor: str | None = None  # for a method that brings its own features; others take the preset's


PAPER_FEATURES = "aia.features.paper:PaperFeatures"

METHODS = {
    "tagprop": Entry("aia.propagation.tagprop:TagProp"),
    "tagprop-ml": Entry("aia.propagation.tagprop:TagPropML"),
    "ridge": Entry("aia.propagation.ridge:Ridge"),
    "jec": Entry("aia.propagation.jec:Jec"),
}

"""The methods by name. Each is imported only when it is used."""

from typing import NamedTuple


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

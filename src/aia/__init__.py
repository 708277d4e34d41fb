"""Automatic image annotation: learn keywords from tagged images, then tag and search new ones."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from aia._base.keywords import Keyword, KeywordChoice
    from aia._base.prediction import Prediction
    from aia._base.stages import Features
    from aia._base.tagging import PartlyTagged
    from aia._numerics.mixture import Mixture
    from aia.annotator import Annotator, load
    from aia.codebook import Codebook
    from aia.errors import ImageError, InputError
    from aia.pretrained.starter import starter_words
    from aia.regions.locating import locate
    from aia.saliency import salient_mask

__all__ = [
    "Annotator",
    "Codebook",
    "Features",
    "ImageError",
    "InputError",
    "Keyword",
    "KeywordChoice",
    "Mixture",
    "PartlyTagged",
    "Prediction",
    "load",
    "locate",
    "salient_mask",
    "starter_words",
]

_HOMES = {
    "Annotator": "annotator",
    "Codebook": "codebook",
    "Features": "_base.stages",
    "ImageError": "errors",
    "InputError": "errors",
    "Keyword": "_base.keywords",
    "KeywordChoice": "_base.keywords",
    "Mixture": "_numerics.mixture",
    "PartlyTagged": "_base.tagging",
    "Prediction": "_base.prediction",
    "load": "annotator",
    "locate": "regions.locating",
    "salient_mask": "saliency",
    "starter_words": "pretrained.starter",
    "__version__": "_base.version",
}


def __getattr__(name: str) -> Any:
    if name in ("saliency", "sklearn"):
        return importlib.import_module(f"aia.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'aia' has no attribute {name!r}")
    return getattr(importlib.import_module(f"aia.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

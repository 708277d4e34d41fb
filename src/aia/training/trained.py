"""All that training makes, and its form in the model file."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from aia._base.arrays import Array
from aia._base.saved import check_keys, restore_stage
from aia.features.extractor import Extractor, NoImages
from aia.presets import Settings
from aia.training.cut_offs import CutOffs
from aia.training.scorers import AnyScorer

_SETTINGS = "preset", "method", "options", "words", "seed", "language", "synonyms"
_PLAIN = "vocabulary", "quality", "shapes", "image_names"


@dataclass(frozen=True)
class Trained:
    settings: Settings
    extractor: Extractor
    scorer: AnyScorer
    cut_offs: CutOffs
    vocabulary: list[str]
    quality: dict[str, Any]
    shapes: dict[str, list[int]]  # of one image's features
    image_names: Array  # of the training images, as bytes with zeros between

    @property
    def reads_images(self) -> bool:
        return not isinstance(self.extractor, NoImages)

    def training_names(self) -> list[str]:
        return [os.fsdecode(name) for name in self.image_names.tobytes().split(b"\0") if name]

    def state(self) -> dict[str, Any]:
        return {
            **{key: getattr(self.settings, key) for key in _SETTINGS},
            **{key: getattr(self, key) for key in _PLAIN},
            "extractor": self.extractor.state() if self.reads_images else None,
            "scorer": self.scorer.state(),
            "cut_offs": self.cut_offs.state(),
        }

    @classmethod
    def restore(cls, state: Mapping[str, Any]) -> Trained:
        check_keys("the model", state, [*_SETTINGS, *_PLAIN, "extractor", "scorer", "cut_offs"])
        settings = Settings(**{key: state[key] for key in _SETTINGS})
        extractor: Extractor = NoImages()
        if state["extractor"] is not None:
            extractor = settings.new_extractor_source().restore(state["extractor"])
        return cls(
            settings=settings,
            extractor=extractor,
            scorer=restore_stage(AnyScorer, state["scorer"], method=settings.new_method()),
            cut_offs=restore_stage(CutOffs, state["cut_offs"]),
            **{key: state[key] for key in _PLAIN},
        )

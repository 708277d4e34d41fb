"""What each way to train returns."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from aia._base.arrays import Array
from aia.training.evidence import Evidence
from aia.training.held_out import HeldOut
from aia.training.scorers import LearnedScorer


class Validation(NamedTuple):
    """How the keywords that were learned from examples did on images that were held out."""

    columns: Array  # of those keywords, in the vocabulary
    held_out: HeldOut
    evidence: Evidence

    def of_words(self, kept: Array) -> Validation:
        """Return the part with those keywords that the mask marks."""
        if kept.all():
            return self
        return Validation(
            self.columns[kept], self.held_out.of_words(np.flatnonzero(kept)), self.evidence[kept]
        )


_NOTHING = np.zeros(0, int)
_NO_ENTRIES = np.zeros((0, 0), bool)
NO_VALIDATION = Validation(
    _NOTHING,
    HeldOut(_NO_ENTRIES, _NO_ENTRIES, _NO_ENTRIES, _NOTHING, _NOTHING),
    Evidence(_NOTHING, _NOTHING, _NOTHING, _NOTHING, _NOTHING),
)


@dataclass(frozen=True)
class Fit:
    scorer: LearnedScorer
    validation: Validation = NO_VALIDATION
    by_text: list[str] = field(default_factory=list)  # keywords that are given by their text
    held_back: dict[str, str] = field(default_factory=dict)  # keywords that are never given, with the reasons
    remarks: dict[str, Any] = field(default_factory=dict)  # for the model's `quality`

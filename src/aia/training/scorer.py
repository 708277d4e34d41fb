"""From features to confidences: a method with its calibration and ceilings, and the keywords' text."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from aia._base.arrays import Array
from aia._base.saved import Saved
from aia._base.stages import Features, Method
from aia.images.picture import is_blank
from aia.training.calibration import Imitation, PerWordCalibration, RankKeepingCalibration
from aia.training.ceilings import Ceilings
from aia.training.cut_offs import CutOffs
from aia.training.meanings import Meanings

BLANK_SHARE = 0.1  # of what a text says of a blank frame, which to it is a night sky or a dark screen


class Scorer(Saved):
    learner: Method | None  # None, like the next two, where no keyword has examples
    calibration: PerWordCalibration | RankKeepingCalibration | None
    ceilings: Ceilings | None
    learned_ = np.zeros(0, int)  # the columns of the learner's words in the vocabulary
    saved = {
        "learner": "learner",
        "calibration": "calibration",
        "ceilings": "ceilings",
        "meanings": "meanings",
        "learned": "learned_",
        "taught": "taught_",
        "cut_offs": "cut_offs",
    }

    def __init__(self, learner: Method) -> None:
        self.learner, self.ceilings, self.meanings, self.taught_ = learner, Ceilings(), Meanings(), False
        self.cut_offs = CutOffs()
        self.calibration = PerWordCalibration() if learner.calibrate_per_word else RankKeepingCalibration()

    def become_pupil(self) -> Imitation:
        """It learns another model's confidences, in place of labels."""
        self.taught_, self.calibration = True, Imitation()
        return self.calibration

    def restore(self, state: Mapping[str, Any]) -> Self:
        if state["taught"]:
            self.become_pupil()
        return super().restore(state)

    @property
    def reads_text(self) -> bool:
        return self.meanings.directions_ is not None

    def __call__(self, features: Features) -> Array:
        if features.views is None or not self.reads_text:
            return self.from_examples(features, None)
        text = self.meanings.log_odds(features.views)
        confidences = self.meanings.confidences(features.views, text)
        if features.traits is not None:
            confidences[is_blank(features.traits)] *= BLANK_SHARE
        if self.learner:
            confidences[:, self.learned_] = self.from_examples(features, text[:, self.learned_])
        return confidences

    def from_examples(self, features: Features, text: Array | None) -> Array:
        assert self.learner and self.calibration and self.ceilings
        scores, closeness = self.learner.scores_and_closeness(features)
        return self.ceilings(self.calibration(scores, text), closeness, features.traits)

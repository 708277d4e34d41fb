"""Held-out scores beside the truth, which the steps from scores to confidences are fitted on."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from aia._base.arrays import Array
from aia._base.stages import TrainingSet

ABSENT_SAMPLE = 100_000  # absent words that are fitted on; weights stand for the rest
PRIOR_WEIGHT = 2000  # over the number of present words, so that a prior fades on large sets


@dataclass(frozen=True)
class HeldOut:
    """Scores of training images, each made without its group. The first three are (images, words)."""

    scores: Array
    present: Array
    known: Array
    groups: Array
    scenes: Array  # the groups of alike pictures, of which an occasion may hold many

    @classmethod
    def of(cls, data: TrainingSet, scores: Array, scenes: Array) -> HeldOut:
        return cls(scores, data.labels.toarray() > 0, data.known_entries(), data.groups, scenes)

    def with_scores(self, scores: Array) -> HeldOut:
        return replace(self, scores=scores)

    def of_words(self, columns: Array) -> HeldOut:
        """Return the part with those words, and with the images of which any of them is known."""
        rows = np.flatnonzero(self.known[:, columns].any(1))
        part = np.ix_(rows, columns)
        return HeldOut(
            self.scores[part], self.present[part], self.known[part], self.groups[rows], self.scenes[rows]
        )

    def numbered_scenes(self) -> Array:
        """Return the scenes, numbered from 0 without gaps."""
        _, numbers = np.unique(self.scenes, return_inverse=True)
        return numbers


class Sample(NamedTuple):
    chosen: Array  # a mask of (images, words)
    weights: Array  # of the chosen entries


def sample_of(scores: Array, present: Array, counted: Array, seed: int) -> Sample:
    """Of the counted entries, draw all present words, the absent ones that score highest and some others."""
    scores = scores[counted]
    share = min(ABSENT_SAMPLE / 2 / scores.size, 1)
    certain = present[counted] | (scores >= np.quantile(scores, 1 - share))
    chance = np.where(certain, 1, share)
    drawn = np.random.default_rng(seed).random(len(scores)) < chance
    chosen = counted.copy()
    chosen[counted] = drawn
    return Sample(chosen, 1 / chance[drawn])

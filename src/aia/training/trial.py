"""Left-out scores beside the truth, which the steps from scores to confidences are fitted on."""

from typing import NamedTuple

import numpy as np

from aia._base.arrays import Array

ABSENT_SAMPLE = 100_000  # absent words that are fitted on; weights stand for the rest
PRIOR_WEIGHT = 2000  # over the number of present words, so that a prior fades on large sets


class Trial(NamedTuple):
    """All but `groups` are (images, words)."""

    scores: Array
    present: Array
    known: Array
    groups: Array
    text: Array | None = None  # the log odds from the keywords' text


def sample_of(scores: Array, present: Array, counted: Array, seed: int) -> tuple[Array, Array]:
    """A mask of all present words, the absent ones that score highest and some of the rest; and weights."""
    scores, present = scores[counted], present[counted]
    share = min(ABSENT_SAMPLE / 2 / scores.size, 1)
    chance = np.where(present | (scores >= np.quantile(scores, 1 - share)), 1, share)
    kept = np.random.default_rng(seed).random(len(scores)) < chance
    chosen = counted.copy()
    chosen[counted] = kept
    return chosen, 1 / chance[kept]

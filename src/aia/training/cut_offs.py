"""For each keyword, the confidence above which a wanted share of it is right."""

import math

import numpy as np

from aia._base.arrays import Array, row_blocks
from aia._base.options import check_range
from aia._base.saved import Saved
from aia.errors import InputError
from aia.training.trial import Trial

LEVELS = 100  # a wanted precision is rounded up to a whole per cent
NEVER = 2.0
# A keyword's own record is joined by this many photos that are as right as their confidences say.
AGREEING = 5
# A standard error is taken off, since the lowest cut-off that passes is often a lucky one. New photos are
# also less like the training photos than those are like each other, so this share of further mistakes is
# allowed for.
DRIFT = 0.1


class CutOffs(Saved):
    table_: Array | None = None  # (levels, words); None in models of aia 0.1.0
    saved = {"table": "table_"}

    def fit(self, trial: Trial | None, columns: Array, words: int) -> None:
        """`trial` has the left-out confidences of those `columns`. The other words cannot be measured."""
        self.table_ = np.full((LEVELS, words), NEVER, np.float32)
        if trial is not None:
            for part in row_blocks(len(columns), 256):
                known = trial.known[:, part]
                self.table_[:, columns[part]] = _lowest(
                    np.where(known, trial.scores[:, part], -1), trial.present[:, part]
                )

    def __call__(self, precision: float) -> Array:
        check_range("precision", precision, 0, 1)
        if self.table_ is None:
            raise InputError(
                "precision needs left-out scores, which aia 0.1.0 did not keep; train the model again"
            )
        if self.table_[0].min() == NEVER:
            raise InputError(
                "precision needs tagged photos to measure on; tag some, and train the model again"
            )
        return self.table_[max(math.ceil(precision * LEVELS - 1e-6), 1) - 1]


def _lowest(scores: Array, present: Array) -> Array:
    """(levels, words). Negative scores are unknown."""
    order = np.argsort(-scores, 0, kind="stable")
    scores, given = np.take_along_axis(scores, order, 0), np.arange(1, len(scores) + 1)[:, None]
    hits = np.take_along_axis(present, order, 0).cumsum(0)
    share = (hits + AGREEING * scores.cumsum(0) / given) / (given + AGREEING)
    share -= DRIFT * (1 - share) + np.sqrt(np.maximum(share * (1 - share), 0) / (given + AGREEING))
    # A cut-off cannot part equal scores, and one that gave no right keyword shows nothing.
    share[(np.diff(scores, axis=0, append=-2) == 0) | (scores <= 0) | (hits == 0)] = -1
    best_below = np.maximum.accumulate(share[::-1], 0)
    wanted = np.arange(1, LEVELS + 1) / LEVELS
    ranks = len(scores) - 1 - np.array([np.searchsorted(column, wanted) for column in best_below.T]).T
    return np.where(ranks < 0, NEVER, np.take_along_axis(scores, np.maximum(ranks, 0), 0))

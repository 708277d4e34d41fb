"""For each keyword, the confidence above which a wanted share of it is right."""

import math
from dataclasses import dataclass

import numpy as np

from aia._base.arrays import Array, row_blocks
from aia._base.keywords import NEVER
from aia._base.saved import Stage
from aia.errors import InputError
from aia.training.held_out import HeldOut

LEVELS = 100  # a wanted precision is rounded up to a whole per cent
# A keyword's own record is joined by this many photos that are as right as their confidences say.
AGREEING = 5
# A standard error is taken off, since the lowest cut-off that passes is often a lucky one. New photos are
# also less like the training photos than those are like each other, so this share of further mistakes is
# allowed for.
DRIFT = 0.1


@dataclass(frozen=True, eq=False)
class Measured(Stage):
    kind = "measured"
    table: Array  # (levels, words)

    def __call__(self, precision: float) -> Array:
        level = max(math.ceil(precision * LEVELS - 1e-6), 1)
        return self.table[level - 1]


@dataclass(frozen=True, eq=False)
class Unmeasured(Stage):
    kind = "unmeasured"
    reason: str

    def __call__(self, precision: float) -> Array:
        raise InputError(self.reason)


type CutOffs = Measured | Unmeasured
NOTHING_TAGGED = Unmeasured(
    "precision needs tagged photos to measure on; tag some, and train the model again"
)


def fit_cut_offs(held_out: HeldOut, columns: Array, words: int) -> CutOffs:
    """`held_out` has the confidences of those `columns` of the vocabulary. The others cannot be measured."""
    table = np.full((LEVELS, words), NEVER, np.float32)
    for part in row_blocks(len(columns), 256):
        scores = np.where(held_out.known[:, part], held_out.scores[:, part], -1)
        table[:, columns[part]] = _lowest_cut_offs(scores, held_out.present[:, part])
    if table[0].min() == NEVER:
        return NOTHING_TAGGED
    return Measured(table)


def _lowest_cut_offs(scores: Array, present: Array) -> Array:
    """Return (levels, words). Negative scores are unknown."""
    order = np.argsort(-scores, axis=0, kind="stable")
    ranked = np.take_along_axis(scores, order, axis=0)
    hits = np.take_along_axis(present, order, axis=0).cumsum(0)
    shares = _cautious_shares(ranked, hits)
    # A cut-off cannot part equal scores, and one that gave no right keyword shows nothing.
    tied_with_next = np.diff(ranked, axis=0, append=-2) == 0
    shares[tied_with_next | (ranked <= 0) | (hits == 0)] = -1
    best_from_lowest = np.maximum.accumulate(shares[::-1], axis=0)
    wanted = np.arange(1, LEVELS + 1) / LEVELS
    failing = np.array([np.searchsorted(column, wanted) for column in best_from_lowest.T]).T
    ranks = len(ranked) - 1 - failing
    return np.where(ranks < 0, NEVER, np.take_along_axis(ranked, np.maximum(ranks, 0), axis=0))


def _cautious_shares(ranked: Array, hits: Array) -> Array:
    """Estimate the share that is right among the keywords down to each rank."""
    given = np.arange(1, len(ranked) + 1)[:, None]
    shares = (hits + AGREEING * ranked.cumsum(0) / given) / (given + AGREEING)
    standard_error = np.sqrt(np.maximum(shares * (1 - shares), 0) / (given + AGREEING))
    return shares - (DRIFT * (1 - shares) + standard_error)

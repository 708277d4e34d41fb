"""The last step of every calibration: one increasing map for all words, which keeps their rankings."""

from dataclasses import dataclass

import numpy as np

from aia._base.arrays import Array
from aia._base.saved import Stage
from aia_core._pipeline import confidence

# Bins grow with depth, since the highest scores are those that users see.
FIRST_BIN = 8  # at least that many scores, or a hundredth of the present words
BIN_GROWTH = 1.15
MOST_BINS = 150
RAW_SHARE = 0.001  # of the score in a confidence: it keeps apart what the map's flat stretches would join


@dataclass(frozen=True, eq=False)
class IsotonicCurve(Stage):
    """Isotonic regression, smoothed into a line through the middles of its steps."""

    kind = "isotonic"
    knots: Array
    confidences: Array

    @classmethod
    def fit(cls, scores: Array, present: Array, agreeing: int) -> IsotonicCurve:
        """Each bin starts from `agreeing` examples that are as right as its scores say."""
        from scipy.optimize import isotonic_regression

        if not len(scores):  # nothing could be left out, so scores stay as they are
            return cls(np.array([0.0, 1.0]), np.array([0.0, 1.0]))
        means, counts, hits = _bins(scores, present)
        shares = (hits + agreeing * means) / (counts + agreeing)
        steps = isotonic_regression(shares, weights=counts)
        starts = steps.blocks[:-1]
        knots = np.add.reduceat(means * counts, starts) / steps.weights
        heights = steps.x[starts]
        at_zero = heights[0] * (1 - knots[0])
        at_one = 1 - (1 - heights[-1]) * knots[-1]
        return cls(np.r_[0, knots, 1], np.r_[at_zero, heights, at_one])

    def __call__(self, scores: Array) -> Array:
        return confidence.mapped(scores, knots=self.knots, heights=self.confidences, raw_share=RAW_SHARE)


def _bins(scores: Array, present: Array) -> tuple[Array, Array, Array]:
    """Return each bin's mean score, its count and its hits, from the lowest up."""
    order = np.argsort(scores)[::-1]
    first_size = max(present.sum() / 100, FIRST_BIN)
    edges = first_size * (BIN_GROWTH ** np.arange(MOST_BINS) - 1) / (BIN_GROWTH - 1)
    starts = np.unique(edges.astype(int))
    starts = starts[starts < len(order)]
    counts = np.diff(starts, append=len(order))
    means = np.add.reduceat(scores[order].astype(float), starts) / counts
    hits = np.add.reduceat(present[order], starts, dtype=np.float64)
    # Bins with one mean become one.
    distinct_means, merged = np.unique(means.round(14).clip(1e-15, 1 - 1e-15), return_inverse=True)
    return distinct_means, np.bincount(merged, counts), np.bincount(merged, hits)

"""From a method's scores to confidences, learned on images that were left out of their own prediction."""

import numpy as np

from aia.logistic import fit_logistic, sigmoid
from aia.stages import Array, Stage

DEFAULT_CONFIDENCE = 0.35  # keywords below this are not given unless asked for
EXAMPLES = 100_000  # of absent words; the rest are stood for by weights


def _fit(inputs: list[Array], scores: Array, present: Array, seed: int) -> Array:
    """Logistic regression on all present words, the absent ones that score highest, and a sample of the rest."""
    flat, targets = scores.ravel(), present.ravel()
    share = min(EXAMPLES / 2 / len(flat), 1)
    chance = np.where(targets | (flat >= np.quantile(flat, 1 - share)), 1, share)
    kept = np.flatnonzero(np.random.default_rng(seed).random(len(flat)) < chance)
    rows, columns = np.unravel_index(kept, scores.shape)
    design = np.column_stack([np.broadcast_to(values, scores.shape)[rows, columns] for values in inputs])
    return fit_logistic(design, targets[kept], 1 / chance[kept])


class RankKeepingCalibration(Stage):
    """One increasing map for all words, so that a method ranks words and images as published.

    It is isotonic regression, smoothed into a line through the middles of its steps.
    """

    knots_: Array
    confidences_: Array

    def fit(self, scores: Array, present: Array, frequency: Array, seed: int) -> None:
        from scipy.optimize import isotonic_regression

        order = np.argsort(scores, axis=None)[::-1]
        # Bins grow with depth: the highest scores are the ones that users see.
        starts = np.unique((max(present.sum() / 200, 5) * (1.1 ** np.arange(200) - 1) * 10).astype(int))
        starts = starts[starts < len(order)]
        counts = np.diff(starts, append=len(order))
        means = np.add.reduceat(scores.ravel()[order].astype(float), starts) / counts
        knots, bins = np.unique(means.round(14), return_inverse=True)
        hits = np.bincount(bins, np.add.reduceat(present.ravel()[order], starts, dtype=float))
        counts = np.bincount(bins, counts)
        steps = isotonic_regression((hits + present.mean()) / (counts + 1), weights=counts)
        self.knots_ = np.add.reduceat(knots * counts, steps.blocks[:-1]) / steps.weights
        self.confidences_ = steps.x[steps.blocks[:-1]]

    def __call__(self, scores: Array) -> Array:
        # The small share of the raw score keeps the map strictly increasing beyond its knots.
        return 0.999 * np.interp(scores, self.knots_, self.confidences_) + 0.001 * np.clip(scores, 0, 1)


class PerWordCalibration(Stage):
    """One logistic regression for all words, which also sees each word's spread and frequency."""

    spread_: Array
    log_frequency_: Array
    coefficients_: Array

    def inputs(self, scores: Array) -> list[Array]:
        root = np.copysign(np.sqrt(abs(scores) + 1e-4) - 1e-2, scores)
        return [scores, scores / self.spread_, root, root / np.sqrt(self.spread_), self.log_frequency_]

    def fit(self, scores: Array, present: Array, frequency: Array, seed: int) -> None:
        self.spread_ = scores.std(0, dtype=float) + 1e-3
        self.log_frequency_ = np.log(frequency)
        self.coefficients_ = _fit(self.inputs(scores), scores, present, seed)

    def __call__(self, scores: Array) -> Array:
        terms = zip(self.coefficients_, self.inputs(scores.astype(float)), strict=False)
        return sigmoid(sum(weight * values for weight, values in terms) + self.coefficients_[-1])

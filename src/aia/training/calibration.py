"""From a method's scores to confidences, learned on images that were left out of their own prediction."""

import numpy as np

import aia_core
from aia._base.arrays import Array
from aia._base.saved import Saved
from aia._numerics.logistic import fit_logistic, sigmoid

UNLIKELY, RARE = 0.3, 0.02  # a confidence, and a share of the training images
COMPANIONS = 512  # the commonest words, with which each word's co-occurrence is counted
EXAMPLES = 100_000  # of absent words; the rest are stood for by weights


class RankKeepingCalibration(Saved):
    """One increasing map for all words, so that a method ranks words and images as published.

    It is isotonic regression, smoothed into a line through the middles of its steps.
    """

    knots_: Array
    confidences_: Array
    saved = {"knots": "knots_", "confidences": "confidences_"}

    def fit(self, scores: Array, present: Array, frequency: Array, seed: int) -> Array:
        """Learn from left-out scores, and return their confidences."""
        from scipy.optimize import isotonic_regression

        order = np.argsort(scores, axis=None)[::-1]
        # Bins grow with depth: the highest scores are the ones that users see.
        starts = np.unique((max(present.sum() / 100, 8) * (1.15 ** np.arange(150) - 1) / 0.15).astype(int))
        starts = starts[starts < len(order)]
        counts = np.diff(starts, append=len(order))
        means = np.add.reduceat(scores.ravel()[order].astype(float), starts) / counts
        knots, bins = np.unique(means.round(14).clip(1e-15, 1 - 1e-15), return_inverse=True)
        hits = np.bincount(bins, np.add.reduceat(present.ravel()[order], starts, dtype=float))
        counts = np.bincount(bins, counts)
        # Each bin starts from two examples that agree with its scores.
        steps = isotonic_regression((hits + 2 * knots) / (counts + 2), weights=counts)
        knots = np.add.reduceat(knots * counts, steps.blocks[:-1]) / steps.weights
        heights = steps.x[steps.blocks[:-1]]
        self.knots_ = np.r_[0, knots, 1]
        self.confidences_ = np.r_[heights[0] * (1 - knots[0]), heights, 1 - (1 - heights[-1]) * knots[-1]]
        return self(scores)

    def __call__(self, scores: Array) -> Array:
        # The small share of the raw score keeps apart what rounding would join on the flat stretches.
        return 0.999 * np.interp(scores, self.knots_, self.confidences_) + 0.001 * np.clip(scores, 0, 1)


class PerWordCalibration(Saved):
    """One logistic regression for all words, then one increasing map.

    Beside the score it sees the word's spread and frequency, how strong the image's scores are overall, and
    how often the word goes with the image's other likely words.
    """

    spread_: Array
    log_frequency_: Array
    counts_: Array
    powers_: Array
    common_: Array
    together_: aia_core.Gallery  # (words, common words): images that have both
    coefficients_: Array
    saved = {
        "spread": "spread_",
        "log_frequency": "log_frequency_",
        "counts": "counts_",
        "powers": "powers_",
        "common": "common_",
        "together": "together_",
        "coefficients": "coefficients_",
        "finish": "finish",
    }

    def __init__(self) -> None:
        self.finish = RankKeepingCalibration()

    def inputs(self, scores: Array, own: Array | None = None) -> list[Array]:
        """`own` holds the true words of training images, which must not count as evidence for themselves."""
        root = np.copysign(np.sqrt(abs(scores) + 1e-4) - 1e-2, scores)
        positive = np.maximum(root, 0)
        votes = positive * positive * positive / (self.counts_ + 2 if own is None else self.counts_ + 2 - own)
        cooccurrence = self.together_.pairwise(votes.take(self.common_, 1))
        if own is not None:
            votes *= own & np.isin(np.arange(own.shape[1]), self.common_)
            cooccurrence = np.maximum(cooccurrence - own * (votes.sum(1, keepdims=True) - votes), 0)
        strength = np.sqrt(np.sqrt(np.einsum("ij,ij->i", scores, scores)))[:, None]
        relative = [scores / self.spread_, root / np.sqrt(self.spread_)]
        return [
            scores,
            root,
            *relative,
            self.log_frequency_,
            strength,
            positive * np.log(cooccurrence + 1e-3),
        ]

    def chances(self, inputs: list[Array]) -> Array:
        *weights, total = self.coefficients_.tolist()
        for weight, values in zip(weights, inputs, strict=True):
            total = total + weight * values
        return sigmoid(total.astype(float))

    def fit(self, scores: Array, present: Array, frequency: Array, seed: int) -> Array:
        from scipy.sparse import csr_array

        labels = csr_array(present).astype(np.float32)
        self.common_ = np.sort(np.argsort(-frequency, kind="stable")[:COMPANIONS])
        together = (labels.T @ labels[:, self.common_]).toarray()
        together[self.common_, np.arange(len(self.common_))] = 0
        self.together_, self.counts_ = aia_core.Gallery(together, "dot", dtype=np.float16), labels.sum(0)
        self.spread_ = (scores.std(0, dtype=float) + 1e-3).astype(np.float32)
        self.log_frequency_ = np.log(frequency).astype(np.float32)
        self.powers_ = np.minimum(frequency / RARE, 1) ** 0.25
        inputs = self.inputs(scores, present)

        # All present words, the absent ones that score highest, and a sample of the rest.
        share = min(EXAMPLES / 2 / scores.size, 1)
        chance = np.where(present | (scores >= np.quantile(scores, 1 - share)), 1, share)
        kept = np.nonzero(np.random.default_rng(seed).random(scores.shape) < chance)
        design = np.column_stack([np.broadcast_to(values, scores.shape)[kept] for values in inputs])
        # With few images the fit stays near a plain reading of the score, which is right for ridge at large.
        prior = np.zeros(len(inputs) + 1)
        prior[[0, -1]] = 8, -4
        self.coefficients_ = fit_logistic(design, present[kept], 1 / chance[kept], prior, 300 / present.sum())
        return self.favour_rare(self.finish.fit(self.chances(inputs), present, frequency, seed))

    def __call__(self, scores: Array) -> Array:
        return self.favour_rare(self.finish(self.chances(self.inputs(scores))))

    def favour_rare(self, confidences: Array) -> Array:
        """Among unlikely words put the rare ones earlier, or a long list is filled with the commonest."""
        raised = UNLIKELY * np.exp(np.log(confidences / UNLIKELY) * self.powers_)
        return np.maximum(confidences, raised)

"""From a method's scores to confidences, learned on images that were left out of their own prediction."""

import numpy as np

import aia_core
from aia._base.arrays import Array
from aia._base.saved import Saved
from aia._numerics.logistic import fit_logistic, sigmoid
from aia.training.blend import Blend
from aia.training.evidence import Evidence, per_group
from aia.training.trial import PRIOR_WEIGHT, Trial, sample_of
from aia_core._pipeline import confidence

# The isotonic map's bins grow with depth, since the highest scores are those that users see.
FIRST_BIN, BIN_GROWTH = 8, 1.15  # at least that many scores, or a hundredth of the present words
RAW_SHARE = 0.001  # of the score in a confidence: it keeps apart what the map's flat stretches would join
COMMON_WORDS = 512  # co-occurrence is counted with the commonest only, which bounds the work for an image
# With few images the fit stays near the coefficients that three unlike collections have in common: one for
# each input, then the intercept.
PRIOR = 3, 1.2, 0.4, 0.9, 0.55, -1.8, 0.4, -1.1
SMALL = 1e-3  # keeps a quotient or a logarithm finite


class RankKeepingCalibration(Saved):
    """One increasing map for all words, so that a method ranks words and images as published.

    It is isotonic regression, smoothed into a line through the middles of its steps.
    """

    knots_ = confidences_ = np.array([0.0, 1.0])  # where nothing can be left out, scores stay as they are
    saved = {"knots": "knots_", "confidences": "confidences_"}

    def __init__(self, agreeing: int = 2) -> None:
        """Each bin starts from that many examples that agree with its scores."""
        self.agreeing = agreeing

    def fit(self, trial: Trial, evidence: Evidence, seed: int) -> Array:
        """Learn from the keywords that can be learned, and return the confidences of all."""
        counted = trial.known & evidence.learnable
        if counted.any():
            self.fit_map(trial.scores[counted], trial.present[counted])
        return self(trial.scores)

    def fit_map(self, scores: Array, present: Array) -> None:
        from scipy.optimize import isotonic_regression

        order, first = np.argsort(scores)[::-1], max(present.sum() / 100, FIRST_BIN)
        starts = np.unique((first * (BIN_GROWTH ** np.arange(150) - 1) / (BIN_GROWTH - 1)).astype(int))
        starts = starts[starts < len(order)]
        counts = np.diff(starts, append=len(order))
        means = np.add.reduceat(scores[order].astype(float), starts) / counts
        knots, bins = np.unique(means.round(14).clip(1e-15, 1 - 1e-15), return_inverse=True)
        hits = np.bincount(bins, np.add.reduceat(present[order], starts, dtype=float))
        counts = np.bincount(bins, counts)
        steps = isotonic_regression((hits + self.agreeing * knots) / (counts + self.agreeing), weights=counts)
        knots = np.add.reduceat(knots * counts, steps.blocks[:-1]) / steps.weights
        heights = steps.x[steps.blocks[:-1]]
        self.knots_ = np.r_[0, knots, 1]
        self.confidences_ = np.r_[heights[0] * (1 - knots[0]), heights, 1 - (1 - heights[-1]) * knots[-1]]

    def __call__(self, scores: Array, text: Array | None = None) -> Array:
        return confidence.mapped(scores, self.knots_, self.confidences_, RAW_SHARE)


class Imitation(RankKeepingCalibration):
    """From a regression on a teacher's confidences, which may pass 0 and 1, to what the teacher says."""

    def fit_map(self, scores: Array, present: Array) -> None:
        super().fit_map(sigmoid(8 * scores - 4), present)

    def __call__(self, scores: Array, text: Array | None = None) -> Array:
        return super().__call__(sigmoid(8 * scores - 4))


class PerWordCalibration(Saved):
    """One logistic regression for all words, then one increasing map.

    Beside the score it sees the word's spread and frequency, how strong the image's scores are overall, and
    how often the word goes with the image's other likely words. Words that cannot be learned are no part of
    the fit, nor of any other word's inputs.
    """

    learnable_: Array  # float32 ones and zeros
    spread_: Array
    log_frequency_: Array
    counts_: Array  # of groups, like the next two
    common_: Array
    together_: aia_core.Gallery  # (words, common words): groups that have both
    coefficients_: Array
    offsets_: Array
    saved = {
        "learnable": "learnable_",
        "spread": "spread_",
        "log_frequency": "log_frequency_",
        "counts": "counts_",
        "common": "common_",
        "together": "together_",
        "coefficients": "coefficients_",
        "offsets": "offsets_",
        "blend": "blend",
        "finish": "finish",
    }

    def __init__(self) -> None:
        self.blend = Blend()
        self.finish = RankKeepingCalibration(agreeing=10)  # its scores are nearly right already

    def statistics(self) -> tuple[Array | aia_core.Gallery, ...]:
        return self.learnable_, self.spread_, self.log_frequency_, self.counts_, self.common_, self.together_

    def chances(self, scores: Array, own: Array | None = None) -> Array:
        """`own` holds the true words of a training image's group, which are no evidence for that image."""
        return confidence.chances(scores, own, self.statistics(), self.coefficients_, self.offsets_)

    def fit(self, trial: Trial, evidence: Evidence, seed: int) -> Array:
        own = self.fit_words(trial, evidence)
        self.coefficients_ = np.array(PRIOR)
        counted = trial.known & evidence.learnable
        if (trial.present & counted).any():
            self.fit_coefficients(trial, own, counted, seed)
            self.offsets_ += _for_single_examples(self.chances(trial.scores, own), evidence)
        chances = self.chances(trial.scores, own)
        if trial.text is not None:
            chances = self.blend.fit(trial, chances, counted, seed)
            # Where the text fits, the word is no serial number, so only a part of the doubt remains.
            chances = self.blend.shift(chances, np.maximum(_for_single_examples(chances, evidence), -1))
        return self.finish.fit(trial._replace(scores=chances), evidence, seed)

    def fit_words(self, trial: Trial, evidence: Evidence) -> Array:
        """Returns the words of each image's group."""
        from scipy.sparse import csr_array

        groups = np.unique(trial.groups, return_inverse=True)[1]
        labels = (per_group(groups, csr_array(trial.present.astype(np.float32))) > 0).astype(np.float32)
        frequency = evidence.examples / (evidence.examples + evidence.counterexamples)
        commonest = np.argsort(-frequency, kind="stable")
        self.common_ = np.sort(commonest[evidence.learnable[commonest]][:COMMON_WORDS])
        together = (labels.T @ labels[:, self.common_]).toarray()
        together[self.common_, np.arange(len(self.common_))] = 0
        self.together_, self.counts_ = aia_core.Gallery(together, "dot", dtype=np.float16), labels.sum(0)
        # Without any such word, every image would pass for one with weak scores, which raises them all.
        self.learnable_ = (evidence.learnable | ~evidence.learnable.any()).astype(np.float32)
        # Left out with its only group, a word hardly varies, and a trace of it would then seem a lot.
        least = np.where(evidence.learnable, 0, frequency * (1 - frequency) / 2)
        self.spread_ = np.maximum(trial.scores.std(0, dtype=float) + SMALL, least).astype(np.float32)
        self.log_frequency_ = np.log(frequency).astype(np.float32)
        self.offsets_ = np.zeros(len(frequency), np.float32)
        return labels[groups].toarray() > 0

    def fit_coefficients(self, trial: Trial, own: Array, counted: Array, seed: int) -> None:
        chosen, weights = sample_of(trial.scores, trial.present, counted, seed)
        present = trial.present[chosen]
        rows = zip(trial.scores, own, chosen, strict=True)
        design = np.hstack([confidence.inputs(s, o, self.statistics())[:, c] for s, o, c in rows]).T
        penalty = PRIOR_WEIGHT / present.sum()
        self.coefficients_ = fit_logistic(design, present, weights, self.coefficients_, penalty)

    def __call__(self, scores: Array, text: Array | None = None) -> Array:
        """`text` holds the log odds from the keywords' text, if it was fitted with those."""
        chances = self.chances(scores)
        return self.finish(chances if text is None else self.blend(chances, text))


def _for_single_examples(chances: Array, evidence: Evidence) -> Array:
    """Leaving out cannot show how often a word that was seen once comes again, but Good and Turing can.

    Together such words come twice as often as there are words that were seen twice. Where there are more of
    them than that explains, as with names and serial numbers, these offsets make each that much less likely.
    """
    once = evidence.weight == 1
    expected = 2 * ((evidence.weight == 2).sum() + 1) / evidence.independent_without[once].max(initial=1)
    return once * np.log(expected / max(chances[:, once].sum(1).mean(), expected))

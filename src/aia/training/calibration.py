"""From a method's scores to chances, learned on images that were left out of their own prediction."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import numpy as np

import aia_core
from aia._base.arrays import Array
from aia._base.saved import Stage
from aia._numerics.logistic import fit_logistic, sigmoid
from aia.training.evidence import Evidence, per_group
from aia.training.held_out import PRIOR_WEIGHT, HeldOut, sample_of
from aia_core._pipeline import confidence

if TYPE_CHECKING:
    from scipy.sparse import csr_array

COMMON_WORDS = 512  # co-occurrence is counted with the commonest only, which bounds the work for an image
# With few images the fit stays near the coefficients that three unlike collections have in common: one for
# each input, then the intercept.
PRIOR = 3, 1.2, 0.4, 0.9, 0.55, -1.8, 0.4, -1.1
LEAST_SPREAD = 1e-3


@dataclass(frozen=True, eq=False)
class RankKeeping(Stage):
    """Leaves the scores as they are, so that a method ranks words and images as published."""

    kind = "rank-keeping"
    agreeing: ClassVar[int] = 2  # see `IsotonicCurve.fit`

    def __call__(self, scores: Array) -> Array:
        return scores


@dataclass(frozen=True, eq=False)
class Imitation(Stage):
    """Brings a regression on a teacher's confidences, which may pass 0 and 1, back between them."""

    kind = "imitation"
    agreeing: ClassVar[int] = 2

    def __call__(self, scores: Array) -> Array:
        return sigmoid(8 * scores - 4)


@dataclass(frozen=True, eq=False)
class PerWord(Stage):
    """One logistic regression for all words.

    Beside the score it sees the word's spread and frequency, how strong the image's scores are overall, and
    how often the word goes with the image's other likely words. Words that cannot be learned are no part of
    the fit, nor of any other word's inputs.
    """

    kind = "per word"
    agreeing: ClassVar[int] = 10  # its chances are nearly right already
    learnable: Array  # float32 ones and zeros
    spread: Array
    log_frequency: Array
    counts: Array  # of the groups that have each word
    common: Array  # the columns of the commonest words
    together: aia_core.Gallery  # (words, common words): groups that have both
    coefficients: Array
    offsets: Array

    @cached_property
    def statistics(self) -> confidence.WordStatistics:
        return confidence.WordStatistics(
            learnable=self.learnable,
            spread=self.spread,
            log_frequency=self.log_frequency,
            groups=self.counts,
            common=self.common,
            together=self.together,
        )

    def __call__(self, scores: Array, own: Array | None = None) -> Array:
        """`own` holds the true words of a training image's group, which are no evidence for that image."""
        return self.statistics.chances(scores, coefficients=self.coefficients, offsets=self.offsets, own=own)


type Calibration = RankKeeping | Imitation | PerWord


class Calibrated(NamedTuple):
    calibration: Calibration
    chances: Array  # of the held-out images


def calibrate_per_word(held_out: HeldOut, evidence: Evidence, seed: int) -> Calibrated:
    from scipy.sparse import csr_array

    groups = held_out.numbered_scenes()
    examples = per_group(groups, csr_array(held_out.present.astype(np.float32)))
    words_of_groups = (examples > 0).astype(np.float32)
    own = words_of_groups[groups].toarray() > 0
    calibration = _with_prior(held_out.scores, words_of_groups, evidence)
    counted = held_out.known & evidence.learnable
    if (held_out.present & counted).any():
        coefficients = _fit_coefficients(calibration, held_out, own, counted, seed)
        calibration = replace(calibration, coefficients=coefficients)
        offsets = single_example_offsets(calibration(held_out.scores, own), evidence)
        calibration = replace(calibration, offsets=offsets.astype(np.float32))
    return Calibrated(calibration, calibration(held_out.scores, own))


def _with_prior(scores: Array, words_of_groups: csr_array, evidence: Evidence) -> PerWord:
    """Gather the words' statistics, under the coefficients of `PRIOR`."""
    frequency = evidence.examples / (evidence.examples + evidence.counterexamples)
    commonest = np.argsort(-frequency, kind="stable")
    common = np.sort(commonest[evidence.learnable[commonest]][:COMMON_WORDS])
    together = (words_of_groups.T @ words_of_groups[:, common]).toarray()
    together[common, np.arange(len(common))] = 0
    # Without any learnable word, every image would pass for one with weak scores, which raises them all.
    learnable = evidence.learnable | ~evidence.learnable.any()
    # Left out with its only group, a word hardly varies, and a trace of it would then seem a lot.
    least_spread = np.where(evidence.learnable, 0, frequency * (1 - frequency) / 2)
    spread = np.maximum(scores.std(0, dtype=float) + LEAST_SPREAD, least_spread)
    return PerWord(
        learnable=learnable.astype(np.float32),
        spread=spread.astype(np.float32),
        log_frequency=np.log(frequency).astype(np.float32),
        counts=words_of_groups.sum(0),
        common=common,
        together=aia_core.Gallery(together, "dot", dtype=np.float16),
        coefficients=np.array(PRIOR),
        offsets=np.zeros(len(frequency), np.float32),
    )


def _fit_coefficients(prior: PerWord, held_out: HeldOut, own: Array, counted: Array, seed: int) -> Array:
    chosen, weights = sample_of(held_out.scores, held_out.present, counted, seed)
    inputs = [
        prior.statistics.inputs(scores, own=own[row])[:, chosen[row]]
        for row, scores in enumerate(held_out.scores)
    ]
    present = held_out.present[chosen]
    penalty = PRIOR_WEIGHT / present.sum()
    return fit_logistic(np.hstack(inputs).T, present, weights, prior.coefficients, penalty)


def single_example_offsets(chances: Array, evidence: Evidence) -> Array:
    """Leaving out cannot show how often a word that was seen once comes again, but Good and Turing can.

    Together such words come twice as often as there are words that were seen twice. Where there are more of
    them than that explains, as with names and serial numbers, these offsets make each that much less likely.
    """
    once = evidence.weight == 1
    seen_twice = (evidence.weight == 2).sum()
    expected = 2 * (seen_twice + 1) / evidence.independent_without[once].max(initial=1)
    predicted = chances[:, once].sum(1).mean()
    return once * np.log(expected / max(predicted, expected))

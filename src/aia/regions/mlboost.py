"""ML-Boost (Johnson and Cipolla, 2005): mixtures of concepts that produce both words and segments, boosted.

The survey that describes it gives no boosting rule. This one is AdaBoost.MR (Schapire and Singer, 1999).
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

import aia_core
from aia._base.arrays import Array, row_blocks, softmax, sum_to_one
from aia._base.options import check_range
from aia._base.stages import Features, Method, TrainingSet
from aia._base.workers import Workers
from aia.regions.bags import Bags, Standardiser, powers_of

EM_STEPS = 4
EM_PAIRS = 20_000  # of a segment and a word, drawn for each round
PRIOR_VARIANCE = 0.1  # It keeps a concept with few segments from shrinking to a point.


class Concepts(NamedTuple):
    terms: Array  # Their product with `powers_of` a segment b is ln P(b, c) for each concept c.
    table: Array  # (concepts, words): P(w|c)


class Round(NamedTuple):
    """One weak learner: its `Concepts`, prepared for scoring."""

    terms: aia_core.Gallery
    table: aia_core.Gallery

    def votes(self, powers: Array, real: Array) -> Array:
        """Return (images, words): the root of Σ_c P(w|c) P(c|b), averaged over each image's segments b."""
        logs = self.terms.pairwise(powers.reshape(real.size, -1))
        by_segment = softmax(logs).reshape(*real.shape, -1)
        by_image = sum_to_one((by_segment * real[:, :, None]).sum(1))
        return np.sqrt(self.table.pairwise(by_image))


def fit_concepts(segments: Array, words: Array, count: int, vocabulary_size: int) -> Concepts:
    """Fit P(w, b) = Σ_c P(w|c) P(b|c) P(c) by EM, to shuffled pairs of a segment b and a word w."""
    pairs = len(words)
    pairs_by_word = csr_array(
        (np.ones(pairs, np.float32), (words, np.arange(pairs))), (vocabulary_size, pairs)
    )
    powers = powers_of(segments)
    # At the start, each concept has the segments that are nearest to one of them.
    nearest = aia_core.quantize(segments, segments[:count])
    posteriors = np.eye(count, dtype=np.float32)[nearest]
    concepts = _maximise(posteriors, powers, pairs_by_word)
    for _ in range(EM_STEPS - 1):
        posteriors = softmax(powers @ concepts.terms.T + np.log(concepts.table.T)[words])
        concepts = _maximise(posteriors, powers, pairs_by_word)
    return concepts


def _maximise(posteriors: Array, powers: Array, pairs_by_word: csr_array) -> Concepts:
    """Return the likeliest concepts, given each pair's (pairs, concepts) posteriors."""
    values = powers.shape[1] // 2
    sums = (posteriors.T @ powers).astype(float)
    square_sums, value_sums, counts = np.split(sums, [values, 2 * values], axis=1)
    mass = counts + 1e-6
    mean = value_sums / mass
    variance = np.maximum(square_sums / mass - mean**2, 0) + PRIOR_VARIANCE
    constant = np.log(mass) - (np.log(variance) + mean**2 / variance).sum(1, keepdims=True) / 2
    return Concepts(
        terms=np.hstack([-0.5 / variance, mean / variance, constant]).astype(np.float32),
        table=sum_to_one((pairs_by_word @ posteriors).T + 1e-6),
    )


def ranking_losses(totals: Array, present: Array) -> Array:
    """Return, for each present word, Σ exp(an absent word's total − its own) over the image's absent ones."""
    exponentials = np.exp(totals)
    absent_sums = (exponentials * ~present).sum(1, keepdims=True)
    return present / exponentials * absent_sums


def best_weight(totals: Array, votes: Array, present: Array) -> float:
    """Return the weight with which `votes`, added to `totals`, make the ranking loss least."""
    from scipy.optimize import minimize_scalar

    def loss(weight: float) -> float:
        return ranking_losses(totals + np.float32(weight) * votes, present).sum()

    # The totals stay near 60 at most, so that their exponentials fit in float32.
    room = (60 - totals.max()) / votes.max()
    highest = max(min(20, room), 0.02)
    return float(minimize_scalar(loss, bounds=(0.01, highest), options={"xatol": 0.05}).x)


def _draw_segments(real: Array, rng: np.random.Generator) -> Array:
    """Return the place of a random real segment in each row."""
    return (rng.random(real.shape) + real).argmax(1)


class MlBoost(Method):
    """Scores are the weighted mean of the rounds' votes."""

    # The model file has one list for each field of `Round`.
    terms_: list[aia_core.Gallery]
    tables_: list[aia_core.Gallery]
    weights_: list[float]
    saved = {"standardise": "standardise", "terms": "terms_", "tables": "tables_", "weights": "weights_"}

    def __init__(self, *, concepts: int = 500, rounds: int = 10) -> None:
        check_range("concepts", concepts, 1, 5000)
        check_range("rounds", rounds, 1, 1000)
        self.concepts = concepts
        self.rounds = rounds
        self.standardise = Standardiser()

    def fit(self, data: TrainingSet, workers: Workers, seed: int) -> None:
        rng = np.random.default_rng(seed)
        bags = self.standardise.fit(data.features)
        powers = powers_of(bags.values)
        present = data.labels.toarray() > 0
        if not present.any():
            # This is a part of the training set, and all the keywords lie outside it.
            present[:] = True

        def block_votes(learner: Round, rows: slice) -> Array:
            return learner.votes(powers[rows], bags.real[rows])

        self.terms_ = []
        self.tables_ = []
        self.weights_ = []
        totals = np.zeros(present.shape, np.float32)
        for _ in workers.track(range(self.rounds), "Boosting", self.rounds):
            learner = self.fit_round(bags, present, totals, rng)
            blocks = workers.map(partial(block_votes, learner), row_blocks(len(data), 128))
            votes = np.vstack(list(blocks))
            weight = best_weight(totals, votes, present)
            totals += np.float32(weight) * votes
            self.terms_.append(learner.terms)
            self.tables_.append(learner.table)
            self.weights_.append(weight)

    def fit_round(self, bags: Bags, present: Array, totals: Array, rng: np.random.Generator) -> Round:
        """Fit a weak learner. It sees a word as often as the `totals` so far rank it wrongly."""
        count = max(min(self.concepts, int(bags.real.sum()) // 5), 1)
        images, words = np.nonzero(present)
        losses = ranking_losses(totals, present)[images, words]
        chances = sum_to_one(losses.astype(float) + 1e-20)
        drawn = rng.choice(len(images), min(EM_PAIRS, 200 * count), p=chances)
        drawn_images = images[drawn]
        segments = bags.values[drawn_images, _draw_segments(bags.real[drawn_images], rng)]
        concepts = fit_concepts(segments, words[drawn], count, vocabulary_size=present.shape[1])
        return Round(aia_core.Gallery(concepts.terms, "dot"), aia_core.Gallery(concepts.table.T, "dot"))

    def mean_votes(self, bags: Bags) -> Array:
        powers = powers_of(bags.values)
        learners = map(Round, self.terms_, self.tables_, strict=True)
        total = sum(
            weight * learner.votes(powers, bags.real)
            for learner, weight in zip(learners, self.weights_, strict=True)
        )
        return np.asarray(total, float) / sum(self.weights_)

    def scores(self, features: Features) -> Array:
        return self.mean_votes(self.standardise(features))

    def locate(self, features: Features) -> Array:
        bags = self.standardise(features)
        images, segments = bags.real.shape
        # Each segment is scored as if it were a whole image.
        alone = Bags(bags.values.reshape(images * segments, 1, -1), bags.real.reshape(-1, 1))
        return self.mean_votes(alone).reshape(images, segments, -1)

"""ML-Boost (Johnson and Cipolla, 2005): mixtures of concepts that produce both words and segments, boosted.

The survey that describes it gives no boosting rule. This one is AdaBoost.MR (Schapire and Singer, 1999).
"""

import numpy as np
from scipy.sparse import csr_array

import aia_core
from aia._base.arrays import Array, row_blocks, softmax, sum_to_one
from aia._base.options import check_range
from aia._base.stages import Features, Method, TrainingSet
from aia._base.workers import Workers
from aia.regions.bags import Standardiser

EM_STEPS = 4
EM_PAIRS = 20_000  # of a segment and a word, drawn for each round
PRIOR_VARIANCE = 0.1  # keeps a concept with few segments from shrinking to a point


def powers_of(segments: Array) -> Array:
    """(x², x, 1): the logarithm of a diagonal Gaussian is linear in these."""
    return np.concatenate([segments**2, segments, np.ones_like(segments[..., :1])], -1)


def fit_concepts(powers: Array, words: Array, shape: tuple[int, int]) -> tuple[Array, Array]:
    """EM for P(w, b) = Σ_c P(w|c) P(b|c) P(c) on shuffled pairs: the terms of ln P(b, c), and P(w|c)."""
    (concepts, vocabulary), values = shape, powers.shape[1] // 2
    segments = powers[:, values:-1]
    nearest = aia_core.quantize(segments, segments[:concepts])
    belonging = np.eye(concepts, dtype=np.float32)[nearest]
    by_word = csr_array(
        (np.ones(len(words), np.float32), (words, np.arange(len(words)))), (vocabulary, len(words))
    )
    for remaining in reversed(range(EM_STEPS)):
        sums = (belonging.T @ powers).astype(float)
        mass = sums[:, -1:] + 1e-6
        mean = sums[:, values:-1] / mass
        variance = np.maximum(sums[:, :values] / mass - mean**2, 0) + PRIOR_VARIANCE
        constant = np.log(mass) - (np.log(variance) + mean**2 / variance).sum(1, keepdims=True) / 2
        terms = np.hstack([-0.5 / variance, mean / variance, constant]).astype(np.float32)
        table = sum_to_one((by_word @ belonging).T + 1e-6)
        if remaining:
            belonging = softmax(powers @ terms.T + np.log(table.T)[words])
    return terms, table


def ranking_weights(total: Array, present: Array) -> Array:
    """For each present word, Σ exp(an absent word's total − its own) over the image's absent words."""
    rising = np.exp(total)
    return present / rising * (rising * ~present).sum(1, keepdims=True)


class MlBoost(Method):
    terms_: list[aia_core.Gallery]  # for each round, from `powers_of` to ln P(segment, concept)
    tables_: list[aia_core.Gallery]  # from P(concept | segment) to votes
    weights_: list[float]
    saved = {"standardise": "standardise", "terms": "terms_", "tables": "tables_", "weights": "weights_"}

    def __init__(self, *, concepts: int = 500, rounds: int = 10) -> None:
        check_range("concepts", concepts, 1, 5000)
        check_range("rounds", rounds, 1, 1000)
        self.concepts, self.rounds, self.standardise = concepts, rounds, Standardiser()

    def fit(self, data: TrainingSet, workers: Workers, seed: int) -> None:
        from scipy.optimize import minimize_scalar

        rng = np.random.default_rng(seed)
        (bags, real), present = self.standardise.fit(data.features), data.labels.toarray() > 0
        powers, total = powers_of(bags), np.zeros(present.shape, np.float32)
        self.terms_, self.tables_, self.weights_ = [], [], []
        if not present.any():  # a part of the training set, with all the keywords outside it
            present[:] = True
        images, words = np.nonzero(present)
        concepts = max(min(self.concepts, int(real.sum()) // 5), 1)
        for _ in workers.track(range(self.rounds), "Boosting", self.rounds):
            # The weak learner sees a word as often as the rounds so far rank it wrongly.
            chance = sum_to_one(ranking_weights(total, present)[images, words].astype(float) + 1e-20)
            drawn = rng.choice(len(images), min(EM_PAIRS, 200 * concepts), p=chance)
            segments = (rng.random(real[images[drawn]].shape) + real[images[drawn]]).argmax(1)
            pairs = powers[images[drawn], segments], words[drawn]
            terms, table = fit_concepts(*pairs, (concepts, present.shape[1]))
            self.terms_.append(aia_core.Gallery(terms, "dot"))
            self.tables_.append(aia_core.Gallery(table.T, "dot"))
            blocks = workers.map(
                lambda rows: self.votes(-1, powers[rows], real[rows]), row_blocks(len(data), 128)
            )
            votes = np.vstack(list(blocks))
            weight = minimize_scalar(
                lambda weight, total, votes: ranking_weights(
                    total + np.float32(weight) * votes, present
                ).sum(),
                args=(total, votes),
                bounds=(0.01, max(min(20, (60 - total.max()) / votes.max()), 0.02)),
                options={"xatol": 0.05},
            ).x
            self.weights_.append(float(weight))
            total += np.float32(weight) * votes

    def votes(self, number: int, powers: Array, real: Array) -> Array:
        """(images, words): the root of one round's Σ_c P(w|c) P(c|b), averaged over the segments."""
        logs = self.terms_[number].pairwise(powers.reshape(real.size, -1))
        concepts = (softmax(logs).reshape(*real.shape, -1) * real[:, :, None]).sum(1)
        return np.sqrt(self.tables_[number].pairwise(sum_to_one(concepts)))

    def combined(self, bags: Array, real: Array) -> Array:
        powers = powers_of(bags)
        total = sum(weight * self.votes(number, powers, real) for number, weight in enumerate(self.weights_))
        return np.asarray(total, float) / sum(self.weights_)

    def scores(self, features: Features) -> Array:
        return self.combined(*self.standardise(features))

    def locate(self, features: Features) -> Array:
        bags, real = self.standardise(features)
        return self.combined(bags.reshape(real.size, 1, -1), real.reshape(-1, 1)).reshape(*real.shape, -1)

"""Joint equal contribution with greedy label transfer (Makadia, Pavlovic and Kumar, 2008)."""

import numpy as np
from scipy.sparse import csr_array

from aia._base.arrays import Array, softmax
from aia._base.stages import LeftOut, TrainingSet
from aia._base.workers import Workers
from aia.propagation.neighbours import NeighbourMethod
from aia.propagation.search import Neighbours

RANKED = 100  # neighbours whose votes rank the words that the transfer does not reach


class Jec(NeighbourMethod):
    """Gives words in three tiers, each with a third of the range of scores.

    The first tier holds the nearest image's words, with the most frequent first. The second holds those of
    the next neighbours, ranked by their co-occurrence with the first times their count among those
    neighbours. The third holds all others, ranked by the votes of a wider circle.
    """

    cooccurrence_: csr_array
    saved = {**NeighbourMethod.saved, "donors": "donors", "cooccurrence": "cooccurrence_"}

    def __init__(self, *, neighbours: int = 5) -> None:
        super().__init__(neighbours)
        self.donors = neighbours  # Only these hand their words over.
        self.neighbours = max(neighbours, RANKED)

    def weigh_features(self, data: TrainingSet, workers: Workers, seed: int) -> None:
        """JEC keeps `search.weights_`, under which every feature varies as much."""

    def fit(self, data: TrainingSet, workers: Workers, seed: int) -> LeftOut:
        self.prepare(data, workers, seed)
        self.weigh_features(data, workers, seed)
        self.cooccurrence_ = csr_array(data.labels.T @ data.labels)
        nearest = self.search.of_training_images(data.features, self.neighbours, workers)
        return self.left_out(nearest, data.groups, seed)

    def shares(self, nearest: Neighbours, allowed: Array | None = None) -> Array:
        return softmax(-20 * nearest.combined.astype(float), allowed)

    def transfer(self, nearest: Neighbours, allowed: Array | None = None) -> Array:
        counted = np.ones(nearest.index.shape, bool) if allowed is None else allowed
        # Ranks start at 1. A neighbour that is not allowed has the rank 0.
        ranks = counted.cumsum(1) * counted
        is_first = ranks == 1
        is_next = (ranks > 1) & (ranks <= self.donors)
        first_votes = self.votes(nearest.index, is_first.astype(float))
        next_votes = self.votes(nearest.index, is_next.astype(float))
        wider_votes = self.votes(nearest.index, self.shares(nearest, allowed))

        # Counts are whole numbers, so half a vote only breaks their ties.
        tie_breaker = wider_votes / 2
        frequency = self.cooccurrence_.diagonal().astype(float)
        first_tier = 2 + (frequency + tie_breaker) / (frequency.max() + 1)
        cooccurrence = (first_votes @ self.cooccurrence_) * next_votes + tie_breaker
        second_tier = 1 + cooccurrence / (cooccurrence + frequency.mean() + 1)

        scores = np.where(next_votes > 0, second_tier, wider_votes)
        scores = np.where(first_votes > 0, first_tier, scores)
        return scores / 3

"""Joint equal contribution with greedy label transfer (Makadia, Pavlovic and Kumar, 2008)."""

import numpy as np
from scipy.sparse import csr_array

from aia._base.arrays import Array, softmax
from aia._base.stages import LeftOut, TrainingSet
from aia._base.workers import Workers
from aia.propagation.neighbours import NeighbourMethod, Neighbours

RANKED = 100  # neighbours whose votes rank the words that the transfer does not reach


class Jec(NeighbourMethod):
    """Words come in three tiers, each with a third of the range of scores.

    First the nearest image's, most frequent first. Then those of the next neighbours, by their co-occurrence
    with the first times their count among those neighbours. Then all others, by the votes of a wider circle.
    """

    cooccurrence_: csr_array
    saved = {**NeighbourMethod.saved, "donors": "donors", "cooccurrence": "cooccurrence_"}

    def __init__(self, *, neighbours: int = 5) -> None:
        super().__init__(neighbours)
        self.donors, self.neighbours = neighbours, max(neighbours, RANKED)

    def weigh_features(self, data: TrainingSet, workers: Workers, seed: int) -> None:
        """JEC keeps `search.weights_`, under which every feature varies as much."""

    def fit(self, data: TrainingSet, workers: Workers, seed: int) -> LeftOut:
        self.prepare(data, workers, seed)
        self.weigh_features(data, workers, seed)
        self.cooccurrence_ = csr_array(data.labels.T @ data.labels)
        found = self.search.of_training_images(data.features, self.neighbours, workers)
        return self.left_out(found, data.groups, seed)

    def shares(self, found: Neighbours, allowed: Array | None = None) -> Array:
        return softmax(-20 * found.combined.astype(float), allowed)

    def transfer(self, found: Neighbours, allowed: Array | None = None) -> Array:
        counted = np.ones(found.index.shape, bool) if allowed is None else allowed
        rank = counted.cumsum(1) * counted
        first = self.votes(found.index, 1.0 * (rank == 1))
        local = self.votes(found.index, 1.0 * ((rank > 1) & (rank <= self.donors)))
        wider = self.votes(found.index, self.shares(found, allowed))
        frequency = self.cooccurrence_.diagonal().astype(float)
        # Counts are whole numbers, so half a vote only breaks their ties.
        together = (first @ self.cooccurrence_) * local + wider / 2
        in_first = 2 + (frequency + wider / 2) / (frequency.max() + 1)
        in_second = 1 + together / (together + frequency.mean() + 1)
        return np.where(first > 0, in_first, np.where(local > 0, in_second, wider)) / 3

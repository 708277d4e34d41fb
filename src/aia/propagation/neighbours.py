"""What the methods that score an image from its nearest training images have in common."""

from abc import abstractmethod

import numpy as np
from scipy.sparse import csr_array

from aia._base.arrays import Array, random_rows
from aia._base.options import check_range
from aia._base.stages import LEFT_OUT_MOST, Features, LeftOut, Method, TrainingSet
from aia._base.workers import Workers
from aia.propagation.search import Neighbours, NeighbourSearch


class NeighbourMethod(Method):
    """Scores an image from its nearest training images."""

    takes_distances = True
    labels_: csr_array
    saved = {"neighbours": "neighbours", "search": "search", "labels": "labels_"}

    def __init__(self, neighbours: int) -> None:
        check_range("neighbours", neighbours, 1)
        self.neighbours = neighbours
        self.search = NeighbourSearch()

    def prepare(self, data: TrainingSet, workers: Workers, seed: int) -> None:
        self.search.fit(data.features, workers, seed)
        self.labels_ = data.labels

    @abstractmethod
    def shares(self, nearest: Neighbours, allowed: Array | None = None) -> Array:
        """Return the weight of each neighbour, as (images, k). Those not `allowed` get none."""

    @abstractmethod
    def transfer(self, nearest: Neighbours, allowed: Array | None = None) -> Array:
        """Return the scores that the `allowed` neighbours give, as (images, words)."""

    def votes(self, index: Array, shares: Array) -> Array:
        """Sum the shares of the neighbours that have each word, into (images, words)."""
        images, k = index.shape
        row_starts = np.arange(images + 1) * k
        weights = csr_array((shares.ravel(), index.ravel(), row_starts), (images, len(self.search)))
        return (weights @ self.labels_).toarray()

    def left_out(self, nearest: Neighbours, groups: Array, seed: int) -> LeftOut:
        """Score some training images, each from those of its neighbours that are in other groups."""
        rows = random_rows(len(groups), LEFT_OUT_MOST, seed)
        if len(rows) < len(groups):
            nearest = nearest[rows]
        in_other_group = groups[nearest.index] != groups[rows, None]
        return LeftOut(rows, self.transfer(nearest, in_other_group))

    def metrics(self) -> dict[str, str]:
        return self.search.metrics()

    def report(self) -> dict[str, float]:
        if self.search.recall_ is None:
            return {}
        return {"neighbour_recall": self.search.recall_}

    def scores(self, features: Features) -> Array:
        blocks = []
        for rows in self.search.blocks(len(features)):
            nearest = self.search.nearest(features[rows], self.neighbours)
            blocks.append(self.transfer(nearest))
        return np.vstack(blocks)

    def influence(self, features: Features, word: int) -> Array:
        nearest = self.search.nearest(features, self.neighbours)
        shares = np.bincount(nearest.index[0], self.shares(nearest)[0], len(self.search))
        has_word = self.labels_[:, [word]].toarray()[:, 0]
        return shares * has_word

"""TagProp (Guillaumin, Mensink, Verbeek and Schmid, 2009): neighbours weighted by a learned distance."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.sparse import csr_array

import aia_core
from aia._base.arrays import Array, row_blocks, softmax
from aia._base.options import check_range
from aia._base.stages import LeftOut, TrainingSet
from aia._base.workers import Workers
from aia._numerics.logistic import Sigmoids, fit_sigmoids, sigmoid
from aia.propagation.neighbours import NeighbourMethod
from aia.propagation.search import Neighbours

EPS = 1e-5
ROUNDS = 3  # of learning the weights and the sigmoids in turn
CLOSE = 20  # neighbours that measure how near a training image is to the others

type Loss = Callable[[Array], tuple[float, Array]]  # from the weights to the loss and its gradient


class TagProp(NeighbourMethod):
    """σML learns a weight for each feature's distance, and a sigmoid for each word, which lifts rare words.

    Some training images are close to nearly everything, and so vote too often. Each distance to a training
    image is therefore lessened by `hubness` times that image's mean distance to its own nearest neighbours.
    `roots` first takes twice the square root of each distance, which makes χ² a metric. With neither, this is
    the published model.
    """

    reach_: Array  # (training images, features)
    weights_: Array
    # Each word's sigmoid. Without `sigmoids`, the model file holds None for both.
    slope_: Array | None = None
    offset_: Array | None = None
    saved = {
        **NeighbourMethod.saved,
        "hubness": "hubness",
        "roots": "roots",
        "reach": "reach_",
        "weights": "weights_",
        "slope": "slope_",
        "offset": "offset_",
    }

    def __init__(
        self, *, neighbours: int = 200, sigmoids: bool = True, hubness: float = 0.5, roots: bool = True
    ) -> None:
        super().__init__(neighbours)
        check_range("hubness", hubness, 0, 1)
        self.sigmoids = sigmoids
        self.hubness = hubness
        self.roots = roots

    def rooted(self, distances: Array) -> Array:
        return 2 * np.sqrt(distances) if self.roots else distances

    def base_distances(self, nearest: Neighbours) -> Array:
        """Return what the weights multiply, as (images, weights, k)."""
        distances = np.empty(nearest.distances.shape, np.float32)
        for rows in row_blocks(len(distances), 256):
            reach = self.reach_[nearest.index[rows]].transpose(0, 2, 1)
            distances[rows] = self.rooted(nearest.distances[rows]) - self.hubness * reach
        return distances

    def fit(self, data: TrainingSet, workers: Workers, seed: int) -> LeftOut:
        self.prepare(data, workers, seed)
        nearest = self.search.of_training_images(data.features, self.neighbours, workers)
        self.learn(nearest, data.labels, workers)
        return self.left_out(nearest, data.groups, seed)

    def learn(self, nearest: Neighbours, labels: csr_array, workers: Workers) -> None:
        """Learn the weights, and the sigmoids if there are any, from the training images' neighbours."""
        self.reach_ = self.rooted(nearest.distances[:, :, :CLOSE]).mean(2)
        distances = self.base_distances(nearest).transpose(0, 2, 1)
        informative = _informative_words(labels)
        labels = labels[:, informative]
        objective = aia_core.TagPropObjective(distances, nearest.index, labels, eps=EPS)
        weight_count = distances.shape[2]
        weights = np.full(weight_count, 10 / weight_count)
        if not self.sigmoids:
            self.weights_ = _fit_weights(objective, weights)
            return

        loss: Loss = objective
        for _ in workers.track(range(ROUNDS), "Learning weights"):
            weights = _fit_weights(loss, weights)
            sigmoids = _fit_word_sigmoids(objective.predict(weights), labels, workers)
            loss = partial(objective, slope=sigmoids.slope, offset=sigmoids.offset)
        self.weights_ = weights
        # The other words reach even odds where half of the votes are theirs.
        self.slope_ = np.full(len(informative), 20.0)
        self.offset_ = np.full(len(informative), -10.0)
        self.slope_[informative] = sigmoids.slope
        self.offset_[informative] = sigmoids.offset

    def shares(self, nearest: Neighbours, allowed: Array | None = None) -> Array:
        distances = np.einsum("f,ifj->ij", self.weights_, self.base_distances(nearest))
        return softmax(-distances, allowed)

    def transfer(self, nearest: Neighbours, allowed: Array | None = None) -> Array:
        votes = self.votes(nearest.index, self.shares(nearest, allowed))
        chances = EPS + (1 - 2 * EPS) * votes
        if self.slope_ is None or self.offset_ is None:
            return chances
        return sigmoid(self.slope_ * chances + self.offset_)


class TagPropML(TagProp):
    """ML takes the weighted votes as they are."""

    def __init__(self, *, neighbours: int = 200, hubness: float = 0.5, roots: bool = True) -> None:
        super().__init__(neighbours=neighbours, sigmoids=False, hubness=hubness, roots=roots)


def _informative_words(labels: csr_array) -> Array:
    """Mark the words that the weights are learned from. If no word is informative, all are marked.

    No weights can predict a word that one image has, or miss one that all have. Such words would only dilute
    the loss.
    """
    images, words = labels.shape
    counts = labels.sum(0)
    informative = (counts > 1) & (counts < images)
    return informative if informative.any() else np.ones(words, bool)


def _fit_weights(loss: Loss, start: Array) -> Array:
    from scipy.optimize import minimize

    result = minimize(
        loss,
        start,
        method="L-BFGS-B",
        jac=True,
        bounds=[(0, 1e3)] * len(start),
        options={"maxiter": 60, "ftol": 1e-6, "gtol": 1e-6},
    )
    return result.x


def _fit_word_sigmoids(votes: Array, labels: csr_array, workers: Workers) -> Sigmoids:
    share_present = max(labels.nnz, 1) / votes.size

    def fit(words: slice) -> Sigmoids:
        present = labels[:, words].toarray() > 0
        return fit_sigmoids(votes[:, words].copy(), present, share_present)

    blocks = list(workers.map(fit, row_blocks(votes.shape[1], 32)))
    return Sigmoids(
        slope=np.concatenate([block.slope for block in blocks]),
        offset=np.concatenate([block.offset for block in blocks]),
    )

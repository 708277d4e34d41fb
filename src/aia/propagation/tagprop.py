"""TagProp (Guillaumin, Mensink, Verbeek and Schmid, 2009): neighbours weighted by a learned distance."""

import numpy as np
from scipy.sparse import csr_array

import aia_core
from aia._base.arrays import Array, row_blocks, softmax
from aia._base.options import check_range
from aia._base.stages import LeftOut, TrainingSet
from aia._base.workers import Workers
from aia._numerics.logistic import fit_sigmoids, sigmoid
from aia.propagation.neighbours import NeighbourMethod, Neighbours

EPS = 1e-5
ROUNDS = 3
CLOSE = 20  # neighbours that measure how near a training image is to the others


class TagProp(NeighbourMethod):
    """σML: a weight for each feature's distance, and a sigmoid for each word, which lifts rare words.

    Some training images are close to nearly everything, and so vote too often. Each distance to a training
    image is therefore lessened by `hubness` times that image's mean distance to its own nearest neighbours.
    `roots` first takes twice the square root of each distance, which makes χ² a metric. With neither, this is
    the published model.
    """

    reach_: Array  # (training images, features)
    weights_: Array
    slope_: Array | None
    offset_: Array | None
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
        self.sigmoids, self.hubness, self.roots = sigmoids, hubness, roots

    def shaped(self, distances: Array) -> Array:
        return 2 * np.sqrt(distances) if self.roots else distances

    def bases(self, found: Neighbours) -> Array:
        """(images, weights, k): what the weights multiply."""
        bases = np.empty(found.distances.shape, np.float32)
        for rows in row_blocks(len(bases), 256):
            reach = self.reach_[found.index[rows]].transpose(0, 2, 1)
            bases[rows] = self.shaped(found.distances[rows]) - self.hubness * reach
        return bases

    def fit(self, data: TrainingSet, workers: Workers, seed: int) -> LeftOut:
        self.prepare(data, workers, seed)
        found = self.search.of_training_images(data.features, self.neighbours, workers)
        self.learn(found, data.labels, workers)
        return self.left_out(found, data.groups, seed)

    def learn(self, found: Neighbours, labels: csr_array, workers: Workers) -> None:
        """No weights can predict a word of one image, or miss one of all; they would only dilute the loss."""
        counts = labels.sum(0)
        telling = (counts > 1) & (counts < labels.shape[0])
        telling = telling if telling.any() else counts >= 0
        self.learn_weights(found, labels[:, telling], workers)
        if self.slope_ is not None and self.offset_ is not None:
            # The others reach even odds where half of the votes are theirs.
            slope, offset = np.full(len(counts), 20.0), np.full(len(counts), -10.0)
            slope[telling], offset[telling] = self.slope_, self.offset_
            self.slope_, self.offset_ = slope, offset

    def learn_weights(self, found: Neighbours, labels: csr_array, workers: Workers) -> None:
        from scipy.optimize import minimize

        self.reach_ = self.shaped(found.distances[:, :, :CLOSE]).mean(2)
        bases = self.bases(found)
        objective = aia_core.TagPropObjective(bases.transpose(0, 2, 1), found.index, labels, eps=EPS)
        self.weights_, self.slope_, self.offset_ = np.full(bases.shape[1], 10 / bases.shape[1]), None, None
        for _ in workers.track(range(ROUNDS if self.sigmoids else 1), "Learning weights"):
            self.weights_ = minimize(
                objective,
                self.weights_,
                (self.slope_, self.offset_),
                "L-BFGS-B",
                jac=True,
                bounds=[(0, 1e3)] * len(self.weights_),
                options={"maxiter": 60, "ftol": 1e-6, "gtol": 1e-6},
            ).x
            if self.sigmoids:
                self.slope_, self.offset_ = self.word_sigmoids(
                    objective.predict(self.weights_), labels, workers
                )

    def word_sigmoids(self, x: Array, labels: csr_array, workers: Workers) -> Array:
        def fit(words: slice) -> tuple[Array, Array]:
            return fit_sigmoids(
                x[:, words].copy(), labels[:, words].toarray() > 0, max(labels.nnz, 1) / x.size
            )

        return np.hstack(list(workers.map(fit, row_blocks(x.shape[1], 32))))

    def shares(self, found: Neighbours, allowed: Array | None = None) -> Array:
        return softmax(-np.einsum("f,ifj->ij", self.weights_, self.bases(found)), allowed)

    def transfer(self, found: Neighbours, allowed: Array | None = None) -> Array:
        x = EPS + (1 - 2 * EPS) * self.votes(found.index, self.shares(found, allowed))
        if self.slope_ is None or self.offset_ is None:
            return x
        return sigmoid(self.slope_ * x + self.offset_)


class TagPropML(TagProp):
    """ML: the weighted votes as they are."""

    def __init__(self, *, neighbours: int = 200, hubness: float = 0.5, roots: bool = True) -> None:
        super().__init__(neighbours=neighbours, sigmoids=False, hubness=hubness, roots=roots)

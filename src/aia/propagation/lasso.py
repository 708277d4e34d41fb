"""JEC with feature weights from L1-penalised logistic regression (Makadia, Pavlovic and Kumar, 2008)."""

import numpy as np

from aia._base.arrays import Array
from aia._base.options import check_range
from aia._base.stages import TrainingSet
from aia._base.workers import Workers
from aia._numerics.logistic import sigmoid
from aia.propagation.jec import Jec

ANCHORS = 600  # every pair has one of these images
PARTNERS = 10  # of each kind, for an anchor
SHARED_WORDS = 4
ENOUGH_PAIRS = 200


def draw_pairs(data: TrainingSet, anchors: Array, rng: np.random.Generator) -> list[list[Array]]:
    """For each anchor, some images that share many of its words, and as many that share the fewest."""
    by_word = data.labels.T.tocsr()
    for least in range(SHARED_WORDS, 0, -1):
        pairs = []
        for anchor in anchors:
            shared = (data.labels[[anchor]] @ by_word).toarray()[0]
            others = data.groups != data.groups[anchor]
            alike = np.flatnonzero(others & (shared >= least))
            unlike = np.flatnonzero(others & (shared == min(shared.min(), least - 1)))
            count = min(len(alike), len(unlike), PARTNERS)
            pairs.append([rng.choice(kind, count, replace=False) for kind in (alike, unlike)])
        if sum(len(alike) for alike, _ in pairs) >= ENOUGH_PAIRS:
            break
    return pairs


def sparse_weights(distances: Array, alike: Array, penalty: float) -> Array:
    """The w ≥ 0 for which sigmoid(b − w·distances) best tells the alike pairs, less `penalty` × Σw."""
    from scipy.optimize import minimize

    design = np.column_stack([distances.mean(0) - distances, np.ones(len(alike))])
    costs = np.append(np.full(distances.shape[1], penalty), 0)

    def loss(weights: Array) -> tuple[float, Array]:
        z = design @ weights
        value = (np.logaddexp(0, z) - alike * z).mean() + costs @ weights
        return value, (sigmoid(z) - alike) @ design / len(z) + costs

    bounds = [(0, None)] * distances.shape[1] + [(None, None)]
    return minimize(loss, np.zeros(len(costs)), method="L-BFGS-B", jac=True, bounds=bounds).x[:-1]


class Lasso(Jec):
    """The weights stay equal if the training set has no telling pairs, or the penalty removes them all."""

    def __init__(self, *, neighbours: int = 5, penalty: float = 0.003) -> None:
        super().__init__(neighbours=neighbours)
        check_range("penalty", penalty, 0)
        self.penalty = penalty

    def weigh_features(self, data: TrainingSet, workers: Workers, seed: int) -> None:
        rng = np.random.default_rng(seed)
        anchors = rng.permutation(len(data))[:ANCHORS]
        pairs = draw_pairs(data, anchors, rng)
        alike = np.concatenate([np.repeat([1, 0], len(partners[0])) for partners in pairs])

        def of_pairs(rows: slice) -> Array:
            every = self.search.unscaled(data.features[anchors[rows]])
            return np.hstack([every[:, row, np.concatenate(both)] for row, both in enumerate(pairs[rows])]).T

        if len(alike):
            distances = np.vstack(list(workers.map(of_pairs, self.search.blocks(len(anchors)))))
            weights = sparse_weights(distances * self.search.scales_.astype(float), alike, self.penalty)
            if weights.any():
                self.search.weights_ = (weights / weights.sum()).astype(np.float32)

"""JEC with feature weights from L1-penalised logistic regression (Makadia, Pavlovic and Kumar, 2008)."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from aia._base.arrays import Array
from aia._base.options import check_range
from aia._base.stages import TrainingSet
from aia._base.workers import Workers
from aia._numerics.logistic import sigmoid
from aia.propagation.jec import Jec

ANCHORS = 600  # Every pair has one of these images.
PARTNERS = 10  # of each kind, for an anchor
SHARED_WORDS = 4  # Two images are alike if they share this many words, unless too few pairs do.
ENOUGH_PAIRS = 200


class Partners(NamedTuple):
    """The training images that are paired with one anchor. There are equally many of each kind."""

    alike: Array
    unlike: Array


def draw_partners(data: TrainingSet, anchors: Array, rng: np.random.Generator) -> list[Partners]:
    """Draw, for each anchor, some images that share many of its words, and some that share the fewest."""
    images_by_word = data.labels.T.tocsr()
    for least_shared in range(SHARED_WORDS, 0, -1):
        partners = [_partners_of(anchor, data, images_by_word, least_shared, rng) for anchor in anchors]
        if sum(len(each.alike) for each in partners) >= ENOUGH_PAIRS:
            break
    return partners


def _partners_of(
    anchor: int, data: TrainingSet, images_by_word: csr_array, least_shared: int, rng: np.random.Generator
) -> Partners:
    shared_words = (data.labels[[anchor]] @ images_by_word).toarray()[0]
    fewest_shared = min(shared_words.min(), least_shared - 1)
    in_other_group = data.groups != data.groups[anchor]
    alike = np.flatnonzero(in_other_group & (shared_words >= least_shared))
    unlike = np.flatnonzero(in_other_group & (shared_words == fewest_shared))
    count = min(len(alike), len(unlike), PARTNERS)
    return Partners(
        alike=rng.choice(alike, count, replace=False),
        unlike=rng.choice(unlike, count, replace=False),
    )


def sparse_weights(distances: Array, alike: Array, penalty: float) -> Array:
    """Return the w ≥ 0 for which sigmoid(b − w·distances) best tells the alike pairs.

    The loss is the mean cross-entropy plus `penalty` × Σw.
    """
    from scipy.optimize import minimize

    pairs, features = distances.shape
    # The last coefficient is the intercept b, which has no penalty and no bound.
    design = np.column_stack([distances.mean(0) - distances, np.ones(pairs)])
    penalties = np.append(np.full(features, penalty), 0)
    bounds = [(0, None)] * features + [(None, None)]

    def loss_and_gradient(coefficients: Array) -> tuple[float, Array]:
        logits = design @ coefficients
        loss = (np.logaddexp(0, logits) - alike * logits).mean() + penalties @ coefficients
        gradient = (sigmoid(logits) - alike) @ design / pairs + penalties
        return loss, gradient

    result = minimize(loss_and_gradient, np.zeros(features + 1), method="L-BFGS-B", jac=True, bounds=bounds)
    return result.x[:features]


class Lasso(Jec):
    """Learns JEC's weights from pairs of alike and unlike images.

    JEC's own weights stay if the training set has no such pairs, or if the penalty removes every weight.
    """

    def __init__(self, *, neighbours: int = 5, penalty: float = 0.003) -> None:
        super().__init__(neighbours=neighbours)
        check_range("penalty", penalty, 0)
        self.penalty = penalty

    def weigh_features(self, data: TrainingSet, workers: Workers, seed: int) -> None:
        rng = np.random.default_rng(seed)
        anchors = rng.permutation(len(data))[:ANCHORS]
        partners = draw_partners(data, anchors, rng)
        is_alike = np.concatenate([np.repeat([1, 0], len(each.alike)) for each in partners])
        if not len(is_alike):
            return

        def pair_distances(rows: slice) -> Array:
            """Return (pairs, features) for a block of anchors, in the order of `is_alike`."""
            to_all = self.search.unscaled(data.features[anchors[rows]])
            to_partners = [
                to_all[:, row, np.concatenate([each.alike, each.unlike])]
                for row, each in enumerate(partners[rows])
            ]
            return np.hstack(to_partners).T

        blocks = workers.map(pair_distances, self.search.blocks(len(anchors)))
        distances = np.vstack(list(blocks)) * self.search.scales_.astype(float)
        weights = sparse_weights(distances, is_alike, self.penalty)
        if weights.any():
            self.search.weights_ = (weights / weights.sum()).astype(np.float32)

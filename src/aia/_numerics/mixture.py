"""Mixtures of diagonal Gaussians, fitted by EM."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

import aia_core
from aia._base.options import check_range
from aia.codebook import Codebook, checked_descriptors
from aia.errors import InputError

LEAST_POSTERIOR = 1e-3
STARTING_ROWS = 400  # for each Gaussian, of the k-means that EM starts from


class Mixture:
    """Fit diagonal Gaussians to descriptors, for Fisher vectors.

    Each step is EM's, with one more descriptor's worth of the last step for every Gaussian, so that none
    dies. No variance falls below a hundredth of the descriptors' own.

    Parameters
    ----------
    size : int
        The number of Gaussians.
    iterations : int
    seed : int

    Attributes
    ----------
    means, variances : ndarray of float64, shape (size, length)
    weights : ndarray of float64, shape (size,)
        Set by `fit`, as `aia_core.FisherEncoder` takes them.

    Examples
    --------
    >>> import aia, aia_core
    >>> mixture = aia.Mixture(2).fit([[0], [2], [10], [12]] * 50)
    >>> sorted(mixture.means.round(1).tolist()), mixture.weights.round(2).tolist()
    ([[1.0], [11.0]], [0.5, 0.5])
    >>> aia_core.FisherEncoder(mixture.means, mixture.variances, mixture.weights)([[3]]).shape
    (4,)
    """

    means: NDArray[np.float64]
    variances: NDArray[np.float64]
    weights: NDArray[np.float64]

    def __init__(self, size: int = 64, *, iterations: int = 15, seed: int = 0) -> None:
        self.size, self.iterations, self.seed = size, iterations, seed

    def fit(self, descriptors: ArrayLike) -> Self:
        """Learn from (n, length) descriptors, within ±1e9."""
        rows, size = checked_descriptors(descriptors), self.size
        for name in "size", "iterations":
            check_range(name, getattr(self, name), 1, whole=True)
        check_range("seed", self.seed, 0, whole=True)
        if not (rows.size and -1e9 <= rows.min() <= rows.max() <= 1e9):
            raise InputError("descriptors must have a row and a column, and lie within ±1e9")
        rows = np.ascontiguousarray(rows, np.float32)
        spread = rows.var(0, dtype=float)
        # Flat patches are all alike, and would otherwise draw a Gaussian into a point.
        floor = 0.01 * spread + 1e-4 * spread.mean() + 1e-8
        first = rows[np.random.default_rng(self.seed).permutation(len(rows))[: STARTING_ROWS * size]]
        means = Codebook(size, iterations=5, seed=self.seed).fit(first).centroids.astype(float)
        variances, weights = np.tile(spread / 2 + floor, (size, 1)), np.full(size, 1 / size)
        for _ in range(self.iterations):  # the Fisher encoder's sums are the statistics of a step
            sums, mass = aia_core.FisherEncoder(means, variances, weights, LEAST_POSTERIOR).sums(rows)
            shift, excess = sums / (mass[:, None] + 1.0)
            means = means + shift * np.sqrt(variances)
            variances = np.maximum(variances * (1 + excess - shift**2), floor)
            weights = (mass + 1.0) / (mass + 1.0).sum()
        self.means, self.variances, self.weights = means, variances, weights.astype(float)
        return self

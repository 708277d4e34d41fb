"""Mixtures of diagonal Gaussians, fitted by EM."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

import aia_core
from aia._base.options import check_range
from aia.codebook import Codebook, checked_descriptors
from aia.errors import InputError

LEAST_POSTERIOR = 1e-3
STARTING_ROWS = 400  # EM starts from a k-means on this many rows for each Gaussian.


class Mixture:
    """Fit diagonal Gaussians to descriptors, for Fisher vectors.

    Each step is EM's, with one more descriptor's worth of the last step for every Gaussian, so that none
    dies. No variance falls below a hundredth of the descriptors' own.

    Parameters
    ----------
    size : int
        The number of Gaussians.
    iterations : int
        The number of EM steps.
    seed : int
        It decides which descriptors the Gaussians start from.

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
        self.size = size
        self.iterations = iterations
        self.seed = seed

    def fit(self, descriptors: ArrayLike) -> Self:
        """Learn the Gaussians.

        Parameters
        ----------
        descriptors : array_like, shape (n, length)
            The values must lie within ±1e9.

        Returns
        -------
        Mixture
            This mixture, fitted.
        """
        rows = checked_descriptors(descriptors)
        check_range("size", self.size, 1, whole=True)
        check_range("iterations", self.iterations, 1, whole=True)
        check_range("seed", self.seed, 0, whole=True)
        if not (rows.size and -1e9 <= rows.min() <= rows.max() <= 1e9):
            raise InputError("descriptors must have a row and a column, and lie within ±1e9")
        rows = np.ascontiguousarray(rows, np.float32)
        overall_variance = rows.var(0, dtype=float)
        # Flat patches are all alike, and would otherwise draw a Gaussian into a point.
        least_variance = 0.01 * overall_variance + 1e-4 * overall_variance.mean() + 1e-8

        means = self._starting_means(rows)
        variances = np.tile(overall_variance / 2 + least_variance, (self.size, 1))
        weights = np.full(self.size, 1 / self.size)
        for _ in range(self.iterations):
            # The Fisher encoder's sums are the statistics of an EM step, in units of each deviation.
            encoder = aia_core.FisherEncoder(means, variances, weights, LEAST_POSTERIOR)
            sums, mass = encoder.sums(rows)
            smoothed_mass = mass + 1.0
            shift, excess = sums / smoothed_mass[:, None]
            means = means + shift * np.sqrt(variances)
            variances = np.maximum(variances * (1 + excess - shift**2), least_variance)
            weights = smoothed_mass / smoothed_mass.sum()
        self.means = means
        self.variances = variances
        self.weights = weights.astype(float)
        return self

    def _starting_means(self, rows: NDArray[np.float32]) -> NDArray[np.float64]:
        order = np.random.default_rng(self.seed).permutation(len(rows))
        sample = rows[order[: STARTING_ROWS * self.size]]
        codebook = Codebook(self.size, iterations=5, seed=self.seed).fit(sample)
        return codebook.centroids.astype(float)

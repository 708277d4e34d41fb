"""Mixtures of diagonal Gaussians, fitted by EM."""

import numpy as np

import aia_core
from aia._base.arrays import Array
from aia.codebook import Codebook


def fit_mixture(rows: Array, size: int, seed: int, iterations: int = 15) -> tuple[Array, Array, Array]:
    """Means, variances and weights. The Fisher encoder's sums are the statistics of each step."""
    spread = rows.var(0, dtype=float)
    # Flat patches are all alike, and would otherwise draw a Gaussian into a point.
    floor = 0.01 * spread + 1e-4 * spread.mean() + 1e-8
    means = Codebook(size, iterations=5, seed=seed).fit(rows[: 400 * size]).centroids.astype(float)
    variances, weights = np.tile(spread / 2 + floor, (size, 1)), np.full(size, 1 / size)
    for _ in range(iterations):
        sums, mass = aia_core.FisherEncoder(means, variances, weights, 1e-3).sums(rows)
        shift, excess = sums / (mass[:, None] + 1.0)
        means = means + shift * np.sqrt(variances)
        variances = np.maximum(variances * (1 + excess - shift**2), floor)
        weights = (mass + 1.0) / (mass + 1.0).sum()
    return means, variances, weights

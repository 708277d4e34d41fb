"""Principal components, kept in the form that projects one vector fastest."""

from typing import NamedTuple

import numpy as np

import aia_core
from aia._base.arrays import Array
from aia._base.saved import Saved


class Components(NamedTuple):
    axes: Array  # (axes, values), with the greatest variance first
    variances: Array


def principal_components(centred: Array, count: int, seed: int) -> Components:
    """Return up to `count` principal axes of centred rows, and the variance along each."""
    basis = _subspace(centred, count, seed)
    reduced = centred @ basis
    covariance = (reduced.T @ reduced).astype(float) / len(centred)
    eigenvalues, eigenvectors = np.linalg.eigh(covariance)
    # The eigenvalues come in rising order.
    axes = (basis @ eigenvectors[:, ::-1][:, :count]).T
    variances = np.maximum(eigenvalues[::-1][:count], 0)
    return Components(axes, variances)


def _subspace(centred: Array, count: int, seed: int) -> Array:
    """Return orthonormal columns whose span holds the leading axes.

    Narrow data keeps all its dimensions. For wide data, a random subspace gets two power iterations.
    """
    from scipy.linalg import lu, qr

    width = centred.shape[1]
    if width <= 2 * count + 64:
        return np.eye(width, dtype=np.float32)
    basis = np.random.default_rng(seed).standard_normal((width, count + 32), np.float32)
    basis, _ = lu(centred.T @ (centred @ basis), permute_l=True)
    basis, _ = qr(centred.T @ (centred @ basis), mode="economic")
    return basis


class Projection(Saved):
    """Projects rows on their principal axes."""

    axes_: aia_core.Gallery
    centre_: Array  # the projection of the mean
    saved = {"axes": "axes_", "centre": "centre_"}

    def fit(self, rows: Array, count: int, seed: int, whitening: float = 0, dtype: type = np.float32) -> None:
        """Find up to `count` axes, and divide each by its deviation to the power `whitening`."""
        mean = rows.mean(0, dtype=float).astype(np.float32)
        axes, variances = principal_components(rows - mean, count, seed)
        # An axis that holds only noise must not be magnified.
        floor = 1e-3 * variances[0] + 1e-12
        gains = ((variances[0] + floor) / (variances + floor)) ** (whitening / 2)
        self.axes_ = aia_core.Gallery(axes * gains[:, None], "dot", dtype=dtype)
        self.centre_ = self.axes_.pairwise(mean[None])[0]

    def __call__(self, rows: Array) -> Array:
        reduced = self.axes_.pairwise(rows)
        reduced -= self.centre_
        return reduced

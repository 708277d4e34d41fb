"""Principal components, kept in the form that projects one vector fastest."""

import numpy as np

import aia_core
from aia._base.arrays import Array
from aia._base.saved import Saved


def principal_axes(centred: Array, count: int, seed: int) -> tuple[Array, Array]:
    """Up to `count` axes as rows, and the variance along each. Wide data goes through a random subspace."""
    from scipy.linalg import lu, qr

    basis = np.eye(centred.shape[1], dtype=np.float32)
    if centred.shape[1] > 2 * count + 64:
        basis = np.random.default_rng(seed).standard_normal((centred.shape[1], count + 32), np.float32)
        basis = lu(centred.T @ (centred @ basis), permute_l=True)[0]
        basis = qr(centred.T @ (centred @ basis), mode="economic")[0]
    reduced = centred @ basis
    variances, turns = np.linalg.eigh((reduced.T @ reduced).astype(float) / len(centred))
    return (basis @ turns[:, ::-1][:, :count]).T, np.maximum(variances[::-1][:count], 0)


class Projection(Saved):
    """PCA whose axes are divided by their deviation to the power `whitening`."""

    axes_: aia_core.Gallery
    centre_: Array  # the projection of the mean
    saved = {"axes": "axes_", "centre": "centre_"}

    def fit(self, rows: Array, count: int, seed: int, whitening: float = 0, dtype: type = np.float32) -> None:
        mean = rows.mean(0, dtype=float).astype(np.float32)
        axes, variances = principal_axes(rows - mean, count, seed)
        floor = 1e-3 * variances[0] + 1e-12  # an axis that holds only noise must not be magnified
        gains = ((variances[0] + floor) / (variances + floor)) ** (whitening / 2)
        self.axes_ = aia_core.Gallery(axes * gains[:, None], "dot", dtype=dtype)
        self.centre_ = self.axes_.pairwise(mean[None])[0]

    def __call__(self, rows: Array) -> Array:
        reduced = self.axes_.pairwise(rows)
        reduced -= self.centre_
        return reduced

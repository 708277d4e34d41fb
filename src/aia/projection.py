"""Principal components, kept in the form that projects one vector fastest."""

import numpy as np

import aia_core
from aia.stages import Array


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


def fit_projection(
    rows: Array, count: int, seed: int, whitening: float = 0, dtype: type = np.float32
) -> dict:
    """PCA whose axes are divided by their deviation to the power `whitening`."""
    mean = rows.mean(0, dtype=float).astype(np.float32)
    axes, variances = principal_axes(rows - mean, count, seed)
    floor = 1e-3 * variances[0] + 1e-12  # an axis that holds only noise must not be magnified
    gains = ((variances[0] + floor) / (variances + floor)) ** (whitening / 2)
    gallery = aia_core.Gallery(axes * gains[:, None], "dot", dtype=dtype)
    return {"axes": gallery, "centre": gallery.pairwise(mean[None])[0]}


def project(projection: dict, rows: Array) -> Array:
    reduced = projection["axes"].pairwise(rows)
    reduced -= projection["centre"]
    return reduced

"""Small logistic regressions, solved by Newton's method."""

import numpy as np

from aia._base.arrays import Array


def sigmoid(z: Array) -> Array:
    return 1 / (1 + np.exp(-np.maximum(z, -80)))


def fit_sigmoids(x: Array, present: Array, share: float, penalty: float = 2e-4) -> tuple[Array, Array]:
    """A slope and offset for each column of x. Present words, a `share` of all, weigh as much as absent."""
    cost = np.where(present, 1, share / max(1 - share, 1e-9)).astype(np.float32)
    slope, offset = np.zeros(x.shape[1], np.float32), np.zeros(x.shape[1], np.float32)
    for _ in range(25):
        p = sigmoid(slope * x + offset)
        error, bend = cost * (p - present), cost * p * (1 - p)
        g_slope, g_offset = np.einsum("ij,ij->j", error, x) + penalty * slope, error.sum(0) + penalty * offset
        tilted = bend * x
        a, b, c = np.einsum("ij,ij->j", tilted, x) + penalty, tilted.sum(0), bend.sum(0) + penalty
        determinant = np.maximum(a * c - b * b, penalty**2)
        d_slope, d_offset = (
            (c * g_slope - b * g_offset) / determinant,
            (a * g_offset - b * g_slope) / determinant,
        )
        # Short steps keep Newton's method from overshooting where a word is almost separable.
        damping = 1 / np.maximum(1, np.maximum(abs(d_offset) / 2, abs(d_slope) / (10 + slope)))
        floored = slope - damping * d_slope <= 0
        offset -= np.where(floored, np.clip(g_offset / c, -2, 2), damping * d_offset)
        step = np.where(floored, slope, damping * d_slope)
        slope -= step
        if max(abs(g_offset / c).max(), (abs(step) / (1 + slope)).max()) < 1e-3:
            break
    return slope.astype(float), offset.astype(float)


def fit_logistic(
    inputs: Array, targets: Array, weights: Array, prior: Array | float = 0, penalty: float = 1e-2
) -> Array:
    """Coefficients for (examples, inputs), with the intercept last, drawn towards `prior`."""
    design = np.column_stack([inputs, np.ones(len(inputs))])

    def loss(coefficients: Array) -> float:
        z = design @ coefficients
        return (
            weights @ (np.logaddexp(0, z) - targets * z) + penalty / 2 * ((coefficients - prior) ** 2).sum()
        )

    coefficients = np.zeros(design.shape[1]) + prior
    best = loss(coefficients)
    for _ in range(50):
        p = sigmoid(design @ coefficients)
        gradient = (weights * (p - targets)) @ design + penalty * (coefficients - prior)
        hessian = (design.T * (weights * p * (1 - p))) @ design + penalty * np.eye(len(coefficients))
        step = np.linalg.solve(hessian, gradient)
        if step @ gradient < 1e-9 * best:
            break
        while (reached := loss(coefficients - step)) > best:
            step /= 2
        coefficients, best = coefficients - step, reached
    return coefficients

"""Small logistic regressions, solved by Newton's method."""

from typing import NamedTuple

import numpy as np

from aia._base.arrays import Array


class Sigmoids(NamedTuple):
    """One function sigmoid(slope · x + offset) for each column of a matrix x."""

    slope: Array
    offset: Array


def sigmoid(logits: Array) -> Array:
    return 1 / (1 + np.exp(-np.maximum(logits, -80)))


def fit_sigmoids(x: Array, present: Array, share: float, penalty: float = 2e-4) -> Sigmoids:
    """Fit a sigmoid that never falls to each column of `x`.

    `share` is the share of all entries that are present. Together they weigh as much as the absent ones.
    """
    absent_cost = share / max(1 - share, 1e-9)
    costs = np.where(present, 1, absent_cost).astype(np.float32)
    slope = np.zeros(x.shape[1], np.float32)
    offset = np.zeros(x.shape[1], np.float32)
    for _ in range(25):
        chances = sigmoid(slope * x + offset)
        errors = costs * (chances - present)
        slope_gradient = np.einsum("ij,ij->j", errors, x) + penalty * slope
        offset_gradient = errors.sum(0) + penalty * offset

        # Each column has a 2 × 2 Hessian, which Cramer's rule inverts.
        curvatures = costs * chances * (1 - chances)
        curvatures_by_x = curvatures * x
        slope_curvature = np.einsum("ij,ij->j", curvatures_by_x, x) + penalty
        mixed_curvature = curvatures_by_x.sum(0)
        offset_curvature = curvatures.sum(0) + penalty
        determinant = np.maximum(slope_curvature * offset_curvature - mixed_curvature**2, penalty**2)
        slope_step = (offset_curvature * slope_gradient - mixed_curvature * offset_gradient) / determinant
        offset_step = (slope_curvature * offset_gradient - mixed_curvature * slope_gradient) / determinant

        # Short steps keep Newton's method from overshooting where a word is almost separable.
        excess = np.maximum(abs(offset_step) / 2, abs(slope_step) / (10 + slope))
        damping = 1 / np.maximum(1, excess)
        slope_step *= damping
        offset_step *= damping

        # A slope that would fall below zero stops there, and its offset moves alone.
        stops = slope - slope_step <= 0
        lone_offset_step = offset_gradient / offset_curvature
        offset -= np.where(stops, np.clip(lone_offset_step, -2, 2), offset_step)
        slope_step = np.where(stops, slope, slope_step)
        slope -= slope_step

        offset_change = abs(lone_offset_step).max()
        slope_change = (abs(slope_step) / (1 + slope)).max()
        if max(offset_change, slope_change) < 1e-3:
            break
    return Sigmoids(slope.astype(float), offset.astype(float))


def fit_logistic(
    inputs: Array, targets: Array, weights: Array, prior: Array | float = 0, penalty: float = 1e-2
) -> Array:
    """Return the coefficients for (examples, inputs), with the intercept last.

    The penalty draws them towards `prior`.
    """
    design = np.column_stack([inputs, np.ones(len(inputs))])

    def loss(coefficients: Array) -> float:
        logits = design @ coefficients
        cross_entropy = weights @ (np.logaddexp(0, logits) - targets * logits)
        return cross_entropy + penalty / 2 * ((coefficients - prior) ** 2).sum()

    coefficients = np.zeros(design.shape[1]) + prior
    least_loss = loss(coefficients)
    for _ in range(50):
        chances = sigmoid(design @ coefficients)
        gradient = (weights * (chances - targets)) @ design + penalty * (coefficients - prior)
        curvatures = weights * chances * (1 - chances)
        hessian = (design.T * curvatures) @ design + penalty * np.eye(len(coefficients))
        step = np.linalg.solve(hessian, gradient)
        if step @ gradient < 1e-9 * least_loss:
            break
        new_loss = loss(coefficients - step)
        while new_loss > least_loss:
            step /= 2
            new_loss = loss(coefficients - step)
        coefficients = coefficients - step
        least_loss = new_loss
    return coefficients

"""Gives a patch and its mirrored or turned copies one SIFT descriptor, so that they share examples."""

from typing import NamedTuple

import numpy as np

from aia._base.arrays import Array
from aia_core._pipeline import turning

_DIRECTIONS = np.arange(8)  # of SIFT's gradients, in eighths of a turn


class Turned(NamedTuple):
    descriptors: Array
    # For each descriptor: how level or upright its gradients were, and whether they pointed up or down.
    lost: Array


# Each of these rearranges values of shape (planes, rows, columns, directions).
def _mirrored(form: Array) -> Array:
    return form[:, :, ::-1][..., (4 - _DIRECTIONS) % 8]


def _upside_down(form: Array) -> Array:
    return form[:, ::-1][..., -_DIRECTIONS % 8]


def _transposed(form: Array) -> Array:
    return form.swapaxes(1, 2)[..., (2 - _DIRECTIONS) % 8]


class Symmetry:
    """Takes that form of a descriptor whose gradients point most nearly in one fixed direction.

    The forms are the patch and its mirror image, and with `turns` also their quarter turns.
    """

    def __init__(self, planes: int, turns: bool) -> None:
        forms = [np.arange(128 * planes).reshape(planes, 4, 4, 8)]
        forms += [_mirrored(form) for form in forms]
        if turns:
            forms += [_upside_down(form) for form in forms]
            forms += [_transposed(form) for form in forms]
        self.orders = np.reshape(forms, (len(forms), -1))

        angles = _DIRECTIONS * np.pi / 4
        # No symmetry leaves the direction π/8 in place, so the forms seldom tie.
        deviations = angles - np.pi / 8
        preference = np.cos(2 * deviations) + np.cos(deviations) / 2
        # A form moves a direction alike in every cell, so the first cell speaks for all.
        new_directions = self.orders.argsort(1)[:, :8] % 8
        self.preferences = preference[new_directions]
        self.losses = np.array([np.cos(2 * angles), np.sin(angles)], np.float32)

    def __call__(self, descriptors: Array) -> Turned:
        turned, sums = turning.best_forms(descriptors, orders=self.orders, preferences=self.preferences)
        return Turned(turned, lost=np.einsum("nd,ld->nl", sums, self.losses))

"""Gives a patch and its mirrored or turned copies one SIFT descriptor, so that they share examples."""

import numpy as np

import aia_core
from aia._base.arrays import Array

_DIRECTIONS = np.arange(8)  # of SIFT's gradients, in eighths of a turn
_LOST_VALUES = 2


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

        angles = np.tile(_DIRECTIONS * np.pi / 4, 16 * planes)
        # No symmetry leaves the direction π/8 in place, so the forms seldom tie.
        deviations = angles - np.pi / 8
        preference = np.cos(2 * deviations) + np.cos(deviations) / 2
        preference_by_form = preference[self.orders.argsort(1)]
        # One product gives the lost values, and then each form's fit.
        self.sums = aia_core.Gallery([np.cos(2 * angles), np.sin(angles), *preference_by_form], "dot")

    def __call__(self, descriptors: Array) -> Array:
        """Change the descriptors in place, and return two values for what each one loses.

        They say how level or upright its gradients were, and whether they pointed up or down.
        """
        lost, fits = np.split(self.sums.pairwise(descriptors), [_LOST_VALUES], axis=1)
        best_forms = fits.argmax(1)
        for form in range(1, len(self.orders)):
            rows = np.flatnonzero(best_forms == form)
            descriptors[rows] = descriptors[rows].take(self.orders[form], 1)
        return lost

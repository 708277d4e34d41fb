"""Gives a patch and its mirrored or turned copies one SIFT descriptor, so that they share examples."""

import numpy as np

import aia_core
from aia._base.arrays import Array

_BINS = np.arange(8)


class Symmetry:
    """Of a descriptor's forms, the one is taken whose gradients point most nearly in one fixed direction."""

    def __init__(self, planes: int, turns: bool) -> None:
        forms = [np.arange(128 * planes).reshape(planes, 4, 4, 8)]  # plane, row, column, direction
        forms += [form[:, :, ::-1][..., (4 - _BINS) % 8] for form in forms]
        if turns:
            forms += [form[:, ::-1][..., -_BINS % 8] for form in forms]
            forms += [form.swapaxes(1, 2)[..., (2 - _BINS) % 8] for form in forms]
        self.orders = np.reshape(forms, (len(forms), -1))
        angles = np.tile(_BINS * np.pi / 4, 16 * planes)
        off = angles - np.pi / 8  # a direction that no symmetry leaves in place
        preference = np.cos(2 * off) + np.cos(off) / 2
        self.sums = aia_core.Gallery(
            [np.cos(2 * angles), np.sin(angles), *preference[self.orders.argsort(1)]], "dot"
        )

    def __call__(self, descriptors: Array) -> Array:
        """Changes them in place. Returns two values for what that loses: upright or level, and up or down."""
        sums = self.sums.pairwise(descriptors)
        chosen = sums[:, 2:].argmax(1)
        for form in range(1, len(self.orders)):
            rows = np.flatnonzero(chosen == form)
            descriptors[rows] = descriptors[rows].take(self.orders[form], 1)
        return sums[:, :2]

"""TagProp's two forms that keep the JEC distance, and learn only how a neighbour's weight falls."""

import numpy as np

from aia._base.arrays import Array
from aia.propagation.search import Neighbours
from aia.propagation.tagprop import TagProp

KNOT_RATIO = 1.25  # between the ranks at which RK's weights are free


class TagPropSD(TagProp):
    """SD learns one weight, on the JEC distance."""

    def __init__(self, *, neighbours: int = 200, sigmoids: bool = False) -> None:
        super().__init__(neighbours=neighbours, sigmoids=sigmoids, hubness=0)

    def base_distances(self, nearest: Neighbours) -> Array:
        # An only training image is its own neighbour, at an infinite distance.
        return np.minimum(nearest.combined, 1e9)[:, None]


class TagPropRK(TagPropSD):
    """RK learns a weight for each rank, which never rises with the rank.

    The first seven are free. Later ones are interpolated between ranks a quarter apart, since neighbours 150
    and 151 differ only by chance.
    """

    def base_distances(self, nearest: Neighbours) -> Array:
        images, k = nearest.index.shape
        exponents = np.arange(np.log(self.neighbours) / np.log(KNOT_RATIO) + 3)
        knots = np.unique(np.round(KNOT_RATIO**exponents))[:, None]
        ranks = np.arange(1, k + 1)
        # Each ramp rises from 0 at one knot to 1 at the next.
        ramps = np.clip((ranks - knots[:-1]) / np.diff(knots, axis=0), 0, 1).astype(np.float32)
        return np.broadcast_to(ramps, (images, *ramps.shape))

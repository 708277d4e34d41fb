"""TagProp's two forms that keep the JEC distance, and learn only how a neighbour's weight falls."""

import numpy as np

from aia._base.arrays import Array
from aia.propagation.neighbours import Neighbours
from aia.propagation.tagprop import TagProp


class TagPropSD(TagProp):
    """SD: one weight, on the JEC distance."""

    def __init__(self, *, neighbours: int = 200, sigmoids: bool = False) -> None:
        super().__init__(neighbours=neighbours, sigmoids=sigmoids, hubness=0)

    def bases(self, found: Neighbours) -> Array:
        # An only training image is its own neighbour, at an infinite distance.
        return np.minimum(found.combined, 1e9)[:, None]


class TagPropRK(TagPropSD):
    """RK: a weight for each rank, which never rises with the rank.

    The first seven are free. Later ones are interpolated between ranks a quarter apart, since neighbours 150
    and 151 differ only by chance.
    """

    def bases(self, found: Neighbours) -> Array:
        knots = np.unique(np.round(1.25 ** np.arange(np.log(self.neighbours) / np.log(1.25) + 3)))[:, None]
        ranks = np.arange(found.index.shape[1]) + 1
        ramps = np.clip((ranks - knots[:-1]) / np.diff(knots, axis=0), 0, 1).astype(np.float32)
        return np.broadcast_to(ramps, (len(found.index), *ramps.shape))

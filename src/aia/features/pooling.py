"""Sums over the background and the region of interest become one vector per wanted region."""

from collections.abc import Sequence

import numpy as np

from aia._base.arrays import Array, sum_to_one
from aia._base.options import check_choice, chosen_subset
from aia.features.extractor import Extractor
from aia.images.picture import REGIONS, ROI_KINDS, Picture


class RegionExtractor(Extractor):
    """Pools responses that were computed once, on the whole picture."""

    saved = {"regions": "regions", "roi": "roi"}

    def __init__(self, regions: Sequence[str] = REGIONS, roi: str = "salient") -> None:
        check_choice("roi", roi, ROI_KINDS)
        self.regions, self.roi = chosen_subset("regions", regions, REGIONS), roi

    def mask(self, picture: Picture) -> Array:
        return np.zeros(picture.shape, bool) if self.regions == ["whole"] else picture.roi(self.roi)

    def by_region(self, sums: Array) -> Array:
        """From sums over (bg, roi) to sums over `regions`."""
        every = sums.take([0, 1, 0], 0)
        every[0] += sums[1]
        return every if len(self.regions) == 3 else every[[REGIONS.index(region) for region in self.regions]]


def at_points(mask: Array, points: Array) -> Array:
    """A descriptor belongs where its centre lies."""
    centres = points.astype(np.intp)
    return mask[centres[:, 0], centres[:, 1]]


def as_histograms(sums: Array) -> Array:
    """Each region's sums flattened and scaled to sum 1; an empty region stays zero."""
    return sum_to_one(sums.reshape(len(sums), -1).astype(np.float32), least_sum=1e-3)

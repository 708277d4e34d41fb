"""Sums over the background and the region of interest become one vector per wanted region."""

from collections.abc import Sequence

import numpy as np

from aia._base.arrays import Array, sum_to_one
from aia._base.options import check_choice, chosen_subset
from aia.features.extractor import ClassicExtractor
from aia.images.picture import REGIONS, ROI_KINDS, Picture


class RegionExtractor(ClassicExtractor):
    """Pools responses that were computed once, on the whole picture."""

    saved = {"regions": "regions", "roi": "roi"}

    def __init__(self, regions: Sequence[str] = REGIONS, roi: str = "salient") -> None:
        check_choice("roi", roi, ROI_KINDS)
        self.regions = chosen_subset("regions", regions, REGIONS)
        self.roi = roi

    def mask(self, picture: Picture) -> Array:
        if self.regions == ["whole"]:
            return np.zeros(picture.shape, bool)
        return picture.roi(self.roi)

    def by_region(self, sums: Array) -> Array:
        """Turn sums over (bg, roi) into sums over `regions`."""
        every = sums.take([0, 1, 0], axis=0)  # in the order of REGIONS
        every[0] += sums[1]
        if len(self.regions) == len(REGIONS):
            return every
        return every[[REGIONS.index(region) for region in self.regions]]


def at_points(mask: Array, points: Array) -> Array:
    """Return the mask's value at each point. A descriptor belongs where its centre lies."""
    centres = points.astype(np.intp)
    return mask[centres[:, 0], centres[:, 1]]


def as_histograms(sums: Array) -> Array:
    """Flatten each region's sums, and scale them to sum 1. An empty region stays zero."""
    return sum_to_one(sums.reshape(len(sums), -1).astype(np.float32), least_sum=1e-3)

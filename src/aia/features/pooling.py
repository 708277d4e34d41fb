"""Sums over the background and the region of interest become one vector per wanted region."""

from collections.abc import Sequence

import numpy as np

from aia.errors import InputError
from aia.picture import REGIONS, ROI_KINDS, Picture
from aia.stages import Array, Extractor


class RegionExtractor(Extractor):
    """Pools responses that were computed once, on the whole picture."""

    def __init__(self, regions: Sequence[str] = REGIONS, roi: str = "salient") -> None:
        if not regions or not set(regions) <= set(REGIONS):
            raise InputError(f"regions must be some of {', '.join(REGIONS)}; got {regions!r}")
        if roi not in ROI_KINDS:
            raise InputError(f"roi must be one of {', '.join(ROI_KINDS)}; got {roi!r}")
        self.regions, self.roi = [region for region in REGIONS if region in regions], roi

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


def sum_to_one(sums: Array) -> Array:
    """Each row flattened and scaled to sum 1; an empty region stays zero."""
    rows = sums.reshape(len(sums), -1).astype(np.float32)
    return rows / np.maximum(rows.sum(1, keepdims=True), 1e-3)

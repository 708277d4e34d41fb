"""One image at the working size, with whatever several features share computed once."""

import numpy as np

import aia_core
from aia._base.arrays import Array
from aia.images import saliency_maps
from aia.images.finishing import resized
from aia.images.formats import MAX_PIXELS
from aia.images.reading import ImageSource, read_image
from aia_core._pipeline import describing

LONG_SIDE = 192
LEAST_SIDE = 32  # thinner images are stretched, so that descriptors fit
REGIONS = describing.REGION_NAMES
ROI_KINDS = ("salient", "grid")
LEAST_SPREAD = 0.05  # of a trait over a collection, so that on a uniform one a trifle does not count
BLANK_RANGE = 3 / 20  # between the darkest and the lightest cell: 3 of L*
_DARKEST = describing.TRAIT_NAMES.index("darkest")
_LIGHTEST = describing.TRAIT_NAMES.index("lightest")


class Picture:
    def __init__(self, source: Array) -> None:
        """`source` is upright (height, width, 3) uint8 sRGB."""
        height, width = source.shape[:2]
        longest = max(height, width)
        rows = max(round(height * LONG_SIDE / longest), LEAST_SIDE)
        columns = max(round(width * LONG_SIDE / longest), LEAST_SIDE)
        self.source = source
        self.shape = rows, columns
        self.rgb = resized(source, rows, columns)
        self._planes: dict[str, Array] = {}

    def planes(self, space: str) -> Array:
        """Return `aia_core.color_planes` of the picture, as float32."""
        if space not in self._planes:
            self._planes[space] = aia_core.color_planes(self.rgb, space)
        return self._planes[space]

    @property
    def traits(self) -> Array:
        """Its overall light, contrast and colour."""
        return describing.traits(aia_core.cell_moments(self.planes("lab"), 4))

    def levels(self, space: str) -> Array:
        """Return (height, width, 3) uint8 in a colour space, for histograms."""
        return aia_core.color_planes(self.rgb, space, dtype=np.uint8).transpose(1, 2, 0)

    def roi(self, kind: str = "salient") -> Array:
        """Return the region of interest: the salient pixels, or for "grid" the largest centred square."""
        if kind == "salient":
            return saliency_maps.union(self.planes("grey")[0], self.planes("lab"))
        height, width = self.shape
        side = min(height, width)
        top = (height - side) // 2
        left = (width - side) // 2
        mask = np.zeros(self.shape, bool)
        mask[top : top + side, left : left + side] = True
        return mask

    def fresh(self) -> Picture:
        """Return a copy whose cached planes go when it goes, for use while many pictures are held."""
        return Picture(self.rgb)


def is_blank(traits: Array) -> Array:
    """Say for each row whether its picture is of one even lightness."""
    return traits[:, _LIGHTEST] - traits[:, _DARKEST] < BLANK_RANGE


def read_picture(image: ImageSource, side: int = LONG_SIDE, max_pixels: int = MAX_PIXELS) -> Picture:
    """`side` limits the picture's `source`."""
    return Picture(read_image(image, side, max_pixels=max_pixels))

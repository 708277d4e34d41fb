"""One image at the working size, with whatever several features share computed once."""

from functools import cached_property

import numpy as np
from PIL import Image

import aia_core
from aia._base.arrays import Array
from aia.images import saliency_maps
from aia.images.formats import MAX_PIXELS
from aia.images.reading import ImageSource, read_image
from aia.images.traits import traits_of

LONG_SIDE = 192
LEAST_SIDE = 32  # thinner images are stretched, so that descriptors fit
REGIONS = ("whole", "roi", "bg")
ROI_KINDS = ("salient", "grid")

# glibc keeps freed memory up to twice the largest block that it has seen freed. Without this one, it would
# return each picture's arrays to the system, and page faults would take a quarter of the time.
np.empty(24 << 20, np.uint8)


def resized(image: Array, height: int, width: int) -> Array:
    if image.shape[:2] == (height, width):
        return image
    return np.asarray(Image.fromarray(image).resize((width, height), Image.Resampling.BICUBIC))


class Picture:
    def __init__(self, source: Array) -> None:
        """`source` is upright (height, width, 3) uint8 sRGB."""
        height, width = (
            max(round(side * LONG_SIDE / max(source.shape[:2])), LEAST_SIDE) for side in source.shape[:2]
        )
        self.source, self.rgb, self.shape = source, resized(source, height, width), (height, width)
        self._planes: dict[str, Array] = {}

    def planes(self, space: str) -> Array:
        """`aia_core.color_planes` of the picture, as float32."""
        if space not in self._planes:
            self._planes[space] = aia_core.color_planes(self.rgb, space)
        return self._planes[space]

    @cached_property
    def cells(self) -> Array:
        """The mean and deviation of L*a*b* in cells of 4 × 4 pixels."""
        return aia_core.cell_moments(self.planes("lab"), 4)

    @cached_property
    def traits(self) -> Array:
        return traits_of(self.cells)

    def levels(self, space: str) -> Array:
        """(height, width, 3) uint8 in a colour space, for histograms."""
        return aia_core.color_planes(self.rgb, space, dtype=np.uint8).transpose(1, 2, 0)

    def roi(self, kind: str = "salient") -> Array:
        """The region of interest: the salient pixels, or for "grid" the largest centred square."""
        if kind == "salient":
            return saliency_maps.union(self.planes("grey")[0], self.planes("lab"))
        mask, side = np.zeros(self.shape, bool), min(self.shape)
        top, left = (self.shape[0] - side) // 2, (self.shape[1] - side) // 2
        mask[top : top + side, left : left + side] = True
        return mask

    def fresh(self) -> "Picture":
        """A copy whose cached planes go when it goes, for use while many pictures are held."""
        return Picture(self.rgb)


def read_picture(image: ImageSource, side: int = LONG_SIDE, max_pixels: int = MAX_PIXELS) -> Picture:
    """`side` limits the picture's `source`."""
    return Picture(read_image(image, side, max_pixels=max_pixels))

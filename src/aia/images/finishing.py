"""From a decoded image to upright 8-bit sRGB of the wanted size."""

from typing import NamedTuple

import numpy as np
from PIL import Image

import aia_core
from aia._base.arrays import Array
from aia.images.colours import CODE_POINTS, CodePoints, to_srgb
from aia.images.levels import eight_bits

ORIENTATION = 0x112  # the number of the tag, in EXIF and TIFF
_BITS_PER_SAMPLE = 258
_WORTH_COPYING = 1_000_000  # Pillow shrinks more pixels than these sooner than it hands them over.
# For each of EXIF's orientations but 1, this is what turns the image upright.
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_ON_ITS_SIDE = 5, 6, 7, 8
_MAY_HOLD_ORIENTATION = frozenset({"exif", "xmp", "Raw profile type exif"})


class Size(NamedTuple):
    """A size in Pillow's order."""

    width: int
    height: int


class Appearance(NamedTuple):
    """What an image's metadata says about how its pixels are shown."""

    orientation: int = 1
    profile: object = None
    code_points: CodePoints | None = None

    @staticmethod
    def of(image: Image.Image) -> Appearance:
        return Appearance(_orientation(image), image.info.get("icc_profile"), image.info.get(CODE_POINTS))


def shrunk(size: tuple[int, int], side: int | None) -> Size:
    """Return a (width, height) whose long side is at most `side`."""
    width, height = size
    long_side = max(width, height)
    if not side or long_side <= side:
        return Size(width, height)
    return Size(max(round(width * side / long_side), 1), max(round(height * side / long_side), 1))


def resized(image: Array, height: int, width: int) -> Array:
    if image.shape[:2] == (height, width):
        return image
    return aia_core.resize(image, height, width)


def upright_size(image: Image.Image) -> Size:
    if _orientation(image) in _ON_ITS_SIDE:
        return Size(width=image.height, height=image.width)
    return Size(image.width, image.height)


def to_rgb(image: Image.Image, size: Size) -> Array:
    """Decode an image, and finish it as its own metadata says."""
    # Loading turns a TIFF upright, and finds the metadata that a PNG keeps after its pixels.
    image.load()
    return finished(image, size, Appearance.of(image))


def finished(image: Image.Image, size: Size, appearance: Appearance) -> Array:
    """Shrink an image to `size`, convert it to sRGB, lay it on white and turn it upright.

    Shrinking comes first, so that the other steps meet few pixels.
    """
    if image.mode not in ("RGB", "L", "CMYK") or "transparency" in image.info:
        image = _in_plain_mode(image)
    image = _at_size(image, size)
    if image.mode in ("RGBA", "LA"):
        opaque = image.convert(image.mode.removesuffix("A"))
        colours = to_srgb(opaque, appearance.profile, appearance.code_points)
        image = Image.composite(colours, Image.new("RGB", size, "white"), image.getchannel("A"))
    else:
        image = to_srgb(image, appearance.profile, appearance.code_points)
    if appearance.orientation in _UPRIGHT:
        image = image.transpose(_UPRIGHT[appearance.orientation])
    return np.asarray(image)


def _orientation(image: Image.Image) -> int:
    if _MAY_HOLD_ORIENTATION.isdisjoint(image.info):
        return 1
    try:
        return int(image.getexif().get(ORIENTATION, 1))
    # Damaged EXIF raises errors of many kinds, and does not spoil the pixels.
    except Exception:
        return 1


def _at_size(image: Image.Image, size: Size) -> Image.Image:
    if image.size == size:
        return image
    if image.mode in ("RGB", "L") and image.width * image.height <= _WORTH_COPYING:
        return Image.fromarray(aia_core.resize(np.asarray(image), size.height, size.width))
    return image.resize(size, Image.Resampling.BICUBIC, reducing_gap=3)


def _in_plain_mode(image: Image.Image) -> Image.Image:
    """Return the image in 8-bit grey or RGB, with alpha if it has any transparency."""
    if image.mode.startswith(("I", "F")):
        return _from_deep_grey(image)
    if image.mode == "La":
        return image.convert("LA")
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    if image.has_transparency_data:
        mode += "A"
    return image if image.mode == mode else image.convert(mode)


def _from_deep_grey(image: Image.Image) -> Image.Image:
    """Scale grey of more than 8 bits, which Pillow's `convert` would clip."""
    tiff_tags = getattr(image, "tag_v2", {})
    white = 4095 if tiff_tags.get(_BITS_PER_SAMPLE) == (12,) else None
    values = np.asarray(image)
    levels = eight_bits(values, white)
    if "transparency" in image.info:
        levels[values == image.info["transparency"]] = 255
    return Image.fromarray(levels)

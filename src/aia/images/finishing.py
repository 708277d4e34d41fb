"""From a decoded image to upright 8-bit sRGB of the wanted size."""

import numpy as np
from PIL import Image

import aia_core
from aia._base.arrays import Array
from aia.images.colours import to_srgb
from aia.images.formats import CODE_POINTS
from aia.images.levels import eight_bits
from aia.images.tiff import ORIENTATION

_WORTH_COPYING = 1_000_000  # pixels; Pillow shrinks more than that sooner than it hands them over
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_MAY_HOLD_ORIENTATION = frozenset({"exif", "xmp", "Raw profile type exif"})


def shrunk(size: tuple[int, int], side: int | None) -> tuple[int, int]:
    if not side or max(size) <= side:
        return size
    return max(round(size[0] * side / max(size)), 1), max(round(size[1] * side / max(size)), 1)


def resized(image: Array, height: int, width: int) -> Array:
    return image if image.shape[:2] == (height, width) else aia_core.resize(image, height, width)


def to_rgb(image: Image.Image, size: tuple[int, int], original: Image.Image | None = None) -> Array:
    """Shrinks first, so that the other steps meet few pixels. `original` has the metadata."""
    image.load()  # turns a TIFF upright, and finds what a PNG keeps after its pixels
    original = original or image
    turn, profile, code_points = (
        _turn(original),
        original.info.get("icc_profile"),
        original.info.get(CODE_POINTS),
    )
    if image.mode not in ("RGB", "L", "CMYK") or "transparency" in image.info:
        image = _plain(image)
    if size != image.size and image.mode in ("RGB", "L") and image.width * image.height <= _WORTH_COPYING:
        image = Image.fromarray(aia_core.resize(np.asarray(image), size[1], size[0]))
    elif size != image.size:
        image = image.resize(size, Image.Resampling.BICUBIC, reducing_gap=3)
    alpha = None
    if image.mode in ("RGBA", "LA"):
        alpha, image = image.getchannel("A"), image.convert(image.mode[:-1])
    image = to_srgb(image, profile, code_points)
    if alpha:
        image = Image.composite(image, Image.new("RGB", size, "white"), alpha)
    return np.asarray(image if turn is None else image.transpose(turn))


def upright_shape(image: Image.Image) -> tuple[int, int]:
    """(height, width)."""
    on_its_side = _turn(image) in [_UPRIGHT[orientation] for orientation in (5, 6, 7, 8)]
    return image.size if on_its_side else image.size[::-1]


def _turn(image: Image.Image) -> Image.Transpose | None:
    if _MAY_HOLD_ORIENTATION.isdisjoint(image.info):
        return None
    try:
        return _UPRIGHT.get(image.getexif().get(ORIENTATION, 1))
    except Exception:  # damaged EXIF does not spoil the pixels
        return None


def _plain(image: Image.Image) -> Image.Image:
    """The image in 8-bit grey or RGB, with or without alpha."""
    if image.mode.startswith(("I", "F")):  # Pillow's `convert` would clip these
        bits_per_sample = getattr(image, "tag_v2", {}).get(258)
        values = np.asarray(image)
        levels = eight_bits(values, 4095 if bits_per_sample == (12,) else None)
        if "transparency" in image.info:
            levels[values == image.info["transparency"]] = 255
        return Image.fromarray(levels)
    if image.mode == "La":
        return image.convert("LA")
    grey = image.mode in ("1", "L", "LA")
    mode = ("L" if grey else "RGB") + ("A" if image.has_transparency_data else "")
    return image if image.mode == mode else image.convert(mode)

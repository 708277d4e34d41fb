"""Decodes images into upright 8-bit sRGB."""

import io
import os
import threading
from collections.abc import Callable
from contextlib import nullcontext
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
from PIL import Image

from aia._base.arrays import Array
from aia.errors import ImageError, InputError
from aia.images.formats import MAX_PIXELS, ORIENTATION, check_size, open_image

ImageSource: TypeAlias = str | os.PathLike[str] | bytes | Image.Image | Array

_LARGE = (
    50_000_000  # pixels; such images are decoded one at a time, so that threads do not multiply their memory
)
large_image_lock = threading.Lock()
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


class ImageTooLarge(ImageError):
    """An image has more pixels than the limit, and was not decoded."""


def is_one_image(value: Any) -> bool:
    """Whether `value` was passed where a list of images belongs."""
    if isinstance(value, np.ndarray):
        return value.ndim == 3 and value.shape[2] <= 4
    return isinstance(value, str | os.PathLike | bytes | Image.Image)


def read_image(source: ImageSource, side: int | None = None, *, max_pixels: int = MAX_PIXELS) -> Array:
    """Decode an image as a viewer would show it on white.

    Parameters
    ----------
    source : path, bytes, PIL image or array
        Arrays are (height, width) or (height, width, 1 to 4): grey or RGB, then alpha.
    side : int, optional
        Shrink the image if its long side is above this.
    max_pixels : int
        A larger image raises `ImageTooLarge` before it is decoded.

    Returns
    -------
    (height, width, 3) uint8, upright, in sRGB. Whatever goes wrong raises `ImageError`.
    """
    try:
        if isinstance(source, np.ndarray):
            return _read_array(source, side, max_pixels)
        if isinstance(source, Image.Image):
            check_size(*source.size, max_pixels)
            return _to_rgb(source, _shrunk(source.size, side))
        if not isinstance(source, str | os.PathLike | bytes | bytearray | memoryview):
            raise InputError("an image must be a path, bytes, a PIL image or an array")
        with open(source, "rb") if isinstance(source, str | os.PathLike) else io.BytesIO(source) as file:  # noqa: PTH123
            image = open_image(file, max_pixels)
            size, large = _shrunk(image.size, side), image.width * image.height > _LARGE
            drafted = image.draft(None, size) if size != image.size else None
            with large_image_lock if large else nullcontext():
                return _to_rgb(image, size, drafted[1] if drafted else None)
    except Exception as error:  # decoders raise many kinds, and none may end a batch
        name = os.fspath(source) if isinstance(source, str | os.PathLike) else f"<{type(source).__name__}>"
        kind = ImageTooLarge if isinstance(error, Image.DecompressionBombError) else ImageError
        raise kind(name, getattr(error, "strerror", None) or str(error) or type(error).__name__) from None


def _shrunk(size: tuple[int, int], side: int | None) -> tuple[int, int]:
    if not side or max(size) <= side:
        return size
    return max(round(size[0] * side / max(size)), 1), max(round(size[1] * side / max(size)), 1)


def _read_array(array: Array, side: int | None, max_pixels: int) -> Array:
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if array.dtype.kind not in "buif" or not (
        array.ndim == 2 or (array.ndim == 3 and 2 <= array.shape[2] <= 4)
    ):
        raise InputError(
            f"an image array must be numbers of shape (height, width) or (height, width, 1 to 4), "
            f"got {array.dtype} {array.shape}"
        )
    height, width = array.shape[:2]
    check_size(width, height, max_pixels)
    array, size = _eight_bits(array), _shrunk((width, height), side)
    if array.shape == (size[1], size[0], 3):
        return np.ascontiguousarray(array)
    return _to_rgb(Image.fromarray(array), size)


def _eight_bits(array: Array, white: float | None = None) -> Array:
    """uint8 and uint16 span their types. Other types have no customary white, so the values tell it."""
    if array.dtype == np.uint8:
        return array
    if white is None and array.dtype.kind == "u" and array.itemsize == 2:
        white = 65535
    if white is None:
        low, high = float(array.min()), float(array.max())
        if not np.isfinite(high - low):
            raise InputError("the image holds NaN or infinite values")
        whites = (255, 65535, 2**31 - 1) if array.dtype.kind in "ui" else (1, 255, 65535)
        # Filters and HDR overshoot a little.
        white = next((value for value in whites if high <= 1.5 * value), high)
        if low < -0.25 * white:
            raise InputError(f"pixel values must start at 0 for black, got {low:g} to {high:g}")
    levels = np.empty(array.shape, np.uint8)
    for row in range(0, len(array), 256):  # a float copy of a whole scan would be large
        levels[row : row + 256] = np.clip(array[row : row + 256] * np.float32(255 / white) + 0.5, 0, 255)
    return levels


def _to_rgb(
    image: Image.Image, size: tuple[int, int], box: tuple[float, float, float, float] | None = None
) -> Array:
    """Shrinks first, so that the other steps meet few pixels."""
    image.load()  # turns a TIFF upright, and finds what a PNG keeps after its pixels
    turn, profile = _turn(image), image.info.get("icc_profile")
    if image.mode not in ("RGB", "L", "CMYK") or "transparency" in image.info:
        image = _plain(image)
    if size != image.size:
        image = image.resize(size, Image.Resampling.BICUBIC, box, reducing_gap=3)
    alpha = None
    if image.mode in ("RGBA", "LA"):
        alpha, image = image.getchannel("A"), image.convert(image.mode[:-1])
    if isinstance(profile, bytes) and (to_srgb := _profile_transform(profile, image.mode)):
        image = to_srgb(image)
    if image.mode != "RGB":
        image = image.convert("RGB")
    if alpha:
        image = Image.composite(image, Image.new("RGB", size, "white"), alpha)
    return np.asarray(image if turn is None else image.transpose(turn))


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
        levels = _eight_bits(values, 4095 if bits_per_sample == (12,) else None)
        if "transparency" in image.info:
            levels[values == image.info["transparency"]] = 255
        return Image.fromarray(levels)
    grey = image.mode in ("1", "L", "LA", "La")
    mode = ("L" if grey else "RGB") + ("A" if image.has_transparency_data else "")
    return image if image.mode == mode else image.convert(mode)


@lru_cache(16)
def _profile_transform(profile: bytes, mode: str) -> Callable[[Image.Image], Image.Image] | None:
    """From an embedded profile to sRGB; None if that changes nothing, or the profile is unusable."""
    from PIL import ImageCms

    try:
        transform = ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:
        return None
    probe = Image.frombytes(mode, (64, 1), bytes(step * 89 % 256 for step in range(64 * len(mode))))
    change = np.asarray(transform.apply(probe), int) - np.asarray(probe.convert("RGB"))
    return transform.apply if abs(change).max() > 1 else None

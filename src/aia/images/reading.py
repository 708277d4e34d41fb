"""Decodes images into upright 8-bit sRGB."""

import io
import os
import threading
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeAlias

import numpy as np
from PIL import Image, ImageFile

from aia._base.arrays import Array
from aia._base.memory import give_back_memory
from aia.errors import ImageError, InputError
from aia.images.finishing import resized, shrunk, to_rgb, upright_shape
from aia.images.formats import MAX_PIXELS, check_size, format_of, open_image
from aia.images.jpeg import quick_jpeg
from aia.images.levels import eight_bits

ImageSource: TypeAlias = str | os.PathLike[str] | bytes | Image.Image | Array

_LARGE = 50_000_000  # pixels; such images are decoded one at a time, or threads would multiply their memory
_MOST_PIPED = 1 << 30  # bytes
_LAST_BLOCK = 18  # pixels of a JPEG: 16, and what smoothing its colours reaches
_END_OF_JPEG = b"\xff\xd9"
large_image_lock = threading.Lock()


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
        if isinstance(source, bytes | bytearray | memoryview):
            return _read_file(io.BytesIO(source), side, max_pixels)
        if isinstance(source, np.ndarray):
            return _read_array(source, side, max_pixels)
        if isinstance(source, Image.Image):
            check_size(*source.size, max_pixels)
            return to_rgb(source, shrunk(source.size, side))
        if not isinstance(source, str | os.PathLike):
            raise InputError("an image must be a path, bytes, a PIL image or an array")
        with open(source, "rb") as file:  # noqa: PTH123
            return _read_file(file if file.seekable() else _drained(file), side, max_pixels)
    except Exception as error:  # decoders raise many kinds, and none may end a batch
        name = os.fspath(source) if isinstance(source, str | os.PathLike) else f"<{type(source).__name__}>"
        kind = ImageTooLarge if isinstance(error, Image.DecompressionBombError) else ImageError
        raise kind(name, getattr(error, "strerror", None) or str(error) or type(error).__name__) from None


class Reduced(NamedTuple):
    rgb: Array
    full_height: int
    full_width: int


def read_reduced(source: ImageSource, side: int) -> Reduced:
    """The image at no less than `side`, and its full height and width. Only a JPEG is worth reducing."""
    shape = None
    with suppress(Exception), ExitStack() as stack:  # `read_image` names the cause
        file: IO[bytes] = io.BytesIO(source if isinstance(source, bytes) else b"")
        if isinstance(source, str | os.PathLike) and Path(source).is_file():
            file = stack.enter_context(Path(source).open("rb"))
        if format_of(file) == "JPEG":
            shape = upright_shape(open_image(file, MAX_PIXELS))
    rgb = read_image(source, side if shape else None)
    return Reduced(rgb, *(shape or rgb.shape[:2]))


def _drained(pipe: IO[bytes]) -> IO[bytes]:
    content = pipe.read(_MOST_PIPED + 1)
    if len(content) > _MOST_PIPED:
        raise InputError(f"above the limit of {_MOST_PIPED >> 30} GB for a pipe")
    return io.BytesIO(content)


def _read_file(file: IO[bytes], side: int | None, max_pixels: int) -> Array:
    try:
        # Some formats are decoded as they are opened, so a large one must be refused before that.
        return _decode(file, side, min(max_pixels, _LARGE))
    except Image.DecompressionBombError:
        with large_image_lock:
            try:
                return _decode(file, side, max_pixels)
            finally:
                give_back_memory()


def _decode(file: IO[bytes], side: int | None, max_pixels: int) -> Array:
    if (pixels := quick_jpeg(file, side, max_pixels)) is not None:
        return pixels
    file.seek(0)
    image = open_image(file, max_pixels)
    preview = image.fp if isinstance(image, ImageFile.ImageFile) and image.format == "JPEG" else None
    if (
        preview
        and preview is not file
        and (pixels := quick_jpeg(preview, side, max_pixels, image)) is not None
    ):
        return pixels  # of a RAW file
    size = shrunk(image.size, side)
    if size != image.size:
        image.draft(None, size)
    try:
        return to_rgb(image, size)
    except OSError:
        file.seek(0)
        if image.format != "JPEG" or (whole := _with_end_marker(file.read())) is None:
            raise
    return _decode(io.BytesIO(whole), side, max_pixels)


def _with_end_marker(jpeg: bytes) -> bytes | None:
    """The file, completed, if it lacks nothing else: then no bytes before the marker change a pixel.

    The very last block may differ, since a writer that forgets the marker also keeps its last few bits back.
    """
    noise = bytes(range(1, 255)) * 4
    padding = noise + b"".join(bytes([0xFF, restart]) + noise for restart in range(0xD0, 0xD8))
    if jpeg.endswith(_END_OF_JPEG):
        return None
    try:
        plain, padded = (
            np.array(open_image(io.BytesIO(jpeg + more + _END_OF_JPEG), MAX_PIXELS))
            for more in (b"", padding)
        )
    except (OSError, InputError):
        return None
    last = slice(-_LAST_BLOCK, None)
    padded[last, last] = plain[last, last]
    return (
        jpeg + _END_OF_JPEG if max(plain.shape) > 4 * _LAST_BLOCK and np.array_equal(plain, padded) else None
    )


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
    array, size = eight_bits(array), shrunk((width, height), side)
    if array.shape[2:] == (3,):
        return np.ascontiguousarray(resized(array, size[1], size[0]))
    return to_rgb(Image.fromarray(array), size)

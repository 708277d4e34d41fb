"""Decodes images into upright 8-bit sRGB."""

import io
import os
import threading
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from PIL import Image

from aia._base.arrays import Array
from aia._base.memory import give_back_memory
from aia.errors import ImageError, InputError
from aia.images.finishing import Size, resized, shrunk, to_rgb, upright_size
from aia.images.formats import format_of, open_image
from aia.images.heif import check_pillows_avif_limit
from aia.images.jpeg import read_jpeg
from aia.images.jpeg_markers import LARGEST_IN_MEMORY
from aia.images.jxl_decoding import read_jxl
from aia.images.levels import eight_bits
from aia.images.raw import read_raw
from aia.images.refusals import MAX_PIXELS, check_size, refusal
from aia.images.request import Request
from aia.images.tiff_decoding import read_tiff

type ImageSource = str | os.PathLike[str] | bytes | Image.Image | Array

# Images with more pixels than this are decoded one at a time, or threads would multiply their memory.
_LARGE = 50_000_000
_MOST_PIPED = 1 << 30  # bytes
large_image_lock = threading.Lock()


class ImageTooLarge(ImageError):
    """An image has more pixels than the limit, and was not decoded."""


class Reduced(NamedTuple):
    """An image that may have been read at less than its full size."""

    rgb: Array
    full_size: Size  # upright


def is_one_image(value: Any) -> bool:
    """Tell whether `value` was passed where a list of images belongs."""
    if isinstance(value, np.ndarray):
        return value.ndim == 3 and value.shape[2] <= 4
    return isinstance(value, str | os.PathLike | bytes | Image.Image)


def read_image(
    source: ImageSource,
    side: int | None = None,
    *,
    least_side: int | None = None,
    max_pixels: int = MAX_PIXELS,
) -> Array:
    """Decode an image as a viewer would show it on white.

    Parameters
    ----------
    source : path, bytes, PIL image or array
        Arrays are (height, width) or (height, width, 1 to 4): grey or RGB, then alpha.
    side : int, optional
        Shrink the image if its long side is above this.
    least_side : int, optional
        Shrink it as far as this, where that is much quicker.
    max_pixels : int
        A larger image raises `ImageTooLarge` before it is decoded.

    Returns
    -------
    ndarray of uint8, shape (height, width, 3)
        It is upright, and in sRGB. Whatever goes wrong raises `ImageError`.
    """
    try:
        return _read_source(source, Request(side, least_side, max_pixels))
    except Image.DecompressionBombError as error:
        raise ImageTooLarge(_name_of(source), str(error)) from None
    # Decoders raise errors of many kinds, and none may end a batch.
    except Exception as error:
        cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
        raise ImageError(_name_of(source), cause) from None


def read_reduced(source: ImageSource, side: int) -> Reduced:
    """Read an image with a long side of at least `side`. Only a JPEG is quicker to read reduced."""
    jpeg_size = _jpeg_size(source)
    if jpeg_size:
        return Reduced(read_image(source, side), jpeg_size)
    rgb = read_image(source)
    height, width, _ = rgb.shape
    return Reduced(rgb, Size(width, height))


def _jpeg_size(source: ImageSource) -> Size | None:
    """Return the upright size of a JPEG in bytes or in a regular file, and None for anything else."""
    # If this fails, so will `read_image`, which names the cause.
    with suppress(Exception):
        file: IO[bytes]
        if isinstance(source, bytes):
            file = io.BytesIO(source)
        elif isinstance(source, str | os.PathLike) and Path(source).is_file():
            file = Path(source).open("rb")  # noqa: SIM115
        else:
            return None
        with file:
            if format_of(file) == "JPEG":
                return upright_size(open_image(file, MAX_PIXELS))
    return None


def _name_of(source: ImageSource) -> str:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else f"<{type(source).__name__}>"


def _read_source(source: ImageSource, request: Request) -> Array:
    if isinstance(source, bytes | bytearray | memoryview):
        return _read_file(io.BytesIO(source), request)
    if isinstance(source, np.ndarray):
        return _read_array(source, request)
    if isinstance(source, Image.Image):
        check_size(source.width, source.height, request.max_pixels)
        return to_rgb(source, request.size_for(source.size))
    if not isinstance(source, str | os.PathLike):
        raise InputError("an image must be a path, bytes, a PIL image or an array")
    with open(source, "rb") as file:  # noqa: PTH123
        return _read_file(file if file.seekable() else _drained(file), request)


def _drained(pipe: IO[bytes]) -> IO[bytes]:
    content = pipe.read(_MOST_PIPED + 1)
    if len(content) > _MOST_PIPED:
        raise InputError(f"above the limit of {_MOST_PIPED >> 30} GB for a pipe")
    return io.BytesIO(content)


def _read_file(file: IO[bytes], request: Request) -> Array:
    # Each reader checks the size before it decodes. So a lower limit is the way to learn that it is large.
    with suppress(Image.DecompressionBombError):
        return _decode(file, request._replace(max_pixels=min(request.max_pixels, _LARGE)))
    file.seek(0)
    with large_image_lock:
        try:
            return _decode(file, request)
        finally:
            give_back_memory()


def _decode(file: IO[bytes], request: Request) -> Array:
    kind = format_of(file)
    try:
        return _READERS.get(kind, _read_with_pillow)(file, request)
    except Exception as error:
        raise refusal(kind, error) from None


def _read_with_pillow(file: IO[bytes], request: Request) -> Array:
    image = open_image(file, request.max_pixels)
    size = _drafted(image, request)
    try:
        return to_rgb(image, size)
    except RuntimeError:
        if image.format == "AVIF":
            check_pillows_avif_limit(image)
        raise


def _drafted(image: Image.Image, request: Request) -> Size:
    """Let the decoder reduce the image, or take its thumbnail. Return the size to finish at."""
    size = request.size_for(image.size)
    if size == image.size or image.draft(None, size):
        return size
    if request.least_side:
        image.draft(None, shrunk(image.size, request.least_side))
    return request.size_for(image.size)


def _read_jpeg_file(file: IO[bytes], request: Request) -> Array:
    file_size = file.seek(0, io.SEEK_END)
    file.seek(0)
    if file_size > LARGEST_IN_MEMORY:
        return _read_with_pillow(file, request)
    return read_jpeg(file.read(file_size), request)


_READERS = {"JPEG": _read_jpeg_file, "JXL": read_jxl, "RAW": read_raw, "TIFF": read_tiff}


def _read_array(array: Array, request: Request) -> Array:
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    has_image_shape = array.ndim == 2 or (array.ndim == 3 and 2 <= array.shape[2] <= 4)
    if array.dtype.kind not in "buif" or not has_image_shape:
        raise InputError(
            f"an image array must be numbers of shape (height, width) or (height, width, 1 to 4), "
            f"got {array.dtype} {array.shape}"
        )
    height, width = array.shape[:2]
    check_size(width, height, request.max_pixels)
    levels = eight_bits(array)
    size = request.size_for((width, height))
    if levels.shape[2:] == (3,):
        return np.ascontiguousarray(resized(levels, size.height, size.width))
    return to_rgb(Image.fromarray(levels), size)

"""Tells an image's format by its content, and opens it with Pillow without decoding it.

Each format's reader is called directly. `Image.open` would import readers that are not wanted, and refuse a
200 MP photo unless a global limit were raised.
"""

import io
import re
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import IO

from PIL import Image

from aia.errors import InputError
from aia.images import heif, jpeg_markers, png, tiff
from aia.images.refusals import MAX_PIXELS, check_size, refusal

__all__ = ["MAX_PIXELS", "format_of", "open_image"]

# Where several fit, the first counts.
_SIGNATURES = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG",
    "WEBP": rb"RIFF....WEBP",
    "GIF": rb"GIF8[79]a",
    "BMP": rb"BM",
    "RAW": rb"II\*\0....CR|IIR[OS]|MMOR|IIU\0|II\x1a\0|FUJIFILM|FOVb|\0MRM|....ftypcrx ",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "AVIF": rb"....ftyp(?:....)*?avi[fs]",
    "JXL": rb"\xff\x0a|\0\0\0\x0cJXL ",
    "HEIF": rb"....ftyp(?:....)*?(?:he[iv][cxms]|m[is]f[123])",
}
_NAMED_SIGNATURES = [b"(?P<%b>%b)" % (kind.encode(), pattern) for kind, pattern in _SIGNATURES.items()]
_ANY_SIGNATURE = re.compile(b"|".join(_NAMED_SIGNATURES), re.DOTALL)


def format_of(file: IO[bytes]) -> str:
    """Return the name of the format of a file that stands at its start. It is left there."""
    head = file.read(48)
    file.seek(0)
    if not head:
        raise InputError("the file is empty")
    match = _ANY_SIGNATURE.match(head)
    if not match:
        raise InputError("not an image in a known format")
    if match.lastgroup == "TIFF" and tiff.is_raw(file):
        return "RAW"
    return str(match.lastgroup)


def open_image(file: IO[bytes], max_pixels: int) -> Image.Image:
    """Open the first frame of any format but RAW, TIFF and JPEG XL, which have readers of their own.

    The caller keeps `file` open while it uses the image.
    """
    kind = format_of(file)
    try:
        image = _OPENERS[kind](file)
    except Exception as error:
        raise refusal(kind, error) from None
    check_size(image.width, image.height, max_pixels)
    return image


def _open_with(plugin: str, file: IO[bytes]) -> Image.Image:
    module = import_module(f"PIL.{plugin}ImagePlugin")
    reader = getattr(module, f"{plugin}ImageFile")
    return reader(file)


def _open_jpeg(file: IO[bytes]) -> Image.Image:
    from PIL.JpegImagePlugin import JpegImageFile

    try:
        return JpegImageFile(file)
    except SyntaxError:
        file.seek(0)
        repaired = jpeg_markers.with_height_in_front(file.read(jpeg_markers.LARGEST_IN_MEMORY))
        if repaired is None:
            raise
    return JpegImageFile(io.BytesIO(repaired))


_OPENERS: dict[str, Callable[[IO[bytes]], Image.Image]] = {
    "JPEG": _open_jpeg,
    "PNG": png.open_png,
    "WEBP": partial(_open_with, "WebP"),
    "GIF": partial(_open_with, "Gif"),
    "BMP": partial(_open_with, "Bmp"),
    "AVIF": heif.open_avif,
    "HEIF": heif.open_heif,
}

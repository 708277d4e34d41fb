"""HEIC and AVIF, which are both HEIF files: one holds H.265, and the other AV1."""

import io
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import IO

from PIL import Image

from aia._base.extras import require
from aia.errors import InputError
from aia.images.colours import CODE_POINTS, CodePoints
from aia.images.refusals import unsupported

_HEAD_BYTES = 1 << 16  # The boxes that describe the pictures lie within these.
_COLOUR_BOX = re.compile(rb"colr(?:nclx\0(?P<primaries>.)\0(?P<curve>.)|prof|rICC)", re.DOTALL)
# An item's entry has a version, flags, a number of two or four bytes, a protection index and a type.
_ITEM_TYPE = re.compile(rb"infe(?:\x02.{5}|\x03.{7}).{2}(.{4})", re.DOTALL)
_H265 = b"hvc1"
_OTHER_CODECS = {
    b"av01": "AV1",
    b"avc1": "H.264",
    b"evc1": "EVC",
    b"j2k1": "JPEG 2000",
    b"jpeg": "JPEG",
    b"lhv1": "layered H.265",
    b"unci": "uncompressed",
    b"vvc1": "H.266",
}
_settings_lock = threading.Lock()


def open_avif(file: IO[bytes]) -> Image.Image:
    from PIL import AvifImagePlugin

    content = file.read()
    with _setting(AvifImagePlugin, "DEFAULT_MAX_THREADS", 1):
        image = AvifImagePlugin.AvifImageFile(io.BytesIO(content))
    # Pillow does not pass the colour box on. The main picture's comes first.
    box = _COLOUR_BOX.search(content, endpos=_HEAD_BYTES)
    if box and box["primaries"]:
        image.info[CODE_POINTS] = CodePoints(ord(box["primaries"]), ord(box["curve"]))
    return image


def open_heif(file: IO[bytes]) -> Image.Image:
    pillow_heif = require("pillow_heif", "heic")
    content = file.read()
    try:
        # This counts the threads beside the caller's.
        with _setting(pillow_heif.options, "DECODE_THREADS", 0):
            image = pillow_heif.HeifImageFile(io.BytesIO(content))
    except SyntaxError:
        _check_codec(content)
        raise
    colours = image.info.get("nclx_profile")
    if colours:
        image.info[CODE_POINTS] = CodePoints(colours["color_primaries"], colours["transfer_characteristics"])
    return image


def check_pillows_avif_limit(image: Image.Image) -> None:
    """Name the cause where an AVIF did not decode because of its size. Pillow 13 does not."""
    if Image.MAX_IMAGE_PIXELS is None:
        return
    limit = Image.MAX_IMAGE_PIXELS // 2
    if image.width * image.height > limit:
        raise InputError(
            f"{image.width} x {image.height} pixels is above Pillow's limit of {limit:,} for AVIF, "
            "which is half of PIL.Image.MAX_IMAGE_PIXELS"
        )


def _check_codec(content: bytes) -> None:
    """Refuse a file without H.265 pictures as unsupported. The decoder would call it damaged."""
    item_types = _ITEM_TYPE.findall(content, endpos=_HEAD_BYTES)
    if _H265 in item_types:
        return
    for item_type in item_types:
        if item_type in _OTHER_CODECS:
            raise unsupported("HEIF", f"its pictures are {_OTHER_CODECS[item_type]}")
    if not item_types and b"moov" in content:
        raise unsupported("HEIF", "it is a sequence without a still picture")


@contextmanager
def _setting(module: ModuleType, name: str, value: int) -> Iterator[None]:
    """Change a decoder's global setting while a file is opened, which is when the decoder reads it.

    Both decoders take their number of threads in no other way. The program's own value is put back.
    """
    with _settings_lock:
        own_value = getattr(module, name)
        setattr(module, name, value)
        try:
            yield
        finally:
            setattr(module, name, own_value)

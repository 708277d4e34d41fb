"""Reads the XMP and IPTC keywords inside an image file, without decoding its pixels."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import IO

from PIL import IptcImagePlugin

from aia.errors import ImageError
from aia.images.formats import format_of, open_image, tiff_tags
from aia.xmp.document import Xmp, storable
from aia.xmp.tags import FLAT, Tags

_SCANNED = 1 << 18  # bytes at each end of a file
_XMP_TAG, _IPTC_KEYWORDS, _IPTC_LENGTH = 700, (2, 25), 64


def embedded_tags(photo: str) -> Tags:
    """The photo's XMP, with its IPTC keywords added to the flat list."""
    try:
        with Path(photo).open("rb") as file:
            packet, iptc = _metadata(file)
        xmp = Xmp(packet.strip(b"\0 \r\n"), salvage=True) if b"RDF" in packet else Xmp()
        flat = xmp.get(FLAT)
        # IPTC cuts long keywords short, and XMP then has them whole.
        words = [storable(_decoded(word)) for word in iptc if not (flat and len(word) >= _IPTC_LENGTH)]
        xmp.set(FLAT, flat + [word for word in words if word and word not in flat])
        return Tags(xmp)
    except Exception as error:  # readers raise many kinds, and none may end a batch
        raise ImageError(photo, getattr(error, "strerror", None) or str(error)) from None


def _metadata(file: IO[bytes]) -> tuple[bytes, list[bytes]]:
    kind, iptc = format_of(file), None
    if kind == "RAW":
        packet = tiff_tags(file).get(_XMP_TAG) or _scan(file)
    else:
        image = open_image(file, sys.maxsize)
        # Pillow does not look for XMP in a GIF, nor after a PNG's pixels.
        packet = image.info.get("xmp") or (_scan(file) if kind in ("PNG", "GIF") else b"")
        if kind == "TIFF" or "photoshop" in image.info:
            with suppress(SyntaxError, OSError):  # damaged IPTC does not spoil the XMP
                iptc = (IptcImagePlugin.getiptcinfo(image) or {}).get(_IPTC_KEYWORDS)  # type: ignore[arg-type]
    packet = packet.encode() if isinstance(packet, str) else bytes(packet)
    return packet, [word for word in (iptc if isinstance(iptc, list) else [iptc]) if word]


def _scan(file: IO[bytes]) -> bytes:
    """XMP is made to be found by a program that does not know the format around it."""
    for start in 0, max(file.seek(0, os.SEEK_END) - _SCANNED, 0):
        file.seek(start)
        _, opening, rest = file.read(_SCANNED).partition(b"<x:xmpmeta")
        inside, closing, _ = rest.partition(b"</x:xmpmeta>")
        if closing:
            return opening + inside + closing
    return b""


def _decoded(word: bytes) -> str:
    """IPTC seldom names its character set; it is UTF-8, or in older files Windows' Latin."""
    try:
        return word.decode().strip("\0 ")
    except UnicodeDecodeError:
        return word.decode("cp1252", "replace").strip("\0 ")

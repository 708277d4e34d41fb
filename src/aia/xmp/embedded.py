"""Reads the metadata inside an image file, without decoding its pixels."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple

from PIL import Image

from aia.errors import ImageError
from aia.images import jxl, png
from aia.images.formats import format_of, open_image
from aia.images.tiff import first_directory
from aia.xmp.document import Xmp
from aia.xmp.mirrored import add_mirrored

_SCANNED = 1 << 18  # bytes at each end of a file
_XMP_TAG, _IPTC_TAG = 700, 33723  # in TIFF
_IPTC, _IPTC_DIGEST = 0x404, 0x425  # among Photoshop's resources


class _Blocks(NamedTuple):
    xmp: bytes | str = b""
    exif: Image.Exif | bytes | None = None
    iptc: bytes = b""
    iptc_digest: bytes | None = None


def embedded_metadata(photo: str) -> Xmp:
    """The photo's XMP, with the fields of its IPTC and EXIF that XMP mirrors."""
    try:
        with Path(photo).open("rb") as file:
            packet, exif, iptc, digest = _blocks(file)
            packet = packet.encode() if isinstance(packet, str) else bytes(packet)
            xmp = Xmp(packet.lstrip(b"\0 \r\n"), salvage=True) if b"RDF" in packet else Xmp()
            add_mirrored(xmp, iptc, digest, _parsed(exif) if isinstance(exif, bytes) else exif)
        return xmp
    except Exception as error:  # readers raise many kinds, and none may end a batch
        raise ImageError(photo, getattr(error, "strerror", None) or str(error)) from None


def _blocks(file: IO[bytes]) -> _Blocks:
    kind = format_of(file)
    if kind in ("RAW", "TIFF"):
        tags, blocks = first_directory(file, _XMP_TAG, _IPTC_TAG)
        return _Blocks(
            blocks.get(_XMP_TAG) or _scan(file), tags or _exif_of_raw(file), blocks.get(_IPTC_TAG, b"")
        )
    if kind == "PNG":
        found = png.metadata(file)
        resources = _photoshop_resources(found.get("iptc", b"") + found.get("8bim", b""))
        iptc = resources.get(_IPTC, found.get("iptc", b""))
        return _Blocks(found.get("xmp", b""), found.get("exif"), iptc, resources.get(_IPTC_DIGEST))
    if kind == "JXL":
        boxes = jxl.boxes(file)
        return _Blocks(boxes.get(b"xml ", b""), boxes.get(b"Exif", b"")[4:])
    info = open_image(file, sys.maxsize).info
    resources = info.get("photoshop", {})
    packet = info.get("xmp") or (_scan(file) if kind == "GIF" else b"")  # Pillow does not look in a GIF
    return _Blocks(packet, info.get("exif"), resources.get(_IPTC, b""), resources.get(_IPTC_DIGEST))


def _parsed(block: bytes) -> Image.Exif | None:
    with suppress(Exception):  # damaged EXIF does not spoil the rest
        exif = Image.Exif()
        exif.load(block)
        return exif if block else None
    return None


def _exif_of_raw(file: IO[bytes]) -> bytes:
    """A RAW file that is not built like a TIFF holds one near its start, in its preview or in a box."""
    file.seek(0)
    head = file.read(_SCANNED)
    starts = [head.find(mark) + len(mark) for mark in (b"Exif\0\0", b"CMT1") if mark in head]
    return head[min(starts) :] if starts else b""


def _photoshop_resources(block: bytes) -> dict[int, bytes]:
    """Each is 8BIM, a number, a name and a value; the last two with their lengths, padded to even ones."""
    found, at = {}, 0
    while block[at : at + 4] == b"8BIM" and at + 12 <= len(block):
        value = at + 6 + (block[at + 6] + 2) // 2 * 2 + 4
        length = int.from_bytes(block[value - 4 : value])
        found[int.from_bytes(block[at + 4 : at + 6])] = block[value : value + length]
        at = value + length + length % 2
    return found


def _scan(file: IO[bytes]) -> bytes:
    """XMP is made to be found by a program that does not know the format around it."""
    for start in 0, max(file.seek(0, os.SEEK_END) - _SCANNED, 0):
        file.seek(start)
        _, opening, rest = file.read(_SCANNED).partition(b"<x:xmpmeta")
        inside, closing, _ = rest.partition(b"</x:xmpmeta>")
        if closing:
            return opening + inside + closing
    return b""

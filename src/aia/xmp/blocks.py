"""Finds the blocks of metadata in an image file, without decoding its pixels."""

import os
import sys
from collections.abc import Iterator
from typing import IO, NamedTuple

from aia.images import jxl, png
from aia.images.formats import format_of, open_image
from aia.images.tiff import first_directory
from aia.xmp.document import Xmp
from aia.xmp.exif import Exif
from aia.xmp.iptc import Iptc

_SCANNED_BYTES = 1 << 18  # At each end of a file whose structure is not known.

# Tags of TIFF.
_XMP_TAG = 700
_IPTC_TAG = 33723
_PHOTOSHOP_TAG = 34377

# Photoshop's resources.
_IPTC = 0x404
_IPTC_DIGEST = 0x425

# Markers of JPEG, and how the segments of metadata start.
_APP1 = 0xE1
_APP13 = 0xED
_START_OF_SCAN = 0xDA
_FILL = 0xFF
_EXIF_HEADER = b"Exif\0\0"
_XMP_HEADER = b"http://ns.adobe.com/xap/1.0/\0"
_EXTENDED_XMP_HEADER = b"http://ns.adobe.com/xmp/extension/\0"
_PHOTOSHOP_HEADER = b"Photoshop 3.0\0"


class Blocks(NamedTuple):
    xmp: Xmp
    exif: Exif
    iptc: Iptc


def read_blocks(file: IO[bytes]) -> Blocks:
    kind = format_of(file)
    if kind == "JPEG":
        return _of_jpeg(file)
    if kind in ("RAW", "TIFF"):
        return _of_tiff(file)
    if kind == "PNG":
        return _of_png(file)
    if kind == "JXL":
        boxes = jxl.boxes(file)
        exif = boxes.get(b"Exif", b"")[4:]  # The box starts with an offset.
        return Blocks(_xmp(boxes.get(b"xml ", b"")), Exif.of_block(exif), _iptc(b""))
    info = open_image(file, sys.maxsize).info
    packet = info.get("xmp") or b""
    if kind == "GIF":  # Pillow does not look for it there.
        packet = _scan_for_xmp(file)
    return Blocks(_xmp(packet), Exif.of_block(info.get("exif") or b""), _iptc(b""))


def _of_jpeg(file: IO[bytes]) -> Blocks:
    segments = list(_jpeg_segments(file))

    def starting_with(header: bytes) -> list[bytes]:
        return [segment.removeprefix(header) for segment in segments if segment.startswith(header)]

    xmp = _xmp(next(iter(starting_with(_XMP_HEADER)), b""))
    for identifier in xmp.get("xmpNote:HasExtendedXMP"):
        _add_extended_xmp(xmp, starting_with(_EXTENDED_XMP_HEADER + identifier.encode()))
    exif = Exif.of_block(b"".join(starting_with(_EXIF_HEADER)))
    return Blocks(xmp, exif, _iptc(b"".join(starting_with(_PHOTOSHOP_HEADER))))


def _jpeg_segments(file: IO[bytes]) -> Iterator[bytes]:
    """Yield the segments that may hold metadata. Each has a marker, and a length that counts itself."""
    file.seek(2)
    while byte := file.read(1):
        if byte[0] != _FILL:  # Some programs leave stray bytes between segments.
            continue
        marker = file.read(1)
        while marker and marker[0] == _FILL:
            marker = file.read(1)
        if not marker or marker[0] == _START_OF_SCAN:
            return
        if marker[0] == 0:
            continue
        length = max(int.from_bytes(file.read(2)) - 2, 0)
        if marker[0] in (_APP1, _APP13):
            yield file.read(length)
        else:
            file.seek(length, os.SEEK_CUR)


def _add_extended_xmp(xmp: Xmp, portions: list[bytes]) -> None:
    """What does not fit one segment is a second document. Each portion starts with its size and offset."""
    in_order = sorted(portions, key=lambda portion: portion[4:8])
    extended = _xmp(b"".join(portion[8:] for portion in in_order))
    for tag, value in extended.properties().items():
        xmp.put(tag, value)


def _of_tiff(file: IO[bytes]) -> Blocks:
    tags, blocks = first_directory(file, _XMP_TAG, _IPTC_TAG, _PHOTOSHOP_TAG)
    exif = Exif.of_open_file(tags) if tags else Exif.of_block(_scan_for_exif(file))
    xmp = _xmp(blocks.get(_XMP_TAG) or _scan_for_xmp(file))
    return Blocks(xmp, exif, _iptc(blocks.get(_PHOTOSHOP_TAG, b""), blocks.get(_IPTC_TAG, b"")))


def _of_png(file: IO[bytes]) -> Blocks:
    chunks = png.metadata(file)
    profile = chunks.get("iptc", b"")
    resources = chunks.get("8bim", b"")
    # The profile for IPTC holds either the block itself, or Photoshop's resources.
    iptc = _iptc(profile + resources) if profile.startswith(b"8BIM") else _iptc(resources, profile)
    return Blocks(_xmp(chunks.get("xmp", b"")), Exif.of_block(chunks.get("exif", b"")), iptc)


def _xmp(packet: bytes | str) -> Xmp:
    content = packet.encode() if isinstance(packet, str) else bytes(packet)
    if b"RDF" not in content:
        return Xmp()
    return Xmp(content.lstrip(b"\0 \r\n"), salvage=True)


def _iptc(photoshop: bytes, block: bytes = b"") -> Iptc:
    """Take the block from Photoshop's resources, unless the file has it in a place of its own."""
    resources = _photoshop_resources(photoshop)
    return Iptc(block or resources.get(_IPTC, b""), resources.get(_IPTC_DIGEST, b""))


def _photoshop_resources(block: bytes) -> dict[int, bytes]:
    """Each is 8BIM, a number, a name and a value. The last two have lengths, and are padded to even ones."""
    resources = {}
    position = 0
    while block.startswith(b"8BIM", position) and position + 12 <= len(block):
        number = int.from_bytes(block[position + 4 : position + 6])
        name_size = 1 + block[position + 6]
        start = position + 6 + name_size + name_size % 2 + 4
        length = int.from_bytes(block[start - 4 : start])
        resources[number] = block[start : start + length]
        position = start + length + length % 2
    return resources


def _scan_for_exif(file: IO[bytes]) -> bytes:
    """A RAW file that is not built like a TIFF holds one near its start, in its preview or in a box."""
    file.seek(0)
    head = file.read(_SCANNED_BYTES)
    starts = [head.find(mark) + len(mark) for mark in (_EXIF_HEADER, b"CMT1") if mark in head]
    return head[min(starts) :] if starts else b""


def _scan_for_xmp(file: IO[bytes]) -> bytes:
    """XMP is made to be found by a program that does not know the format around it."""
    size = file.seek(0, os.SEEK_END)
    for start in (0, max(size - _SCANNED_BYTES, 0)):
        file.seek(start)
        _, opening, rest = file.read(_SCANNED_BYTES).partition(b"<x:xmpmeta")
        inside, closing, _ = rest.partition(b"</x:xmpmeta>")
        if closing:
            return opening + inside + closing
    return b""

"""JPEG XL's container, which is a row of boxes."""

import io
from collections.abc import Iterator
from typing import IO, NamedTuple

from aia._base.extras import require

BARE_SIGNATURE = b"\xff\x0a"  # of a codestream without a container
JPEG_BOX = b"jbrd"  # It holds what is needed to rebuild the JPEG that the file was made from.
_METADATA_BOXES = b"Exif", b"xml "
_LARGEST_BOX = 64 << 20


class Box(NamedTuple):
    kind: bytes
    length: int  # of its content, as far as the file has it


def each_box(file: IO[bytes]) -> Iterator[Box]:
    """Yield the boxes. Each time, the file stands at the box's content. A bare codestream is one box."""
    file_size = file.seek(0, io.SEEK_END)
    file.seek(0)
    if file.read(2) == BARE_SIGNATURE:
        file.seek(0)
        yield Box(b"jxlc", file_size)
        return
    start = 0
    while start + 8 <= file_size:
        file.seek(start)
        size = int.from_bytes(file.read(4))
        kind = file.read(4)
        if size == 1:
            size = int.from_bytes(file.read(8))
        elif size == 0:
            size = file_size - start
        end = min(start + max(size, 8), file_size)
        yield Box(kind, max(end - file.tell(), 0))
        start = end


def codestream_start(file: IO[bytes], length: int) -> bytes:
    """Return the first `length` bytes of the codestream, which may be cut into several boxes."""
    start = b""
    for box in each_box(file):
        if box.kind == b"jxlc":
            return file.read(min(box.length, length))
        if box.kind == b"jxlp":
            # A part begins with its number.
            start += file.read(min(box.length, 4 + length))[4:]
        if len(start) >= length:
            break
    return start[:length]


def boxes(file: IO[bytes]) -> dict[bytes, bytes]:
    """Return the content of the first ``Exif`` and ``xml `` boxes, unpacked if they were packed."""
    contents: dict[bytes, bytes] = {}
    for box in each_box(file):
        is_packed = box.kind == b"brob" and box.length >= 4
        kind = file.read(4) if is_packed else box.kind
        if kind not in _METADATA_BOXES or kind in contents:
            continue
        if is_packed:
            contents[kind] = _unpacked(file.read(min(box.length - 4, _LARGEST_BOX)))
        else:
            contents[kind] = file.read(min(box.length, _LARGEST_BOX))
    return contents


def _unpacked(content: bytes) -> bytes:
    decompressor = require("brotli", "jxl").Decompressor()
    return decompressor.process(content, output_buffer_limit=_LARGEST_BOX)

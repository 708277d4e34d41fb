"""What a JPEG's markers say about it (ITU-T T.81, annex B). No pixel is decoded."""

import math
import re
import struct
from collections.abc import Iterator
from itertools import islice, product
from typing import NamedTuple

from aia.images.refusals import damaged, unsupported

LARGEST_IN_MEMORY = 100 << 20  # bytes; a larger JPEG is left to Pillow, which reads it piece by piece
END_OF_IMAGE = b"\xff\xd9"
_MOST_SEGMENTS = 100_000
# Within a scan, FF 00 stands for the byte FF, and FF D0 to FF D7 only restart the coder.
_MARKER = re.compile(rb"\xff[\xc0-\xcf\xd9-\xfe]")
_END = 0xD9
_SCAN = 0xDA
_NUMBER_OF_LINES = 0xDC  # DNL
# The marker of a frame tells how it is coded.
_FRAMES = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_PROGRESSIVE = 0xC2, 0xCA
_ARITHMETIC = 0xC9, 0xCA
_LOSSLESS = 0xC3
_UNSUPPORTED_CODINGS = {
    0xCB: "lossless arithmetic coding",
    **dict.fromkeys([0xC5, 0xC6, 0xC7, 0xCD, 0xCE, 0xCF, 0xDE], "hierarchical coding"),
}


class Segment(NamedTuple):
    marker: int
    start: int  # of its data, in the file
    data: bytes


class Component(NamedTuple):
    identifier: int
    across: int  # its horizontal sampling factor
    down: int  # its vertical one


class Frame(NamedTuple):
    marker: int
    width: int
    height: int
    components: list[Component]

    @property
    def is_progressive(self) -> bool:
        return self.marker in _PROGRESSIVE

    @property
    def is_arithmetic(self) -> bool:
        return self.marker in _ARITHMETIC

    @property
    def is_lossless(self) -> bool:
        return self.marker == _LOSSLESS


def _segments(content: bytes) -> Iterator[Segment]:
    """Yield the segments up to and including the end marker, and pass over the coded data between them."""
    position = 2
    for _ in range(_MOST_SEGMENTS):
        match = _MARKER.search(content, position)
        if not match:
            return
        marker = match[0][1]
        if marker == _END:
            yield Segment(marker, match.end(), b"")
            return
        # The length counts its own two bytes.
        start = match.end() + 2
        position = match.end() + int.from_bytes(content[match.end() : start])
        yield Segment(marker, start, content[start:position])


def _frame_segment(content: bytes) -> Segment:
    for segment in _segments(content):
        if segment.marker in _UNSUPPORTED_CODINGS:
            raise unsupported("JPEG", _UNSUPPORTED_CODINGS[segment.marker])
        if segment.marker in _FRAMES and len(segment.data) >= 9:
            return segment
    raise damaged("JPEG", "it has no frame header")


def read_frame(content: bytes) -> Frame:
    """Read the frame header, and refuse what libjpeg cannot decode."""
    segment = _frame_segment(content)
    _precision, height, width, count = struct.unpack_from(">BHHB", segment.data)
    components = []
    for start in islice(range(6, len(segment.data) - 2, 3), count):
        across, down = divmod(segment.data[start + 1], 16)
        components.append(Component(segment.data[start], across, down))
    if not components or not all(component.across and component.down for component in components):
        raise damaged("JPEG", "its frame header is wrong")
    return Frame(segment.marker, width, height, components)


def with_height_in_front(content: bytes) -> bytes | None:
    """Copy the height from a DNL marker into the frame header. Return None if there is nothing to copy.

    A scanner may learn the height only after the first scan. libjpeg wants it before, and passes over DNL.
    """
    frame = _frame_segment(content)
    if frame.data[1:3] != b"\0\0":
        return None
    for segment in _segments(content):
        if segment.marker == _NUMBER_OF_LINES and len(segment.data) == 2 and any(segment.data):
            return content[: frame.start + 1] + segment.data + content[frame.start + 3 :]
    return None


def check_blocks(frame: Frame, file_size: int) -> None:
    """Refuse a frame whose blocks libjpeg cannot lay out, or which the file is too short to hold."""
    most_across = max(component.across for component in frame.components)
    most_down = max(component.down for component in frame.components)
    blocks = 0
    for component in frame.components:
        if most_across % component.across or most_down % component.down:
            raise unsupported("JPEG", "its colours are subsampled by a fraction")
        across = math.ceil(frame.width * component.across / (8 * most_across))
        down = math.ceil(frame.height * component.down / (8 * most_down))
        blocks += across * down
    # Under Huffman codes, a block takes at least a bit.
    if not frame.is_arithmetic and blocks > 8 * file_size:
        raise damaged(
            "JPEG", f"truncated: {file_size:,} bytes cannot hold {frame.width} x {frame.height} pixels"
        )


def has_end_marker(content: bytes) -> bool:
    """Tell whether the picture has its end marker. A video or another picture may follow that."""
    return any(segment.marker == _END for segment in _segments(content))


def has_every_scan(content: bytes, frame: Frame) -> bool:
    """Tell whether scans begin that give every coefficient of every component down to its last bit."""
    missing = {(component.identifier, number) for component in frame.components for number in range(64)}
    for segment in _segments(content):
        if segment.marker != _SCAN or len(segment.data) < 6:
            continue
        identifiers = segment.data[1:-3:2]
        first, last, approximation = segment.data[-3:]
        lowest_bit = approximation % 16
        if not frame.is_progressive:
            missing.difference_update(product(identifiers, range(64)))
        elif lowest_bit == 0:
            missing.difference_update(product(identifiers, range(first, last + 1)))
    return not missing

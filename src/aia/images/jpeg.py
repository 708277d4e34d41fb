"""Reads a JPEG in the quickest way that suits it.

One that is at least eight times as large as wanted is read from the means of its blocks. A smaller one in
colour and without metadata goes straight to Pillow's decoder, and any other is opened by Pillow. A file of a
rare kind, or one that fails in those ways, is examined first.
"""

import io
import math
import zlib
from contextlib import suppress

import numpy as np
from PIL import Image

from aia._base.arrays import Array, row_blocks
from aia.images import jpeg_markers
from aia.images.finishing import Appearance, Size, finished, resized
from aia.images.formats import open_image
from aia.images.jpeg_markers import END_OF_IMAGE, Frame
from aia.images.refusals import check_size, damaged
from aia.images.request import Request
from aia_core.jpeg import header, jpeg_eighth

_SMALL = 1 << 20  # pixels; up to here, decoding a file whole takes next to no memory
_MOST_SALVAGED = 16 << 20  # pixels of a damaged progressive file that is still given to Pillow
_LAST_BLOCK = 16  # pixels
# Any decoder makes something of these bytes, whichever restart marker it expects next.
_NOISE = bytes(range(1, 255)) * 4
_PADDING = _NOISE + b"".join(bytes([0xFF, restart]) + _NOISE for restart in range(0xD0, 0xD8))


def read_jpeg(content: bytes, request: Request, orientation: int | None = None) -> Array:
    """Read a JPEG as `read_image` does. An `orientation` from outside it goes before its own."""
    pixels = _read_usual_kind(content, request, orientation)
    if pixels is None:
        return _read_with_care(content, request, orientation)
    return pixels


def _read_usual_kind(content: bytes, request: Request, orientation: int | None) -> Array | None:
    """Read a sound file of a kind that `aia_core` knows. Return None for any other."""
    known = header(content)
    if known is None:
        return None
    width, height, components, has_metadata = known
    check_size(width, height, request.max_pixels)
    size = request.size_for((width, height))
    if request.settles_for(max(width, height) // 8):
        # The block means are read several times as fast as any larger size. Neither side may be rounded up.
        size = Size(max(width // 8, 1), max(height // 8, 1))
    reduction = _reduction(width, height, size)
    if reduction == 8:
        pixels = _block_means(content)
    elif request.side and components == 3 and not has_metadata:
        pixels = _decoded_directly(content, width, height, reduction)
    else:
        return _opened_and_decoded(content, size, request.max_pixels, orientation)
    if pixels is None:
        return None

    pixels = resized(pixels, size.height, size.width)
    if not (has_metadata or orientation):
        return pixels
    image = Image.fromarray(pixels if components == 3 else pixels[..., 0])
    opened = open_image(io.BytesIO(content), request.max_pixels)
    return finished(image, size, _appearance(opened, orientation))


def _reduction(width: int, height: int, size: Size) -> int:
    """Return the greatest of 1, 2, 4 and 8 by which the image can be divided and still have `size`."""
    ratio = min(width // size.width, height // size.height, 8)
    return 1 << (ratio.bit_length() - 1)


def _appearance(image: Image.Image, orientation: int | None) -> Appearance:
    own = Appearance.of(image)
    return own._replace(orientation=orientation) if orientation else own


def _decoded_directly(content: bytes, width: int, height: int, reduction: int) -> Array | None:
    """Decode without Pillow's parsing of the file. Return None if that fails."""
    reduced_size = math.ceil(width / reduction), math.ceil(height / reduction)
    try:
        return np.asarray(Image.frombytes("RGB", reduced_size, content, "jpeg", "RGB", "", reduction))
    except ValueError, OSError:
        return None


def _opened_and_decoded(content: bytes, size: Size, max_pixels: int, orientation: int | None) -> Array | None:
    """Read in Pillow's usual way. Return None if the decoding fails."""
    image = open_image(io.BytesIO(content), max_pixels)
    if size != image.size:
        image.draft(None, size)
    try:
        return finished(image, size, _appearance(image, orientation))
    except OSError:
        return None


def _block_means(content: bytes) -> Array | None:
    """Decode at an eighth of the size. Return None if that fails, and Pillow should try."""
    try:
        return jpeg_eighth(content)
    except ValueError as error:
        is_faulty = "damaged" in str(error) or "cut short" in str(error)
    frame = jpeg_markers.read_frame(content)
    pixels = frame.width * frame.height
    if not (is_faulty and frame.is_progressive and pixels > _SMALL):
        return None

    # Pillow would hold all the coefficients, which take ten times the memory that a sound file needs.
    if jpeg_markers.has_end_marker(content):
        if pixels > _MOST_SALVAGED:
            raise damaged("JPEG", "some of its blocks are missing")
        return None
    if jpeg_markers.has_every_scan(content, frame):
        with suppress(ValueError):
            return jpeg_eighth(content + END_OF_IMAGE)
    raise damaged("JPEG", "it is truncated")


def _read_with_care(content: bytes, request: Request, orientation: int | None) -> Array:
    """Check a file's markers, and mend what can be mended, before Pillow decodes it."""
    frame = jpeg_markers.read_frame(content)
    if not frame.height:
        repaired = jpeg_markers.with_height_in_front(content)
        if repaired is None:
            raise damaged("JPEG", "it does not give its height")
        return read_jpeg(repaired, request, orientation)
    check_size(frame.width, frame.height, request.max_pixels)
    jpeg_markers.check_blocks(frame, len(content))
    size = request.size_for((frame.width, frame.height))
    try:
        image = _decoded(content, frame, size)
        return finished(image, size, _appearance(image, orientation))
    except OSError as error:
        # Only the words are kept, since the error's traceback holds the image.
        cause = str(error)
    if _lacks_only_its_end_marker(content, frame, size):
        return read_jpeg(content + END_OF_IMAGE, request, orientation)
    raise damaged("JPEG", cause)


def _decoded(content: bytes, frame: Frame, size: Size) -> Image.Image:
    """Decode with Pillow, reduced as far as leaves at least `size`."""
    image = open_image(io.BytesIO(content), frame.width * frame.height)
    if frame.is_arithmetic:
        # libjpeg's arithmetic decoder cannot pause for more data.
        image.decodermaxblock = len(content)  # type: ignore[attr-defined]
    if size != image.size and not frame.is_lossless:
        image.draft(None, size)
    image.load()
    return image


def _lacks_only_its_end_marker(content: bytes, frame: Frame, size: Size) -> bool:
    """Tell whether a file without its end marker has all else: then no further bytes change a pixel.

    A large file is compared at the size that is wanted, so that this takes no more memory than reading it.
    """
    if jpeg_markers.has_end_marker(content) or not jpeg_markers.has_every_scan(content, frame):
        return False
    if max(frame.width, frame.height) <= 4 * (_LAST_BLOCK + 2):
        # Too much of it is the last block, which is not compared.
        return False
    if frame.width * frame.height <= _SMALL:
        size = Size(frame.width, frame.height)
    try:
        plain = _checksum(content + END_OF_IMAGE, frame, size)
        padded = _checksum(content + _PADDING + END_OF_IMAGE, frame, size)
    except OSError:
        return False
    return plain == padded


def _checksum(content: bytes, frame: Frame, size: Size) -> int:
    """Decode a file, and sum up its pixels without the last block.

    A writer that forgets the end marker also keeps its last few bits back.
    """
    image = _decoded(content, frame, size)
    # Smoothing the colours reaches two pixels further.
    reach = math.ceil((_LAST_BLOCK + 2) * image.width / frame.width)
    image.paste(0, (image.width - reach, image.height - reach, image.width, image.height))
    checksum = 0
    for rows in row_blocks(image.height, 64):
        strip = image.crop((0, rows.start, image.width, rows.stop))
        checksum = zlib.crc32(strip.tobytes(), checksum)
    return checksum

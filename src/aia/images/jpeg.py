"""Two quick ways to read a JPEG: from its blocks' means, or, if it is smaller, by Pillow's decoder alone."""

import io
from typing import IO

import numpy as np
from PIL import Image

from aia._base.arrays import Array
from aia.images.finishing import resized, shrunk, to_rgb
from aia.images.formats import check_size, open_image
from aia_core.jpeg import header, jpeg_eighth

_LARGEST = 100 << 20  # bytes that are read at once


def quick_jpeg(
    file: IO[bytes], side: int | None, max_pixels: int, opened: Image.Image | None = None
) -> Array | None:
    """As `read_image`; or None for another kind of file, or a damaged one, which Pillow may yet mend.

    `opened` is the same image, with metadata from outside the file.
    """
    file.seek(0)
    if side is None or file.read(2) != b"\xff\xd8" or file.seek(0, io.SEEK_END) > _LARGEST:
        return None
    file.seek(0)
    data = file.read()
    if (found := header(data)) is None:
        return None
    width, height, components, has_metadata = found
    check_size(width, height, max_pixels)
    size = shrunk((width, height), side)
    scale = 1 << min(width // size[0], height // size[1]).bit_length() - 1
    if scale < 8 and (has_metadata or components == 1):  # Pillow has to parse those anyway
        return None
    try:
        if scale >= 8:
            pixels = jpeg_eighth(data)
        else:
            drafted = -(-width // scale), -(-height // scale)
            pixels = np.asarray(Image.frombytes("RGB", drafted, data, "jpeg", "RGB", "", scale))
    except (ValueError, OSError):
        return None
    pixels = resized(pixels, size[1], size[0])
    if not (has_metadata or opened):
        return pixels
    image = Image.fromarray(pixels if components == 3 else pixels[..., 0])
    return to_rgb(image, size, opened or open_image(io.BytesIO(data), max_pixels))

"""Reads a TIFF image. Pillow takes the usual kinds, and tifffile those that it would refuse or scramble."""

from contextlib import suppress
from typing import IO, Any

import numpy as np
from PIL import Image

from aia._base.arrays import Array
from aia._base.extras import require
from aia.images.finishing import ORIENTATION, Appearance, finished, to_rgb
from aia.images.levels import eight_bits
from aia.images.refusals import check_size, damaged, unsupported
from aia.images.request import Request
from aia.images.tiff import first_page

_PROFILE_TAG = 34675
# These are values of the tag PhotometricInterpretation.
_WHITE_IS_ZERO = 0
_GREY = 1
_RGB = 2
_CMYK = 5
_YCBCR = 6
# tifffile decodes YCbCr only where it is compressed as JPEG, whose decoder gives RGB.
_MODES = {_WHITE_IS_ZERO: "L", _GREY: "L", _RGB: "RGB", _CMYK: "CMYK", _YCBCR: "RGB"}
# From the tag ExtraSamples to the letter in Pillow's modes, for premultiplied and for straight alpha.
_ALPHA_LETTERS = {1: "a", 2: "A"}
_UNSIGNED = 1  # a SampleFormat
_SEPARATE_PLANES = 2  # a PlanarConfiguration
_UNCOMPRESSED = 1
_JPEG = 7
# Beside those two, Pillow knows CCITT, LZW, the old form of JPEG, Deflate and PackBits.
_PILLOWS_COMPRESSIONS = frozenset({_UNCOMPRESSED, _JPEG, 2, 3, 4, 5, 6, 8, 32946, 32773})
_LARGEST_USUAL_TILE = 4096 * 4096  # pixels


def read_tiff(file: IO[bytes], request: Request) -> Array:
    page = first_page(file)
    _check_memory(page, request.max_pixels)
    image = _open_with_pillow(file) if _suits_pillow(page) else None
    if image is not None:
        return to_rgb(image, request.size_for(image.size))
    image = _decoded(page)
    orientation = int(page.tags.valueof(ORIENTATION, 1))
    appearance = Appearance(orientation, profile=page.tags.valueof(_PROFILE_TAG))
    return finished(image, request.size_for(image.size), appearance)


def _check_memory(page: Any, max_pixels: int) -> None:
    """Refuse a page whose tags would make a decoder take more memory than its size suggests."""
    width, height = page.imagewidth, page.imagelength
    check_size(width, height, max_pixels)
    # More than four channels of four bytes count as that many more pixels.
    check_size(width, max(page.nbytes // (16 * width), 1), max_pixels)
    # The decoders make room for a whole tile, however little of it lies within the image.
    tile_pixels = page.tilewidth * page.tilelength * page.tiledepth
    if tile_pixels > max(4 * width * height, _LARGEST_USUAL_TILE):
        raise damaged("TIFF", f"it has {width} x {height} pixels, but tiles of {tile_pixels:,}")


def _suits_pillow(page: Any) -> bool:
    bits = page.bitspersample
    if page.compression not in _PILLOWS_COMPRESSIONS:
        return False
    # Where the channels differ in depth, `bits` is a tuple.
    if page.sampleformat != _UNSIGNED or not isinstance(bits, int):
        return False
    if page.parent.is_bigtiff and page.parent.byteorder == ">":
        return False
    if page.photometric == _YCBCR:
        return page.compression != _UNCOMPRESSED
    if page.planarconfig == _SEPARATE_PLANES and page.samplesperpixel > 1:
        return bits == 8 and page.photometric in (_RGB, _CMYK) and not page.extrasamples
    most_bits = 8 if page.photometric == _WHITE_IS_ZERO else 16
    return bits <= most_bits


def _open_with_pillow(file: IO[bytes]) -> Image.Image | None:
    from PIL.TiffImagePlugin import TiffImageFile

    file.seek(0)
    with suppress(SyntaxError, ValueError):
        return TiffImageFile(file)
    return None


def _decoded(page: Any) -> Image.Image:
    is_indexed = page.colormap is not None
    is_plain_ycbcr = page.photometric == _YCBCR and page.compression != _JPEG
    has_known_colours = is_indexed or (page.photometric in _MODES and not is_plain_ycbcr)
    has_real_samples = page.dtype is not None and page.dtype.kind in "biuf"
    if not (has_known_colours and has_real_samples):
        name = getattr(page.photometric, "name", page.photometric)
        raise unsupported("TIFF", f"{name} colours in samples of {page.dtype}")
    samples = _samples(page)
    if is_indexed:
        palette = page.colormap.T
        return Image.fromarray(eight_bits(palette[samples[..., 0].astype(np.intp)]))
    return _from_samples(samples, page)


def _samples(page: Any) -> Array:
    """Decode a page into (height, width, channels)."""
    try:
        by_plane_and_depth = page.asarray(squeeze=False, maxworkers=1)
    except (ValueError, NotImplementedError, ImportError) as error:
        if "imagecodecs" in str(error):
            require("imagecodecs", "tiff")
        raise
    planes = by_plane_and_depth[:, 0]
    return np.moveaxis(planes, 0, -2).reshape(page.imagelength, page.imagewidth, -1)


def _from_samples(samples: Array, page: Any) -> Image.Image:
    mode = _MODES[page.photometric]
    if page.extrasamples and mode != "CMYK":
        mode += _ALPHA_LETTERS.get(page.extrasamples[0], "")
    white = None
    if samples.dtype.kind in "bu" and samples.itemsize <= 2:
        white = 2**page.bitspersample - 1
    elif samples.dtype.kind == "i" and samples.min() < 0:
        # Signed samples span their whole type.
        samples = samples.astype(np.float32) - np.iinfo(samples.dtype).min
        white = 2**page.bitspersample - 1
    levels = eight_bits(samples[..., : len(mode)], white)
    if page.photometric == _WHITE_IS_ZERO:
        levels[..., 0] = 255 - levels[..., 0]
    return Image.frombytes(mode, (page.imagewidth, page.imagelength), levels.tobytes())

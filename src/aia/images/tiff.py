"""TIFF files. Pillow reads the usual kinds, and tifffile those that Pillow would refuse or scramble."""

from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any

import numpy as np
from PIL import Image

from aia._base.arrays import Array
from aia._base.extras import require
from aia.errors import InputError
from aia.images.levels import eight_bits

ORIENTATION = 0x112
_WHITE_IS_ZERO, _GREY, _RGB, _CMYK, _YCBCR = 0, 1, 2, 5, 6
_PREMULTIPLIED, _ALPHA = 1, 2
# None, CCITT, LZW, JPEG, Deflate and PackBits.
_PILLOWS_COMPRESSIONS = frozenset({1, 2, 3, 4, 5, 6, 7, 8, 32946, 32773})


def first_directory(file: IO[bytes], *raw: int) -> tuple[Image.Exif, dict[int, bytes]]:
    """The tags of a TIFF file, or of a RAW file that is built like one; and some of them as plain bytes."""
    tags, blocks = Image.Exif(), {}
    file.seek(0)
    head = file.read(8)
    if head[:2] in (b"II", b"MM"):
        order: Any = "little" if head[:2] == b"II" else "big"
        is_big = b"+" in head[2:4]
        start = int.from_bytes(file.read(8) if is_big else head[4:], order)
        if raw:
            blocks = _raw_tags(file, raw) if b"*" in head[2:4] or is_big else {}
        if not is_big:  # Pillow reads BigTIFF's directory only as part of an image, and no RAW format is one
            tags.endian = "<" if order == "little" else ">"
            tags.load_from_fp(file, start)
    file.seek(0)
    return tags, blocks


def _raw_tags(file: IO[bytes], numbers: tuple[int, ...]) -> dict[int, bytes]:
    """Pillow would take IPTC for the numbers that its tag is declared as."""
    found = {}
    with suppress(ValueError, IndexError):
        for tag in _first_page(file).tags:
            if tag.code in numbers:
                file.seek(tag.valueoffset)
                found[tag.code] = file.read(min(tag.valuebytecount, 64 << 20))
    return found


def _first_page(file: IO[bytes]) -> Any:
    import tifffile

    file.seek(0)
    return tifffile.TiffFile(file).pages.first


def open_tiff(file: IO[bytes], check_size: Callable[[int, int], None]) -> Image.Image:
    try:
        page = _first_page(file)
    except (ValueError, IndexError) as error:
        raise InputError(f"the TIFF file is damaged or cut short ({error})") from None
    check_size(page.imagewidth, page.imagelength)
    # More than four channels of four bytes count as that many more pixels.
    check_size(page.imagewidth, max(page.nbytes // max(16 * page.imagewidth, 1), 1))
    if _suits_pillow(page):
        from PIL.TiffImagePlugin import TiffImageFile

        with suppress(SyntaxError, ValueError):
            file.seek(0)
            return TiffImageFile(file)
    return _decoded(page)


def _suits_pillow(page: Any) -> bool:
    bits, planar = page.bitspersample, page.planarconfig == 2 and page.samplesperpixel > 1
    if page.compression not in _PILLOWS_COMPRESSIONS or page.sampleformat != 1 or not isinstance(bits, int):
        return False
    if page.parent.is_bigtiff and page.parent.byteorder == ">":
        return False
    if page.photometric == _YCBCR:
        return page.compression != 1
    if planar:
        return bits == 8 and page.photometric in (_RGB, _CMYK) and not page.extrasamples
    return bits <= 8 or (bits <= 16 and page.photometric != _WHITE_IS_ZERO)


def _decoded(page: Any) -> Image.Image:
    colours = {_WHITE_IS_ZERO: 1, _GREY: 1, _RGB: 3, _CMYK: 4}.get(page.photometric)
    if page.photometric == _YCBCR and page.compression == 7:
        colours = 3  # its JPEG decoder gives RGB
    is_indexed = page.colormap is not None
    if not (colours or is_indexed) or page.dtype is None or page.dtype.kind not in "biuf":
        name = getattr(page.photometric, "name", page.photometric)
        raise InputError(f"unsupported kind of TIFF: {name} colours in samples of {page.dtype}")
    try:
        samples = page.asarray(squeeze=False, maxworkers=1)[:, 0]  # (planes, height, width, samples)
    except (ValueError, NotImplementedError, ImportError) as error:
        if "imagecodecs" in str(error):
            require("imagecodecs", "tiff")
        cause = (
            "unsupported kind of TIFF" if "support" in str(error) else "the TIFF file is damaged or cut short"
        )
        raise InputError(f"{cause} ({error})") from None
    samples = np.moveaxis(samples, 0, -2).reshape(page.imagelength, page.imagewidth, -1)
    if is_indexed:
        image = Image.fromarray(eight_bits(page.colormap.T[samples[..., 0].astype(np.intp)]))
    else:
        image = _from_samples(samples, colours or 1, page)
    if profile := page.tags.valueof(34675):
        image.info["icc_profile"] = profile
    return with_orientation(image, int(page.tags.valueof(ORIENTATION, 1)))


def _from_samples(samples: Array, colours: int, page: Any) -> Image.Image:
    white = 2**page.bitspersample - 1 if samples.dtype.kind in "bu" and samples.itemsize <= 2 else None
    alpha = next(iter(page.extrasamples), 0) if colours < 4 else 0
    if samples.dtype.kind == "i" and samples.min() < 0:  # signed samples span their whole type
        samples, white = samples.astype(np.float32) - np.iinfo(samples.dtype).min, 2**page.bitspersample - 1
    levels = eight_bits(samples[..., : colours + (alpha in (_PREMULTIPLIED, _ALPHA))], white)
    if page.photometric == _WHITE_IS_ZERO:
        levels[..., 0] = 255 - levels[..., 0]
    mode = {1: "L", 3: "RGB", 4: "CMYK"}[colours] + {_PREMULTIPLIED: "a", _ALPHA: "A"}.get(alpha, "")
    return Image.frombytes(mode, (page.imagewidth, page.imagelength), levels.tobytes())


def with_orientation(image: Image.Image, orientation: int | None) -> Image.Image:
    if orientation:
        image.info.setdefault("exif", b"")
        image.getexif()[ORIENTATION] = orientation
    return image

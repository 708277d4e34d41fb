"""The structure of TIFF files, and of the RAW files that are built like them."""

from contextlib import suppress
from typing import IO, Any, Literal, NamedTuple

from PIL import Image

_LARGEST_BLOCK = 64 << 20
# These are the numbers of tags.
_SUBFILE_TYPE = 254
_PHOTOMETRIC = 262
_MAKE = 271
_DNG_VERSION = 50706
# These are values of the first two.
_THUMBNAIL = 1
_MOSAIC = 32803


class Directory(NamedTuple):
    tags: Image.Exif
    blocks: dict[int, bytes]  # some tags' values, as plain bytes


def first_directory(file: IO[bytes], *block_tags: int) -> Directory:
    """Read the tags of the first image, and the bytes of `block_tags`. The file is left at its start."""
    file.seek(0)
    head = file.read(8)
    directory = Directory(Image.Exif(), {})
    if head[:2] in (b"II", b"MM"):
        is_bigtiff = b"+" in head[2:4]
        is_tiff = b"*" in head[2:4]
        if block_tags and (is_tiff or is_bigtiff):
            directory.blocks.update(_blocks(file, block_tags))
        # Pillow reads BigTIFF's directory only as part of an image, and no RAW format is one.
        if not is_bigtiff:
            order: Literal["little", "big"] = "little" if head[:2] == b"II" else "big"
            directory.tags.endian = "<" if order == "little" else ">"
            directory.tags.load_from_fp(file, int.from_bytes(head[4:], order))
    file.seek(0)
    return directory


def _blocks(file: IO[bytes], numbers: tuple[int, ...]) -> dict[int, bytes]:
    """Read tags as bytes. Pillow would take IPTC for the numbers that its tag is declared as."""
    blocks = {}
    with suppress(ValueError, IndexError):
        for tag in first_page(file).tags:
            if tag.code in numbers:
                file.seek(tag.valueoffset)
                blocks[tag.code] = file.read(min(tag.valuebytecount, _LARGEST_BLOCK))
    return blocks


def first_page(file: IO[bytes]) -> Any:
    """Return the first image as a `tifffile.TiffPage`."""
    import tifffile

    file.seek(0)
    return tifffile.TiffFile(file).pages.first


def is_raw(file: IO[bytes]) -> bool:
    """Tell whether a file that starts as a TIFF does is a camera's RAW file.

    DNG says so. In other cameras' files the first image is a thumbnail, a mosaic or absent.
    """
    tags = first_directory(file).tags
    if _DNG_VERSION in tags:
        return True
    is_thumbnail = tags.get(_SUBFILE_TYPE) == _THUMBNAIL
    is_mosaic_or_absent = tags.get(_PHOTOMETRIC, _MOSAIC) == _MOSAIC
    return _MAKE in tags and (is_thumbnail or is_mosaic_or_absent)

"""Tells an image's format by its content, and opens it without decoding it.

Each format's reader is called directly. `Image.open` would import readers that are not wanted, and refuse a
200 MP photo unless a global limit were raised.
"""

import io
import re
from pkgutil import resolve_name
from typing import IO

from PIL import Image

from aia._base.extras import require
from aia.errors import InputError

MAX_PIXELS = 300_000_000
ORIENTATION = 0x112
_SIGNATURES = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG",
    "WEBP": rb"RIFF....WEBP",
    "GIF": rb"GIF8[79]a",
    "BMP": rb"BM",
    "RAW": rb"II\*\0....CR|IIR[OS]|MMOR|IIU\0|II\x1a\0|FUJIFILM|FOVb|\0MRM|....ftypcrx ",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "AVIF": rb"....ftyp(?:....)*?avi[fs]",
    "HEIF": rb"....ftyp(?:he[iv][cxms]|m[is]f1)",
}
_SIGNATURE = re.compile(b"|".join(b"(?P<%b>%b)" % (k.encode(), v) for k, v in _SIGNATURES.items()), re.DOTALL)
_PLUGINS = {
    "JPEG": "Jpeg",
    "PNG": "Png",
    "WEBP": "WebP",
    "GIF": "Gif",
    "BMP": "Bmp",
    "TIFF": "Tiff",
    "AVIF": "Avif",
}
_readers: dict[str, type[Image.Image]] = {}


def format_of(file: IO[bytes]) -> str:
    head = file.read(48)
    file.seek(0)
    match = _SIGNATURE.match(head)
    if not match:
        raise InputError("not an image in a known format" if head else "the file is empty")
    return "RAW" if match.lastgroup == "TIFF" and _is_raw(file) else str(match.lastgroup)


def open_image(file: IO[bytes], max_pixels: int) -> Image.Image:
    """The first frame, or a RAW file's preview. The caller keeps `file` open while it uses the image."""
    kind = format_of(file)
    if kind == "RAW":
        return _raw_preview(file, max_pixels)
    if kind not in _readers:
        _readers[kind] = (
            require("pillow_heif", "heic").HeifImageFile
            if kind == "HEIF"
            else resolve_name("PIL.{0}ImagePlugin:{0}ImageFile".format(_PLUGINS[kind]))
        )
    try:
        image = _readers[kind](file)  # type: ignore[call-arg]
    except SyntaxError as error:
        raise InputError(f"the {kind} file is damaged or cut short ({error})") from None
    check_size(*image.size, max_pixels)
    return image


def check_size(width: int, height: int, max_pixels: int) -> None:
    if width * height > max_pixels:
        raise Image.DecompressionBombError(f"{width} x {height} pixels is above the limit of {max_pixels:,}")
    if not width * height:
        raise InputError("the image has no pixels")


def tiff_tags(file: IO[bytes]) -> Image.Exif:
    """The first directory of a TIFF file, or of a RAW file that is built like one."""
    tags = Image.Exif()
    head = file.read(8)
    if head[:2] in (b"II", b"MM") and b"+" not in head[2:4]:  # no RAW format is BigTIFF
        tags.endian = "<" if head[:2] == b"II" else ">"
        tags.load_from_fp(file, int.from_bytes(head[4:], "little" if head[:2] == b"II" else "big"))
    file.seek(0)
    return tags


def _is_raw(file: IO[bytes]) -> bool:
    """DNG says so. In other cameras' files the first image is a thumbnail, a mosaic or absent."""
    dng_version, make, subfile_type, photometric, mosaic = 50706, 271, 254, 262, 32803
    tags = tiff_tags(file)
    return dng_version in tags or (
        make in tags and (tags.get(subfile_type) == 1 or tags.get(photometric, mosaic) == mosaic)
    )


def _raw_preview(file: IO[bytes], max_pixels: int) -> Image.Image:
    rawpy = require("rawpy", "raw")
    try:
        with rawpy.imread(file) as raw:
            check_size(raw.sizes.width, raw.sizes.height, max_pixels)
            orientation = {3: 3, 5: 8, 6: 6}.get(raw.sizes.flip)
            try:
                preview = raw.extract_thumb().data
            except (rawpy.LibRawNoThumbnailError, rawpy.LibRawUnsupportedThumbnailError):
                preview = raw.postprocess(half_size=True, use_camera_wb=True, user_flip=0)
    except rawpy.LibRawError as error:
        raise InputError(
            f"the RAW file is damaged or of an unknown camera ({type(error).__name__})"
        ) from None
    image = (
        open_image(io.BytesIO(preview), max_pixels)
        if isinstance(preview, bytes)
        else Image.fromarray(preview)
    )
    if orientation:
        image.info.setdefault("exif", b"")
        image.getexif()[ORIENTATION] = orientation
    return image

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
from aia.images import jxl, png
from aia.images.tiff import first_directory, open_tiff, with_orientation

MAX_PIXELS = 300_000_000
CODE_POINTS = "aia code points"  # in an image's info: its primaries and transfer curve, by ITU-T H.273
_SIGNATURES = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG",
    "WEBP": rb"RIFF....WEBP",
    "GIF": rb"GIF8[79]a",
    "BMP": rb"BM",
    "RAW": rb"II\*\0....CR|IIR[OS]|MMOR|IIU\0|II\x1a\0|FUJIFILM|FOVb|\0MRM|....ftypcrx ",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "AVIF": rb"....ftyp(?:....)*?avi[fs]",
    "JXL": rb"\xff\x0a|\0\0\0\x0cJXL ",
    "HEIF": rb"....ftyp(?:he[iv][cxms]|m[is]f1)",
}
_SIGNATURE = re.compile(b"|".join(b"(?P<%b>%b)" % (k.encode(), v) for k, v in _SIGNATURES.items()), re.DOTALL)
_PLUGINS = {
    "JPEG": "Jpeg",
    "PNG": "Png",
    "WEBP": "WebP",
    "GIF": "Gif",
    "BMP": "Bmp",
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
    if kind == "TIFF":
        return open_tiff(file, lambda width, height: check_size(width, height, max_pixels))
    if kind == "JXL":
        check_size(*jxl.size_of(file), max_pixels)
        found = jxl.decoded(file)
        return open_image(io.BytesIO(found), max_pixels) if isinstance(found, bytes) else found
    file, named_colours = png.for_pillow(file) if kind == "PNG" else (file, b"")
    try:
        file.seek(0)
        image = _reader(kind)(file)  # type: ignore[call-arg]
    except SyntaxError as error:
        if "cannot handle" in str(error):  # such as 12-bit JPEG
            raise InputError(
                f"unsupported kind of {kind}: {str(error).removeprefix('cannot handle ')}"
            ) from None
        raise InputError(f"the {kind} file is damaged or cut short ({error})") from None
    check_size(*image.size, max_pixels)
    if named_colours:
        image.info[CODE_POINTS] = tuple(named_colours[:2])
    elif profile := image.info.get("nclx_profile"):
        image.info[CODE_POINTS] = profile["color_primaries"], profile["transfer_characteristics"]
    elif kind == "AVIF":  # Pillow does not pass its colour box on; the main picture's comes first
        file.seek(0)
        if box := re.search(rb"colr(?:nclx\0(.)\0(.)|prof|rICC)", file.read(1 << 16), re.DOTALL):
            image.info[CODE_POINTS] = box[1] and (box[1][0], box[2][0])
    return image


def _reader(kind: str) -> type[Image.Image]:
    if kind not in _readers:
        if kind == "HEIF":
            _readers[kind] = require("pillow_heif", "heic").HeifImageFile
        else:
            _readers[kind] = resolve_name("PIL.{0}ImagePlugin:{0}ImageFile".format(_PLUGINS[kind]))
    return _readers[kind]


def check_size(width: int, height: int, max_pixels: int) -> None:
    if width * height > max_pixels:
        raise Image.DecompressionBombError(f"{width} x {height} pixels is above the limit of {max_pixels:,}")
    if not width * height:
        raise InputError("the image has no pixels")


def _is_raw(file: IO[bytes]) -> bool:
    """DNG says so. In other cameras' files the first image is a thumbnail, a mosaic or absent."""
    dng_version, make, subfile_type, photometric, mosaic = 50706, 271, 254, 262, 32803
    tags = first_directory(file)[0]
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
    except rawpy.LibRawFileUnsupportedError:
        raise InputError("unsupported kind of RAW file; a later rawpy may know its camera") from None
    except rawpy.LibRawError as error:
        raise InputError(f"the RAW file cannot be read ({type(error).__name__})") from None
    image = (
        open_image(io.BytesIO(preview), max_pixels)
        if isinstance(preview, bytes)
        else Image.fromarray(preview)
    )
    return with_orientation(image, orientation)

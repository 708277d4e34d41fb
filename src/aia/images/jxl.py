"""JPEG XL: its pixels, its container, and its size, which the decoder gives only with the pixels."""

from typing import IO

from PIL import Image

from aia._base.extras import require
from aia.errors import InputError

_LARGEST_BOX = 64 << 20
_RATIOS = (1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1)


def decoded(file: IO[bytes]) -> Image.Image | bytes:
    """The upright picture, or the JPEG that the file was made from.

    The decoder's Pillow plugin is passed by: it cannot load under Pillow 13.
    """
    file.seek(0)
    is_jpeg, info, data, profile, *_ = require("pillow_jxl", "jxl").Decoder()(file.read())
    if is_jpeg:
        return bytes(data)
    image = Image.frombytes("F" if info.mode == "F;16" else info.mode, (info.width, info.height), data)
    if profile:
        image.info["icc_profile"] = profile
    return image


def boxes(file: IO[bytes]) -> dict[bytes, bytes]:
    """The first box of each type. Of the codestream, as ``jxlc``, only the start."""
    file.seek(0)
    if (head := file.read(16)).startswith(b"\xff\x0a"):
        return {b"jxlc": head}
    found: dict[bytes, bytes] = {}
    at = 0
    while file.seek(at) == at and len(head := file.read(8)) == 8:
        size, kind = int.from_bytes(head[:4]), head[4:]
        size = int.from_bytes(file.read(8)) if size == 1 else size or 1 << 62
        length = min(max(at + size - file.tell(), 0), 32 if kind.startswith(b"jxl") else _LARGEST_BOX)
        content = file.read(length)
        if kind == b"brob":
            kind, content = content[:4], _unpacked(content[4:])
        found.setdefault(b"jxlc" if kind == b"jxlp" else kind, content[4:] if kind == b"jxlp" else content)
        if size == 1 << 62:
            break
        at += max(size, 8)
    return found


def _unpacked(content: bytes) -> bytes:
    return require("brotli", "jxl").Decompressor().process(content, output_buffer_limit=_LARGEST_BOX)


def size_of(file: IO[bytes]) -> tuple[int, int]:
    """(width, height), from the bits after the signature, the lowest first."""
    stream = boxes(file).get(b"jxlc", b"")
    if len(stream) < 6:
        raise InputError("the JXL file is damaged or cut short")
    bits = int.from_bytes(stream[2:], "little")

    def take(count: int) -> int:
        nonlocal bits
        bits, value = divmod(bits, 1 << count)
        return value

    def side() -> int:
        return 8 * (take(5) + 1) if small else take((9, 13, 18, 30)[take(2)]) + 1

    small = take(1)
    height, ratio = side(), take(3)
    return height * _RATIOS[ratio - 1][0] // _RATIOS[ratio - 1][1] if ratio else side(), height

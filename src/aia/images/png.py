"""PNG's chunks of metadata, which may stand anywhere in the file and be larger than Pillow allows."""

import io
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import IO

from PIL import PngImagePlugin

MOST_TEXT = 64 << 20  # bytes, of all chunks of metadata
_TEXTS = b"tEXt", b"zTXt", b"iTXt"


def chunks(file: IO[bytes]) -> Iterator[tuple[bytes, int, int]]:
    """Each chunk's type, and the start and length of its data. The file stands at that start."""
    at = 8
    while file.seek(at) and len(head := file.read(8)) == 8 and head[4:].isalpha():
        length = int.from_bytes(head[:4])
        yield head[4:], at + 8, length
        if head[4:] == b"IEND":
            return
        at += length + 12


def for_pillow(file: IO[bytes]) -> tuple[IO[bytes], bytes]:
    """The file, without any text that Pillow would refuse; and its cICP chunk, which names a colour space."""
    large, colours, limit = [], b"", PngImagePlugin.MAX_TEXT_CHUNK
    for kind, start, length in chunks(file):
        if kind == b"cICP":
            colours = file.read(4)
        # Deflate packs at most 1,032 to one.
        elif kind in _TEXTS and length * 1032 > limit:
            size = length if length > limit else len(_text(kind, file.read(length), limit)[1])
            large += [(start - 8, start + length + 4)] if size >= limit else []
    file.seek(0)
    if not large:
        return file, colours
    content, edges = file.read(), [0, *(edge for span in large for edge in span), None]
    return io.BytesIO(b"".join(content[a:b] for a, b in zip(edges[::2], edges[1::2], strict=True))), colours


def metadata(file: IO[bytes]) -> dict[str, bytes]:
    """The blocks xmp, exif, iptc and 8bim, also where they are ImageMagick's profiles in hexadecimal."""
    found, room = {}, MOST_TEXT
    for kind, _, length in chunks(file):
        if kind == b"eXIf" and length < room:
            found["exif"] = file.read(length)
        elif kind in _TEXTS and length < room:
            name, text = _text(kind, file.read(length), room)
            room -= len(text)
            if name == "XML:com.adobe.xmp":
                found["xmp"] = text
            elif name.startswith("Raw profile type "):
                with suppress(ValueError, IndexError):
                    block = name.split()[-1].lower().replace("app1", "exif")
                    found.setdefault(block, bytes.fromhex(text.decode().split("\n", 3)[3]))
    return found


def _text(kind: bytes, data: bytes, limit: int) -> tuple[str, bytes]:
    name, _, text = data.partition(b"\0")
    packed = kind == b"zTXt" or (kind == b"iTXt" and text[:1] == b"\1")
    text = text[2:].split(b"\0", 2)[-1] if kind == b"iTXt" else text[packed:]
    try:
        return name.decode("latin-1"), zlib.decompressobj().decompress(text, limit) if packed else text
    except zlib.error:
        return "", b""

"""PNG's chunks of metadata, which may stand anywhere in the file and be larger than Pillow allows."""

import io
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any, NamedTuple

from PIL import Image, PngImagePlugin

from aia.errors import InputError
from aia.images.colours import CODE_POINTS, CodePoints

MOST_TEXT = 64 << 20  # bytes, of all chunks of metadata
MOST_PROFILE = 64 << 20  # bytes
_TEXTS = b"tEXt", b"zTXt", b"iTXt"
_DEFLATE_RATIO = 1032  # Deflate packs at most this many bytes into one.


class Chunk(NamedTuple):
    kind: bytes
    start: int  # of its length and kind, which stand before its data
    length: int  # of its data

    @property
    def end(self) -> int:
        """Where the next chunk starts, after this one's checksum."""
        return self.start + 12 + self.length


class _Named(NamedTuple):
    """The unpacked content of a chunk of text, or of a colour profile."""

    name: str
    content: bytes


def chunks(file: IO[bytes]) -> Iterator[Chunk]:
    """Yield the chunks. Each time, the file stands at the chunk's data."""
    position = 8
    while True:
        file.seek(position)
        head = file.read(8)
        if len(head) < 8 or not head[4:].isalpha():
            return
        chunk = Chunk(kind=head[4:], start=position, length=int.from_bytes(head[:4]))
        yield chunk
        if chunk.kind == b"IEND":
            return
        position = chunk.end


def open_png(file: IO[bytes]) -> Image.Image:
    """Open a PNG without the chunks that Pillow would refuse, and with its colour space in its info."""
    colour_info: dict[str | tuple[int, int], Any] = {}
    left_out = []
    text_room = PngImagePlugin.MAX_TEXT_MEMORY
    for chunk in chunks(file):
        if chunk.kind == b"cICP" and chunk.length == 4:
            primaries, curve = file.read(2).ljust(2, b"\0")
            colour_info[CODE_POINTS] = CodePoints(primaries, curve)
        elif chunk.kind == b"iCCP" and _may_be_too_large(chunk):
            # A file may have only one profile, so no more are unpacked.
            is_first = "icc_profile" not in colour_info
            if is_first:
                colour_info["icc_profile"] = _profile(file, chunk)
            if not is_first or len(colour_info["icc_profile"]) >= PngImagePlugin.MAX_TEXT_CHUNK:
                left_out.append(chunk)
        elif chunk.kind in _TEXTS:
            size = _text_size(file, chunk, text_room)
            if size >= min(PngImagePlugin.MAX_TEXT_CHUNK, text_room):
                left_out.append(chunk)
            text_room = max(text_room - size, 0)
    file.seek(0)
    image = PngImagePlugin.PngImageFile(_without(file, left_out) if left_out else file)
    image.info.update(colour_info)
    return image


def _may_be_too_large(chunk: Chunk) -> bool:
    return chunk.length * _DEFLATE_RATIO >= PngImagePlugin.MAX_TEXT_CHUNK


def _profile(file: IO[bytes], chunk: Chunk) -> bytes:
    data = file.read(min(chunk.length, MOST_PROFILE + 1))
    profile = _unpacked(chunk.kind, data, MOST_PROFILE + 1).content
    if max(len(data), len(profile)) > MOST_PROFILE:
        raise InputError(f"its colour profile is above the limit of {MOST_PROFILE >> 20} MB")
    return profile


def _text_size(file: IO[bytes], chunk: Chunk, room: int) -> int:
    """Return how large a chunk's text is, as far as that decides whether Pillow takes it."""
    limit = min(PngImagePlugin.MAX_TEXT_CHUNK, room)
    if chunk.kind == b"tEXt" or chunk.length >= limit:
        return min(chunk.length, limit)
    return len(_unpacked(chunk.kind, file.read(chunk.length), limit).content)


def _without(file: IO[bytes], left_out: list[Chunk]) -> IO[bytes]:
    """Copy a file that stands at its start, without some of its chunks."""
    copy = io.BytesIO()
    for chunk in left_out:
        copy.write(file.read(chunk.start - file.tell()))
        file.seek(chunk.end)
    copy.write(file.read())
    copy.seek(0)
    return copy


def metadata(file: IO[bytes]) -> dict[str, bytes]:
    """Return the blocks xmp, exif, iptc and 8bim, also where they are ImageMagick's raw profiles."""
    blocks = {}
    room = MOST_TEXT
    for chunk in chunks(file):
        if chunk.length >= room:
            continue
        if chunk.kind == b"eXIf":
            blocks["exif"] = file.read(chunk.length)
        elif chunk.kind in _TEXTS:
            name, text = _unpacked(chunk.kind, file.read(chunk.length), room)
            room -= len(text)
            if name == "XML:com.adobe.xmp":
                blocks["xmp"] = text
            elif name.startswith("Raw profile type "):
                block = name.split()[-1].lower().replace("app1", "exif")
                with suppress(ValueError):
                    blocks.setdefault(block, _raw_profile(text))
    return blocks


def _raw_profile(text: bytes) -> bytes:
    """Decode ImageMagick's form of a block. It has three lines of heading, and then hexadecimal digits."""
    _blank, _name, _length, digits = text.decode().split("\n", 3)
    return bytes.fromhex(digits)


def _unpacked(kind: bytes, data: bytes, limit: int) -> _Named:
    """Unpack up to `limit` bytes of a text or profile. One that is damaged comes back empty."""
    name, _, content = data.partition(b"\0")
    if kind == b"iTXt":
        # A flag for packing and its method come first, and then the language and the translated name.
        is_packed = content[:1] == b"\1"
        content = content[2:].split(b"\0", 2)[-1]
    elif kind == b"tEXt":
        is_packed = False
    else:
        # The method of packing comes first.
        is_packed = True
        content = content[1:]
    if is_packed:
        try:
            content = zlib.decompressobj().decompress(content, limit)
        except zlib.error:
            return _Named("", b"")
    return _Named(name.decode("latin-1"), content)

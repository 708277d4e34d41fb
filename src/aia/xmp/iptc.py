"""Reads IPTC, the metadata that XMP has replaced, under the names of the XMP properties that mirror it."""

import hashlib
import re
from collections.abc import Iterator

from aia.xmp.document import storable

Fields = dict[str, list[str]]

_PROPERTIES = {
    5: "dc:title",
    10: "photoshop:Urgency",
    15: "photoshop:Category",
    20: "photoshop:SupplementalCategories",
    40: "photoshop:Instructions",
    80: "dc:creator",
    85: "photoshop:AuthorsPosition",
    90: "photoshop:City",
    92: "Iptc4xmpCore:Location",
    95: "photoshop:State",
    100: "Iptc4xmpCore:CountryCode",
    101: "photoshop:Country",
    103: "photoshop:TransmissionReference",
    105: "photoshop:Headline",
    110: "photoshop:Credit",
    115: "photoshop:Source",
    116: "dc:rights",
    120: "dc:description",
    122: "photoshop:CaptionWriter",
}
_KEYWORDS = 25
_DATE_TAKEN = 55
_TIME_TAKEN = 60
_DATE_DIGITISED = 62
_TIME_DIGITISED = 63

_MARKER = 0x1C
_ENVELOPE_RECORD = 1
_APPLICATION_RECORD = 2
_CHARACTER_SET = 90
_LONG_LENGTH = 0x8000
_SHORTEST_CUT = 31  # Values are cut at 32 bytes or more, but not within a character.

# The escape sequences of ISO 2022 name a part of ISO 8859 by their last letter. Part 1 is left out, since
# programs that declare it write Windows' Latin or UTF-8 as often.
_ESCAPE = re.compile(rb"\x1b[-./](.)")
_ISO_8859_PARTS = {
    b"B": 2,
    b"C": 3,
    b"D": 4,
    b"L": 5,
    b"G": 6,
    b"F": 7,
    b"H": 8,
    b"M": 9,
    b"V": 10,
    b"T": 11,
    b"Y": 13,
    b"_": 14,
    b"b": 15,
    b"f": 16,
}


class Iptc:
    """A block of IPTC, with the digest that a program which knows XMP stores of it."""

    def __init__(self, block: bytes, digest: bytes) -> None:
        self._block = block
        self._digest = digest
        self._encoding = ""
        self._values: dict[int, list[bytes]] = {}
        for record, number, value in _datasets(block):
            if record == _APPLICATION_RECORD:
                self._values.setdefault(number, []).append(value)
            elif record == _ENVELOPE_RECORD and number == _CHARACTER_SET:
                self._encoding = _declared_encoding(value)

    def __bool__(self) -> bool:
        return bool(self._values)

    def is_newer_than_xmp(self) -> bool:
        """A digest that no longer fits shows that a program has since changed the IPTC alone."""
        if not any(self._digest):
            return False
        # TIFF pads the block to a multiple of four bytes, and programs differ on whether that counts.
        unpadded = self._block.rstrip(b"\0")
        paddings = range(min(len(self._block) - len(unpadded), 4) + 1)
        blocks = [self._block, *(unpadded + bytes(count) for count in paddings)]
        return all(hashlib.md5(block, usedforsecurity=False).digest() != self._digest for block in blocks)

    def keywords(self) -> list[str]:
        return self._texts(_KEYWORDS)

    def fields(self) -> Fields:
        """Return the texts other than keywords and dates."""
        return {name: self._texts(number) for number, name in _PROPERTIES.items() if number in self._values}

    def taken(self) -> str:
        return self._moment(_DATE_TAKEN, _TIME_TAKEN)

    def digitised(self) -> str:
        return self._moment(_DATE_DIGITISED, _TIME_DIGITISED)

    def _texts(self, number: int) -> list[str]:
        values = self._values.get(number, [])
        if self._encoding:
            return tidy_texts([value.decode(self._encoding, "replace") for value in values])
        return tidy_texts([decode(value) for value in values])

    def _moment(self, date_number: int, time_number: int) -> str:
        """Return a date as XMP writes it, with as much of the time and zone as is known, or else ""."""
        if date_number not in self._values:
            return ""
        date = re.fullmatch(r"(\d{4})(\d\d)(\d\d)", "".join(self._texts(date_number)))
        if not date:
            return ""
        moment = "-".join(date.groups())
        time = re.fullmatch(r"(\d\d):?(\d\d):?(\d\d)(.*)", "".join(self._texts(time_number)))
        if not time:
            return moment
        moment += time.expand(r"T\1:\2:\3")
        zone = re.fullmatch(r"([+-]\d\d):?(\d\d)", time[4])
        if zone:
            moment += zone.expand(r"\1:\2")
        return moment


def decode(text: bytes) -> str:
    """Text that names no character set is UTF-8, or in older files Windows' Latin."""
    try:
        return text.decode()
    except UnicodeDecodeError:
        return text.decode("cp1252", "replace")


def tidy_texts(texts: list[str]) -> list[str]:
    """Return the texts without padding and without the blank ones, ready to be stored in XMP."""
    stripped = [text.strip("\0 \r\n") for text in texts]
    return [storable(text) for text in stripped if text]


def with_originals(copies: list[str], originals: list[str]) -> list[str]:
    """Replace each text that is only a lossy copy of an original by that original."""
    exact = set(originals)
    restored = []
    for copy in copies:
        candidates = [] if copy in exact else originals
        restored.append(next((text for text in candidates if _is_lossy_copy(copy, text)), copy))
    return restored


def _is_lossy_copy(copy: str, original: str) -> bool:
    """A copy may be cut short, and have another mark for each letter that its character set lacks."""
    if len(copy.encode()) >= _SHORTEST_CUT:
        original = original[: len(copy)]
    if len(copy) != len(original):
        return False
    return all(mark == letter or not letter.isascii() for mark, letter in zip(copy, original, strict=True))


def _datasets(block: bytes) -> Iterator[tuple[int, int, bytes]]:
    """Yield each record, number and value. In the block, a marker comes first, and a length third."""
    position = 0
    while position + 5 <= len(block) and block[position] == _MARKER:
        start = position + 5
        length = int.from_bytes(block[start - 2 : start])
        if length & _LONG_LENGTH:  # Then the rest is the size of the real length, which follows.
            size = length - _LONG_LENGTH
            length = int.from_bytes(block[start : start + size])
            start += size
        yield block[position + 1], block[position + 2], block[start : start + length]
        position = start + length


def _declared_encoding(escapes: bytes) -> str:
    for letter in _ESCAPE.findall(escapes):
        if letter in _ISO_8859_PARTS:
            return f"iso8859-{_ISO_8859_PARTS[letter]}"
    return ""

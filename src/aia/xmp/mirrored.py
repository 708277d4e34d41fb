"""The fields of IPTC and EXIF that XMP mirrors, as XMP."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from typing import Any

from aia.xmp.document import Xmp, storable
from aia.xmp.lists import FLAT, PATHS, keywords, remove

_FORMS = dict.fromkeys(["dc:title", "dc:description", "dc:rights", "exif:UserComment"], "Alt")
_FORMS |= dict.fromkeys(["dc:creator", "exif:ISOSpeedRatings"], "Seq")
_FORMS |= dict.fromkeys([FLAT, "photoshop:SupplementalCategories"], "Bag")
_IPTC = {
    5: "dc:title", 10: "photoshop:Urgency", 15: "photoshop:Category", 20: "photoshop:SupplementalCategories",
    25: FLAT, 40: "photoshop:Instructions", 80: "dc:creator", 85: "photoshop:AuthorsPosition",
    90: "photoshop:City", 92: "Iptc4xmpCore:Location", 95: "photoshop:State", 100: "Iptc4xmpCore:CountryCode",
    101: "photoshop:Country", 103: "photoshop:TransmissionReference", 105: "photoshop:Headline",
    110: "photoshop:Credit", 115: "photoshop:Source", 116: "dc:rights", 120: "dc:description",
    122: "photoshop:CaptionWriter",
}  # fmt: skip
_IPTC_DATE, _IPTC_TIME = 55, 60
_EXIF = {
    0x10E: "dc:description", 0x13B: "dc:creator", 0x8298: "dc:rights", 0x4746: "xmp:Rating",
    0x10F: "tiff:Make", 0x110: "tiff:Model", 0xA434: "exifEX:LensModel", 0x8827: "exif:ISOSpeedRatings",
}  # fmt: skip
_WINDOWS = {0x9C9B: "dc:title", 0x9C9C: "exif:UserComment", 0x9C9D: "dc:creator", 0x9C9E: FLAT}  # in UTF-16
_RATIONALS = {0x829A: "exif:ExposureTime", 0x829D: "exif:FNumber", 0x920A: "exif:FocalLength"}
# A time, its fraction of a second and its zone.
_TIMES = {"exif:DateTimeOriginal": (0x9003, 0x9291, 0x9011), "xmp:CreateDate": (0x9004, 0x9292, 0x9012)}
_EXIF_DIRECTORY, _GPS_DIRECTORY, _COMMENT = 0x8769, 0x8825, 0x9286

Fields = dict[str, list[str]]


def add_mirrored(xmp: Xmp, iptc: bytes, iptc_digest: bytes | None, exif: Any) -> None:
    """XMP wins over IPTC, and that over EXIF, field by field.

    A program that knows XMP stores a digest of the IPTC. If that no longer fits, a program that does not has
    edited the IPTC since, and its fields win where they are more than a lossy copy.
    """
    edited = bool(iptc_digest) and iptc_digest != hashlib.md5(iptc, usedforsecurity=False).digest()
    for name, items in _iptc_fields(iptc).items():
        held = list(keywords(xmp).values()) if name == FLAT else xmp.get(name)
        if not held or (edited and name in _IPTC.values()):
            originals = xmp.get(name)
            items = [next((text for text in originals if _is_copy(item, text)), item) for item in items]
            if name == FLAT and xmp.get(PATHS):
                remove(xmp, [word for word in held if word.rpartition("|")[2] not in items], items)
            _set(xmp, name, items)
    for name, items in _exif_fields(exif):
        if not (keywords(xmp) if name == FLAT else xmp.get(name)):
            _set(xmp, name, items)


def _set(xmp: Xmp, name: str, items: list[str]) -> None:
    xmp.set(name, [storable(text) for item in items if (text := item.strip("\0 \r\n"))], _FORMS.get(name, ""))


def _is_copy(copy: str, text: str) -> bool:
    """IPTC cuts a long value short, at 32 bytes or more, and may have a ? for a letter that it lacks."""
    is_cut = len(copy.encode()) >= 31
    return (len(copy) == len(text) or (is_cut and len(copy) < len(text))) and all(
        mark == letter or not letter.isascii() for mark, letter in zip(copy, text, strict=False)
    )


def _decoded(text: bytes) -> str:
    """Neither format reliably names its character set; it is UTF-8, or in older files Windows' Latin."""
    try:
        return text.decode()
    except UnicodeDecodeError:
        return text.decode("cp1252", "replace")


def _iptc_fields(block: bytes) -> Fields:
    """A field is 0x1C, its record and number, two bytes of length, and the value."""
    found: dict[int, list[str]] = {}
    at = 0
    while at + 5 <= len(block) and block[at] == 0x1C:
        end = at + 5 + int.from_bytes(block[at + 3 : at + 5])
        if block[at + 1] == 2:
            found.setdefault(block[at + 2], []).append(_decoded(block[at + 5 : end]).strip("\0 "))
        at = end
    fields = {name: found[number] for number, name in _IPTC.items() if number in found}
    if date := re.fullmatch(r"(\d{4})(\d\d)(\d\d)", found.get(_IPTC_DATE, [""])[0]):
        time = re.fullmatch(r"(\d\d)(\d\d)(\d\d)([+-]\d\d)(\d\d)", found.get(_IPTC_TIME, [""])[0])
        fields["photoshop:DateCreated"] = [
            "-".join(date.groups()) + (time.expand(r"T\1:\2:\3\4:\5") if time else "")
        ]
    return fields


def _exif_fields(exif: Any) -> Iterator[tuple[str, list[str]]]:
    """From a `PIL.Image.Exif`, or None. What is damaged ends the list."""
    if exif is None:
        return
    try:
        tags = {number: exif[number] for number in (*_EXIF, *_WINDOWS) if number in exif}
        for number, name in _WINDOWS.items():
            text = bytes(tags.get(number, b"")).decode("utf-16-le", "replace")
            yield name, text.split(";") if _FORMS[name] != "Alt" else [text]
        tags |= exif.get_ifd(_EXIF_DIRECTORY)
        yield from _exif_values(tags)
        yield from _place(exif.get_ifd(_GPS_DIRECTORY))
    except Exception:  # Pillow's reader raises many kinds
        return


def _exif_values(tags: Mapping[int, Any]) -> Iterator[tuple[str, list[str]]]:
    for number, name in _EXIF.items():
        value = tags.get(number)
        if isinstance(value, str | int):  # Pillow reads every text as Latin-1
            text = _decoded(str(value).encode("latin-1", "replace"))
            yield name, text.split(";") if name == "dc:creator" else [text]
    for number, name in _RATIONALS.items():
        if getattr(tags.get(number), "denominator", 0):
            yield name, [f"{tags[number].numerator}/{tags[number].denominator}"]
    for name, numbers in _TIMES.items():
        time, fraction, zone = (str(tags.get(number, "")).strip("\0 :") for number in numbers)
        if found := re.match(r"([1-9]\d{3}):(\d\d):(\d\d) (\d\d:\d\d:\d\d)", time):
            ending = (f".{fraction}" if fraction.isdigit() else "") + (zone if len(zone) == 6 else "")
            yield name, [found.expand(r"\1-\2-\3T\4") + ending]
    comment = tags.get(_COMMENT)
    if isinstance(comment, bytes) and comment.startswith(b"UNICODE\0"):
        order = "be" if comment[8::2].count(0) > comment[9::2].count(0) else "le"
        yield "exif:UserComment", [comment[8:].decode(f"utf-16-{order}", "replace")]
    elif isinstance(comment, bytes) and comment.startswith(b"ASCII\0"):
        yield "exif:UserComment", [_decoded(comment[8:])]


def _place(gps: Mapping[int, Any]) -> Iterator[tuple[str, list[str]]]:
    for name, number in ("exif:GPSLatitude", 2), ("exif:GPSLongitude", 4):
        if number in gps and gps.get(number - 1) in tuple("NSEW"):
            degrees, minutes = divmod(
                sum(float(part) * 60 ** (1 - place) for place, part in enumerate(gps[number])), 60
            )
            yield name, [f"{int(degrees)},{minutes:.7f}{gps[number - 1]}"]
    if getattr(altitude := gps.get(6), "denominator", 0):
        yield "exif:GPSAltitude", [f"{altitude.numerator}/{altitude.denominator}"]  # type: ignore[union-attr]
        yield "exif:GPSAltitudeRef", ["1" if gps.get(5) in (1, b"\1") else "0"]

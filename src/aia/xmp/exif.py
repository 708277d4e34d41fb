"""Reads EXIF, under the names of the XMP properties that mirror it."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any

from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from aia.xmp.iptc import Fields, decode, tidy_texts

Tags = dict[int, Any]

_TEXTS = {
    Base.ImageDescription: "dc:description",
    Base.Artist: "dc:creator",
    Base.Copyright: "dc:rights",
    Base.Rating: "xmp:Rating",
    Base.Make: "tiff:Make",
    Base.Model: "tiff:Model",
    Base.LensModel: "exifEX:LensModel",
    Base.ISOSpeedRatings: "exif:ISOSpeedRatings",
}
_FRACTIONS = {
    Base.ExposureTime: "exif:ExposureTime",
    Base.FNumber: "exif:FNumber",
    Base.FocalLength: "exif:FocalLength",
}
_TIME_ZONE_OFFSET = 0x882A
_MAIN_TAGS = (*_TEXTS, Base.XPTitle, Base.XPComment, Base.XPAuthor, Base.XPKeywords, Base.DateTimeOriginal)
_ZONE_HINTS = (
    Base.MakerNote,
    Base.OffsetTime,
    Base.OffsetTimeOriginal,
    Base.OffsetTimeDigitized,
    _TIME_ZONE_OFFSET,
)
_BELOW_SEA_LEVEL = (1, b"\1")


class Exif:
    """A photo's EXIF, which is parsed only as far as it is asked for. What is damaged counts as missing."""

    def __init__(self, load: Callable[[], Image.Exif]) -> None:
        self._load = load

    @classmethod
    def of_block(cls, block: bytes) -> Exif:
        def load() -> Image.Exif:
            parsed = Image.Exif()
            parsed.load(block)
            return parsed

        return cls(load)

    @classmethod
    def of_open_file(cls, parsed: Image.Exif) -> Exif:
        """Read all that is needed at once, since the file will be closed."""
        exif = cls(lambda: parsed)
        exif.fields()
        return exif

    def keywords(self) -> list[str]:
        return tidy_texts(self._windows_text(Base.XPKeywords).split(";"))

    def description(self) -> list[str]:
        return tidy_texts([self._text(Base.ImageDescription)])

    def fields(self) -> Fields:
        """Return all but keywords and dates. What was typed in Windows wins over the camera's tags."""
        if not self._tags and not self._gps:
            return {}
        fields = {name: [self._text(number)] for number, name in _TEXTS.items()}
        for number, name in _FRACTIONS.items():
            fields[name] = [_fraction(self._tags.get(number))]
        fields["dc:title"] = [self._windows_text(Base.XPTitle)]
        fields["dc:creator"] = (self._windows_text(Base.XPAuthor) or self._text(Base.Artist)).split(";")
        fields["exif:UserComment"] = [self._windows_text(Base.XPComment) or self._comment()]
        fields |= self._place()
        return {name: tidy_texts(texts) for name, texts in fields.items() if any(texts)}

    def taken(self) -> str:
        return self._moment(Base.DateTimeOriginal, Base.SubsecTimeOriginal, Base.OffsetTimeOriginal)

    def digitised(self) -> str:
        return self._moment(Base.DateTimeDigitized, Base.SubsecTimeDigitized, Base.OffsetTimeDigitized)

    def may_tell_zone(self) -> bool:
        """Tell whether a program could work out a time zone from more than a date's own offset."""
        return GPS.GPSTimeStamp in self._gps or any(number in self._tags for number in _ZONE_HINTS)

    @cached_property
    def _parsed(self) -> Image.Exif:
        try:
            return self._load()
        except Exception:  # Pillow's reader raises many kinds.
            return Image.Exif()

    @cached_property
    def _main(self) -> Tags:
        tags = {}
        present = set(self._parsed)
        for number in present.intersection(_MAIN_TAGS):
            with suppress(Exception):
                tags[number] = self._parsed[number]
        return tags

    @cached_property
    def _tags(self) -> Tags:
        return self._main | self._directory(IFD.Exif)

    @cached_property
    def _gps(self) -> Tags:
        return self._directory(IFD.GPSInfo)

    def _directory(self, number: int) -> Tags:
        try:
            return self._parsed.get_ifd(number)
        except Exception:
            return {}

    def _text(self, number: int) -> str:
        value = self._tags.get(number)
        if not isinstance(value, str | int):
            return ""
        return decode(str(value).encode("latin-1", "replace"))  # Pillow reads every text as Latin-1.

    def _windows_text(self, number: int) -> str:
        try:
            return bytes(tuple(self._main.get(number, b""))).decode("utf-16-le", "replace").strip("\0 ")
        except TypeError, ValueError:
            return ""

    def _comment(self) -> str:
        """The first eight bytes of a comment name its encoding, but not the order of its bytes."""
        comment = self._tags.get(Base.UserComment)
        if not isinstance(comment, bytes):
            return ""
        text = comment[8:]
        if comment.startswith(b"ASCII\0"):
            return decode(text)
        if comment.startswith(b"UNICODE\0"):
            is_big_endian = text[::2].count(0) > text[1::2].count(0)
            return text.decode("utf-16-be" if is_big_endian else "utf-16-le", "replace")
        return ""

    def _moment(self, time_tag: int, fraction_tag: int, zone_tag: int) -> str:
        """Return a time as XMP writes it, or "" if there is none."""
        if time_tag not in self._tags:
            return ""
        time = re.match(r"([1-9]\d{3}):(\d\d):(\d\d) (\d\d:\d\d:\d\d)", self._text(time_tag))
        if not time:
            return ""
        moment = time.expand(r"\1-\2-\3T\4")
        fraction = self._text(fraction_tag).strip("\0 ")
        if fraction.isdigit():
            moment += f".{fraction}"
        zone = re.match(r"[+-]\d\d:\d\d", self._text(zone_tag))
        if zone:
            moment += zone[0]
        return moment

    def _place(self) -> Fields:
        gps = self._gps
        fields = {
            "exif:GPSLatitude": [_angle(gps.get(GPS.GPSLatitude), gps.get(GPS.GPSLatitudeRef))],
            "exif:GPSLongitude": [_angle(gps.get(GPS.GPSLongitude), gps.get(GPS.GPSLongitudeRef))],
        }
        altitude = _fraction(gps.get(GPS.GPSAltitude))
        if altitude:
            fields["exif:GPSAltitude"] = [altitude]
            fields["exif:GPSAltitudeRef"] = ["1" if gps.get(GPS.GPSAltitudeRef) in _BELOW_SEA_LEVEL else "0"]
        return fields


def _fraction(value: Any) -> str:
    if not getattr(value, "denominator", 0):
        return ""
    return f"{value.numerator}/{value.denominator}"


def _angle(parts: Any, direction: Any) -> str:
    """Turn degrees, minutes and seconds into XMP's degrees and minutes."""
    if direction not in ("N", "S", "E", "W"):
        return ""
    try:
        in_minutes = sum(float(part) * 60 ** (1 - place) for place, part in enumerate(parts))
        degrees, minutes = divmod(in_minutes, 60)
        return f"{int(degrees)},{minutes:.7f}{direction}"
    except TypeError, ValueError, ArithmeticError:
        return ""

"""What a photo's metadata says of when and where it was taken, and of whom."""

import re

from aia.xmp.dates import TAKEN
from aia.xmp.document import Xmp, tag_of
from aia.xmp.photo_files import PhotoFiles

_DAY = re.compile(r"(?!0000)\d{4}-\d\d-\d\d")
_PLACES = "photoshop:City", "photoshop:State", "photoshop:Country", "Iptc4xmpCore:Location"
_IPTC_EXTENSION = "{http://iptc.org/std/Iptc4xmpExt/2008-02-29/}"
_NAMING_TAGS = (
    *map(tag_of, _PLACES),
    f"{_IPTC_EXTENSION}LocationCreated",
    f"{_IPTC_EXTENSION}LocationShown",
    f"{_IPTC_EXTENSION}PersonInImage",
    "{http://www.metadataworkinggroup.com/schemas/regions/}Regions",
    "{http://ns.microsoft.com/photo/1.2/}RegionInfo",
    "{http://ns.acdsee.com/regions/}Regions",
)
_KINDS_OF_REGION = frozenset({"Face", "Pet", "Focus", "BarCode"})


def capture_day(files: PhotoFiles) -> str:
    """Return a day such as 2024-05-06, or "" if it is unknown. A sidecar may correct the camera's."""
    dates = [date for sidecar in files.sidecars for name in TAKEN for date in sidecar.xmp.get(name)]
    for name in TAKEN:
        dates += files.photo.fields.get(name) or files.photo.xmp.get(name)
    for date in dates:
        if day := _DAY.match(date):
            return day[0]
    return ""


def proper_names(files: PhotoFiles) -> set[str]:
    """Return the texts in the photo's face regions and location fields."""
    names = {text for name in _PLACES for text in files.photo.fields.get(name, [])}
    for xmp in (files.photo.xmp, *(sidecar.xmp for sidecar in files.sidecars)):
        names.update(_named_in(xmp))
    return names - _KINDS_OF_REGION


def _named_in(xmp: Xmp) -> list[str]:
    properties = xmp.properties()
    return [text for tag in _NAMING_TAGS if tag in properties for text in properties[tag].texts()]

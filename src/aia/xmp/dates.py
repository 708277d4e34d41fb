"""When a photo was taken and digitised, from all the places that say so.

Dates are texts as XMP writes them, such as ``2024-05-06T07:08:09.5+02:00``, and "" if they are unknown.
"""

import re

from aia.xmp.blocks import Blocks
from aia.xmp.iptc import Fields

TAKEN = ("photoshop:DateCreated", "exif:DateTimeOriginal")
_DIGITISED = ("xmp:CreateDate", "exif:DateTimeDigitized")
DATE_PROPERTIES = (*TAKEN, *_DIGITISED, "exif:GPSTimeStamp")

_ZONE = re.compile(r"(?<=\d\d:\d\d)(\.\d+)?(?P<zone>Z|[+-]\d\d:\d\d)$")


def date_fields(blocks: Blocks) -> Fields:
    """Return the dates that take the place of the XMP's, or that it lacks."""
    exif = blocks.exif
    iptc = blocks.iptc
    taken = _reconcile(blocks, TAKEN, exif.taken(), "exif:DateTimeOriginal", iptc.taken())
    digitised = _reconcile(blocks, _DIGITISED, exif.digitised(), "xmp:CreateDate", iptc.digitised())
    return taken | digitised


def may_lose_zone(fields: Fields, blocks: Blocks, is_raw: bool) -> bool:
    """Tell whether the camera's date has no time zone, while a program might find one in the photo.

    Immich takes the zone from wherever it takes the date. Every RAW file has maker notes that may hold one.
    """
    dates = fields.get("exif:DateTimeOriginal") or fields.get("xmp:CreateDate") or [""]
    if _zone(dates[0]):
        return False
    if is_raw:
        return True
    if not (blocks.exif.taken() or blocks.exif.digitised()):
        return False
    return blocks.exif.may_tell_zone() or bool(_zone(blocks.iptc.taken()))


def _reconcile(blocks: Blocks, names: tuple[str, ...], in_exif: str, exif_name: str, in_iptc: str) -> Fields:
    """EXIF goes first, as in ExifTool's MWG module. XMP is next, unless the IPTC is newer.

    Programs differ in which of the properties `names` they believe, so all that are there get the same date.
    """
    in_xmp = {name: blocks.xmp.get(name)[0] for name in names if blocks.xmp.get(name)}
    is_iptc_newer = bool(in_iptc) and blocks.iptc.is_newer_than_xmp()
    if is_iptc_newer:
        date = _most_precise([in_exif, in_iptc, *in_xmp.values()])
    else:
        date = _most_precise([in_exif, *in_xmp.values(), in_iptc])
    outdated = [name for name, old in in_xmp.items() if in_exif or is_iptc_newer or date.startswith(old)]
    if in_exif:
        outdated.append(exif_name)
    if in_iptc:
        outdated.append(names[0])
    return {name: [date] for name in outdated}


def _most_precise(dates: list[str]) -> str:
    """Return the first date, with the time and the zone that later ones add to the same moment."""
    best = ""
    for date in dates:
        if _zone(best):
            break
        if date.startswith(best):
            best = date
        elif _to_the_second(date) == _to_the_second(best):
            best += _zone(date)
    return best


def _zone(date: str) -> str:
    found = _ZONE.search(date)
    return found["zone"] if found else ""


def _to_the_second(date: str) -> str:
    return date[: len("2024-05-06T07:08:09")]

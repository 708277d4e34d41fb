"""Tells by their traces which programs have saved an XMP document."""

from aia.xmp.document import Xmp, tag_of


def last_saved_by_exiftool(xmp: Xmp) -> bool:
    """Immich saves through ExifTool too."""
    return "ExifTool" in xmp.toolkit


def is_as_exiftool_left_it(content: bytes) -> bool:
    """ExifTool puts attributes in single quotes, and aia turns them into double ones when it writes."""
    return b"x:xmptk='Image::ExifTool" in content


def last_saved_by_lightroom(xmp: Xmp) -> bool:
    return "Adobe" in xmp.toolkit and ever_saved_by_lightroom(xmp)


def ever_saved_by_lightroom(xmp: Xmp) -> bool:
    history = xmp.properties().get(tag_of("xmpMM:History"))
    programs = xmp.get("xmp:CreatorTool") + (history.texts() if history else [])
    return any("Lightroom" in program for program in programs)


def last_saved_by_darktable(xmp: Xmp) -> bool:
    return "Exiv2" in xmp.toolkit and ever_saved_by_darktable(xmp)


def ever_saved_by_darktable(xmp: Xmp) -> bool:
    return "darktable:xmp_version" in xmp


def last_saved_with_levels(xmp: Xmp) -> bool:
    """Lightroom and darktable put every level of a path in the flat list, unasked."""
    return last_saved_by_lightroom(xmp) or last_saved_by_darktable(xmp)


def ever_saved_by_digikam(xmp: Xmp) -> bool:
    """Immich writes digiKam's own list too, but not Microsoft's."""
    has_microsofts = "MicrosoftPhoto:LastKeywordXMP" in xmp or "microsoft:LastKeywordXMP" in xmp
    return has_microsofts and "digiKam:TagsList" in xmp


def may_have_listed_levels(xmp: Xmp) -> bool:
    """digiKam puts only the last level of a path in the flat list, and drops the others from it."""
    return not ever_saved_by_digikam(xmp) or ever_saved_by_darktable(xmp) or last_saved_by_lightroom(xmp)


def may_have_read_one_list(xmp: Xmp) -> bool:
    """Tell whether darktable or digiKam may have made the last change. Lightroom reads all of its lists."""
    return (ever_saved_by_darktable(xmp) or ever_saved_by_digikam(xmp)) and not last_saved_by_lightroom(xmp)

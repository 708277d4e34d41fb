"""Keeps a photo's descriptive metadata in a sidecar that aia made, since programs then read only that."""

import zlib

from aia.xmp.document import NAMESPACES, Property, Xmp, tag_of
from aia.xmp.lists import KEYWORD_PROPERTIES

# What describes the file, its extra pictures and videos, or edits that its pixels already show.
_OF_THE_FILE = (
    "{http://ns.google.com/photos/", "{http://ns.adobe.com/hdr-gain-map/", "{http://ns.apple.com/HDR",
    "{http://ns.apple.com/pixeldatainfo/", "{http://ns.apple.com/depthData/", "{http://ns.apple.com/portrait",
    "{http://ns.apple.com/semanticSegmentationMatte/", "{http://ns.apple.com/adjustment-settings/",
    "{http://ns.adobe.com/xmp/note/", "{http://ns.adobe.com/xap/1.0/mm/", "{http://ns.adobe.com/camera-raw-",
    "{http://darktable.sf.net/}", "{http://ns.oplus.com/", "{http://ns.xiaomi.com/",
    *map(tag_of, (
        "dc:format", "xmp:Thumbnails", "photoshop:ColorMode", "photoshop:ICCProfile",
        "photoshop:LegacyIPTCDigest", "photoshop:DocumentAncestors", "photoshop:EmbeddedXMPDigest",
        "exif:Pixel", "exif:ColorSpace", "exif:NativeDigest", "exif:MakerNote", "tiff:",
    )),
)  # fmt: skip
_DESCRIPTIVE_ALL_THE_SAME = frozenset({
    "{http://darktable.sf.net/}colorlabels",
    *map(tag_of, ("tiff:Make", "tiff:Model", "tiff:Artist", "tiff:Copyright", "tiff:ImageDescription")),
})  # fmt: skip
_KEYWORDS = frozenset(map(tag_of, KEYWORD_PROPERTIES))
_RECORD = f"{{{NAMESPACES['aia']}}}"


def other_properties(xmp: Xmp) -> dict[str, Property]:
    """All but the keywords and aia's record."""
    found = xmp.properties().items()
    return {tag: value for tag, value in found if tag not in _KEYWORDS and not tag.startswith(_RECORD)}


def descriptive(xmp: Xmp) -> dict[str, Property]:
    found = other_properties(xmp).items()
    return {
        tag: value
        for tag, value in found
        if tag in _DESCRIPTIVE_ALL_THE_SAME or not tag.startswith(_OF_THE_FILE)
    }


def copy_keywords(photo: Xmp, sidecar: Xmp) -> None:
    for tag, value in photo.properties().items():
        if tag in _KEYWORDS:
            sidecar.put(tag, value)


def follow_photo(photo: Xmp, sidecar: Xmp, digests: str) -> str:
    """Carry over what the photo has gained or changed since `digests`, unless the sidecar has its own value.

    Returns the digests of now. Without earlier ones, that fills in whatever the sidecar lacks.
    """
    wanted = descriptive(photo)
    now = _digests(wanted)
    if now == digests:
        return now
    held, before = other_properties(sidecar), dict(item.partition("=")[::2] for item in digests.split())
    for tag in dict.fromkeys([*wanted, *held]):
        then = before.get(_digest([tag]))
        is_untouched = then == (_digest(held[tag].texts()) if tag in held else None)
        if is_untouched and then != (_digest(wanted[tag].texts()) if tag in wanted else None):
            sidecar.put(tag, wanted.get(tag))
    return now


def holds_only_copies(photo: Xmp, sidecar: Xmp) -> bool:
    copies = descriptive(photo)
    return all(
        tag in copies and copies[tag].texts() == value.texts()
        for tag, value in other_properties(sidecar).items()
    )


def _digests(properties: dict[str, Property]) -> str:
    return " ".join(f"{_digest([tag])}={_digest(value.texts())}" for tag, value in properties.items())


def _digest(texts: list[str]) -> str:
    return f"{zlib.crc32(repr(texts).encode()):x}"

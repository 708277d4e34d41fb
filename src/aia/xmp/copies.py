"""Keeps a photo's descriptive metadata in a sidecar that aia made, since programs then read only that."""

import zlib

from aia.xmp.document import Property, Xmp, tag_of
from aia.xmp.embedded import Embedded, other_properties

# How the tags start that describe the file, its extra pictures and videos, or edits that its pixels show.
_OF_THE_FILE = (
    "{http://ns.google.com/photos/",
    "{http://ns.adobe.com/hdr-gain-map/",
    "{http://ns.adobe.com/camera-raw-",
    "{http://ns.apple.com/HDR",
    "{http://ns.apple.com/pixeldatainfo/",
    "{http://ns.apple.com/depthData/",
    "{http://ns.apple.com/portrait",
    "{http://ns.apple.com/semanticSegmentationMatte/",
    "{http://ns.apple.com/adjustment-settings/",
    "{http://ns.oplus.com/",
    "{http://ns.xiaomi.com/",
    tag_of("darktable:"),
    tag_of("tiff:"),
    tag_of("xmpMM:"),
    tag_of("xmpNote:"),
    tag_of("dc:format"),
    tag_of("exif:ColorSpace"),
    tag_of("exif:MakerNote"),
    tag_of("exif:NativeDigest"),
    tag_of("exif:Pixel"),
    tag_of("photoshop:ColorMode"),
    tag_of("photoshop:DocumentAncestors"),
    tag_of("photoshop:EmbeddedXMPDigest"),
    tag_of("photoshop:ICCProfile"),
    tag_of("photoshop:LegacyIPTCDigest"),
    tag_of("photoshop:SidecarForExtension"),
    tag_of("xmp:Thumbnails"),
)
_DESCRIPTIVE_ALL_THE_SAME = {
    tag_of("darktable:colorlabels"),
    tag_of("tiff:Artist"),
    tag_of("tiff:Copyright"),
    tag_of("tiff:ImageDescription"),
    tag_of("tiff:Make"),
    tag_of("tiff:Model"),
}


def descriptive(photo: Embedded) -> dict[str, Property]:
    return {
        tag: value
        for tag, value in photo.properties.items()
        if tag in _DESCRIPTIVE_ALL_THE_SAME or not tag.startswith(_OF_THE_FILE)
    }


def follow_photo(photo: Embedded, sidecar: Xmp, checksums: str) -> str:
    """Carry over what the photo has gained, changed or lost, unless the sidecar has a value of its own.

    `checksums` describes the photo's properties as they were last time, and the result as they are now.
    """
    in_photo = descriptive(photo)
    now = " ".join(f"{_checksum([tag])}={_checksum(value.texts())}" for tag, value in in_photo.items())
    if now == checksums:
        return now
    before = {}
    for item in checksums.split():
        tag_checksum, _, value_checksum = item.partition("=")
        before[tag_checksum] = value_checksum
    in_sidecar = other_properties(sidecar)
    for tag in in_photo | in_sidecar:
        copied = before.get(_checksum([tag]), "")
        has_own_value = _checksum_of(tag, in_sidecar) != copied
        if has_own_value or _checksum_of(tag, in_photo) == copied:
            continue
        if tag in in_photo:
            sidecar.put(tag, in_photo[tag])
        else:
            sidecar.remove(tag)
    return now


def holds_only_copies(photo: Embedded, sidecar: Xmp) -> bool:
    in_photo = descriptive(photo)
    return all(
        tag in in_photo and in_photo[tag].texts() == value.texts()
        for tag, value in other_properties(sidecar).items()
    )


def _checksum_of(tag: str, properties: dict[str, Property]) -> str:
    return _checksum(properties[tag].texts()) if tag in properties else ""


def _checksum(texts: list[str]) -> str:
    return f"{zlib.crc32(repr(texts).encode()):x}"

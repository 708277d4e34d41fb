"""What a photo says of itself, with its XMP, IPTC and EXIF reconciled.

XMP goes before IPTC, and that before EXIF, field by field. There are two exceptions, which follow the
Metadata Working Group. IPTC goes before XMP if it is newer, and EXIF goes first for dates and the caption.
"""

import re
from copy import copy
from functools import cached_property

from aia._base.extensions import RAW_EXTENSIONS, extension
from aia.errors import ImageError
from aia.xmp.blocks import Blocks, read_blocks
from aia.xmp.dates import DATE_PROPERTIES, date_fields, may_lose_zone
from aia.xmp.document import Form, Property, Xmp, tag_of
from aia.xmp.exif import Exif
from aia.xmp.iptc import Fields, Iptc, with_originals
from aia.xmp.list_writing import KEYWORD_PROPERTIES
from aia.xmp.lists import FLAT, IPTC, Lists
from aia.xmp.record import read_added
from aia.xmp.words import by_key, leaf, union, without

_FORMS = {
    "dc:title": Form.LANGUAGES,
    "dc:description": Form.LANGUAGES,
    "dc:rights": Form.LANGUAGES,
    "exif:UserComment": Form.LANGUAGES,
    "dc:creator": Form.SEQUENCE,
    "exif:ISOSpeedRatings": Form.SEQUENCE,
    "photoshop:SupplementalCategories": Form.BAG,
}
_KEYWORD_TAGS = frozenset(map(tag_of, KEYWORD_PROPERTIES))
_RECORD_TAGS = tag_of("aia:")
# What cameras write in place of a caption. It must not push a real one aside.
_CAMERA_CAPTION = re.compile(
    r".*(digital|still) camera.*|.*\bdsc|<.*>|dcim[\\/].*|default|exif_jpeg\w*|samsung( csc)?", re.IGNORECASE
)


class Embedded:
    """The metadata inside a photo.

    Attributes
    ----------
    xmp : Xmp
    lists : Lists
        Its keywords.
    machines : Words
        The keywords that were copied from a sidecar together with aia's mark.
    """

    def __init__(self, path: str, blocks: Blocks) -> None:
        self.path = path
        self.xmp = blocks.xmp
        self.lists = _keyword_lists(blocks)
        self.machines = union(read_added(blocks.xmp).values())
        self._blocks = blocks

    def with_lists(self, lists: Lists) -> Embedded:
        other = copy(self)
        other.lists = lists
        return other

    @cached_property
    def fields(self) -> Fields:
        """The values from IPTC and EXIF that take the place of the XMP's, or that it lacks."""
        return _text_fields(self._blocks) | date_fields(self._blocks)

    @cached_property
    def properties(self) -> dict[str, Property]:
        """All but the keywords, as XMP. The dates are left out where a copy could lose their time zone."""
        properties = other_properties(self.xmp)
        if self.fields:
            properties |= _as_properties(self.fields, properties)
        if may_lose_zone(self.fields, self._blocks, extension(self.path) in RAW_EXTENSIONS):
            for name in DATE_PROPERTIES:
                properties.pop(tag_of(name), None)
        return properties


class Unreadable(Embedded):
    """Stands for a photo that is damaged. Nothing follows from its lack of keywords."""

    def __init__(self, path: str) -> None:
        super().__init__(path, Blocks(Xmp(), Exif.of_block(b""), Iptc(b"", b"")))


def read_embedded(photo: str) -> Embedded:
    try:
        with open(photo, "rb") as file:
            return Embedded(photo, read_blocks(file))
    except Exception as error:  # Readers raise many kinds, and none may end a batch.
        raise ImageError(photo, getattr(error, "strerror", None) or str(error)) from None


def read_embedded_if_possible(photo: str) -> Embedded:
    try:
        return read_embedded(photo)
    except ImageError:
        return Unreadable(photo)


def other_properties(xmp: Xmp) -> dict[str, Property]:
    """Return all properties but the keywords and aia's record."""
    return {
        tag: value
        for tag, value in xmp.properties().items()
        if tag not in _KEYWORD_TAGS and not tag.startswith(_RECORD_TAGS)
    }


def _keyword_lists(blocks: Blocks) -> Lists:
    lists = Lists.read(blocks.xmp)
    entries = lists.entries.copy()
    in_iptc = by_key(with_originals(blocks.iptc.keywords(), blocks.xmp.get(FLAT)))
    if not lists.keywords:
        names = in_iptc or by_key(blocks.exif.keywords())
        if names:
            entries = {FLAT: names}
    elif in_iptc and blocks.iptc.is_newer_than_xmp():
        deleted = [key for key in lists.keywords if key not in in_iptc and leaf(key) not in in_iptc]
        entries = {name: without(words, deleted) for name, words in entries.items()}
        entries[FLAT] = in_iptc
    if blocks.iptc:
        entries[IPTC] = in_iptc
    return lists if entries == lists.entries else Lists(entries)


def _text_fields(blocks: Blocks) -> Fields:
    xmp = blocks.xmp
    fields = {name: texts for name, texts in blocks.exif.fields().items() if not xmp.get(name)}
    is_iptc_newer = blocks.iptc.is_newer_than_xmp()
    for name, texts in blocks.iptc.fields().items():
        if texts and (is_iptc_newer or not xmp.get(name)):
            fields[name] = with_originals(texts, xmp.get(name))
    caption = blocks.exif.description()
    if caption and not _CAMERA_CAPTION.fullmatch(caption[0]):
        others = xmp.get("dc:description") + fields.get("dc:description", [])
        fields["dc:description"] = with_originals(caption, others)
    return fields


def _as_properties(fields: Fields, in_xmp: dict[str, Property]) -> dict[str, Property]:
    """A new text replaces that of the default language, and the translations stay."""
    mirror = Xmp()
    for name, texts in fields.items():
        form = _FORMS.get(name, Form.SIMPLE)
        tag = tag_of(name)
        if form is Form.LANGUAGES and tag in in_xmp:
            mirror.put(tag, in_xmp[tag])
        before = mirror.get(name)
        if not before:
            mirror.set(name, texts, form)
        elif texts[0] not in before:
            translations = [text for text in before if text != before[0]]
            mirror.set(name, [texts[0], *translations], form)
    return mirror.properties()

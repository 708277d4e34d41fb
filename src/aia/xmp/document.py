"""An XMP document whose lists can be read and changed, while everything else in it stays."""

import re
from copy import deepcopy
from functools import cache
from typing import Any, NamedTuple

from lxml import etree

from aia.errors import InputError

NAMESPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "digiKam": "http://www.digikam.org/ns/1.0/",
    "aia": "urn:aia:xmp/",
    "acdsee": "http://ns.acdsee.com/iptc/1.0/",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "exifEX": "http://cipa.jp/exif/1.0/",
    "Iptc4xmpCore": "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/",
    "mediapro": "http://ns.iview-multimedia.com/mediapro/1.0/",
    "MicrosoftPhoto": "http://ns.microsoft.com/photo/1.0/",
    "microsoft": "http://ns.microsoft.com/photo/1.0",  # as ExifTool spells it
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "tiff": "http://ns.adobe.com/tiff/1.0/",
    "xmp": "http://ns.adobe.com/xap/1.0/",
}
_EMPTY = etree.fromstring(f"""<x:xmpmeta xmlns:x="adobe:ns:meta/">
 <rdf:RDF xmlns:rdf="{NAMESPACES["rdf"]}">
 </rdf:RDF>
</x:xmpmeta>""")


@cache
def tag_of(name: str) -> str:
    prefix, local = name.split(":")
    return f"{{{NAMESPACES[prefix]}}}{local}"


_RDF, _DESCRIPTION, _ABOUT, _ITEM = map(tag_of, ["rdf:RDF", "rdf:Description", "rdf:about", "rdf:li"])
_CONTAINERS = tuple(map(tag_of, ["rdf:Bag", "rdf:Seq", "rdf:Alt"]))
_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
_SYNTAX = f"{{{NAMESPACES['rdf']}}}", _LANGUAGE


def storable(text: str) -> str:
    """The text, with a replacement mark for each character that XML cannot hold."""
    return re.sub("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]", "\ufffd", text)


class Property(NamedTuple):
    node: Any  # its element, or the description that has it as an attribute
    attribute: str | None = None

    def texts(self) -> list[str]:
        """All of its values, sorted: the same in each of the forms in which programs write one property."""
        if self.attribute:
            return [self.node.get(self.attribute).strip()]
        nodes = list(self.node.iter(etree.Element))
        values = [text for node in nodes for tag, text in node.items() if not tag.startswith(_SYNTAX)]
        return sorted(
            filter(None, (text.strip() for text in [*values, *(node.text or "" for node in nodes)]))
        )


class Xmp:
    """Properties are named as ``prefix:name``, with the prefixes of `NAMESPACES`."""

    def __init__(self, content: bytes | None = None, *, salvage: bool = False) -> None:
        """With `salvage`, read what one can of a damaged document, which must not be written back."""
        self.rdf: Any = deepcopy(_EMPTY)[0] if content is None else _parsed(content, salvage)
        self.declared = content is None or content.startswith((b"<?xml", b"\xef\xbb\xbf<?xml"))
        self._read: dict[str, list[str]] = {}  # by tag, until the property changes
        self._tags = (
            set() if content is None else {tag for d in self.rdf for tag in (*d.keys(), *(c.tag for c in d))}
        )

    def __bytes__(self) -> bytes:
        root = self.rdf.getroottree().getroot()
        nodes = [*reversed(list(root.itersiblings(preceding=True))), root, *root.itersiblings()]
        lines = [b'<?xml version="1.0" encoding="UTF-8"?>'] if self.declared else []
        lines += [etree.tostring(node, encoding="UTF-8", xml_declaration=False) for node in nodes]
        return b"\n".join(lines) + b"\n"

    @property
    def names_its_writer(self) -> bool:
        """Other programs sign what they save. aia does not."""
        return bool(self.rdf.getroottree().getroot().attrib)

    def properties(self) -> dict[str, Property]:
        """By ``{namespace}name``."""
        found: dict[str, Property] = {}
        for description in self.rdf.iterchildren(etree.Element):
            found |= {tag: Property(description, tag) for tag in description.attrib if tag.startswith("{")}
            found |= {child.tag: Property(child) for child in description.iterchildren(etree.Element)}
        return {tag: value for tag, value in found.items() if not tag.startswith(_SYNTAX)}

    def put(self, tag: str, value: Property | None) -> None:
        """Give a property another document's value, or remove it."""
        self._clear(tag)
        if value is None:
            return
        namespace = etree.QName(tag).namespace
        prefix = next((prefix for prefix, known in value.node.nsmap.items() if known == namespace), None)
        element = _append(self._description(prefix, namespace), tag)
        if value.attribute:
            element.text = value.node.get(tag)
        else:
            copied = deepcopy(value.node)
            copied.tail = element.tail
            element.getparent().replace(element, copied)

    def get(self, name: str) -> list[str]:
        """A list's items. A simple value, as an element or an attribute, counts as one item."""
        tag = tag_of(name)
        if tag not in self._tags:
            return []
        if tag not in self._read:
            found = []
            for description in self.rdf:
                found.append(description.get(tag) or "")
                for element in description.iterchildren(tag):
                    found += map(_text, list(element.iter(_ITEM)) or [element])
            self._read[tag] = [text for text in found if text]
        return self._read[tag].copy()

    def set(self, name: str, items: list[str], form: str = "Bag") -> None:
        """Make a list hold these items, touching only those that differ. No items remove the property.

        A new property has the `form` Bag, Seq or Alt, or "" for a simple value.
        """
        before = self.get(name)
        if items == before:
            return
        tag, prefix = tag_of(name), name.partition(":")[0]
        container = self._clear(tag, keep_list=bool(items and form))
        if not items:
            return
        if container is None:
            element = _append(self._description(prefix, NAMESPACES[prefix]), tag)
            if not form:
                element.text = items[0]
                return
            container = _append(element, tag_of(f"rdf:{form}"))
        wanted, kept = dict.fromkeys(items), set()
        for item in list(container.iterchildren(_ITEM)):
            if _text(item) in wanted:
                kept.add(_text(item))
            else:
                _remove(item)
        for text in wanted:
            if text not in kept:
                item = _append(container, _ITEM)
                item.text = text
                if form == "Alt":
                    item.set(_LANGUAGE, "x-default")

    def _clear(self, tag: str, keep_list: bool = False) -> Any:
        """Remove a property wherever it stands; or all but its first list, which is returned."""
        container = None
        self._read.pop(tag, None)
        if tag not in self._tags:
            self._tags.add(tag)  # it is about to be written
            return None
        for description in list(self.rdf.iterchildren(etree.Element)):
            description.attrib.pop(tag, None)
            for element in list(description.iterchildren(tag)):
                found = next(element.iterchildren(*_CONTAINERS), None)
                if keep_list and container is None and found is not None:
                    container = found
                else:
                    _remove(element)
                    if not len(description) and set(description.attrib) <= {_ABOUT}:
                        _remove(description)
        return container

    def _description(self, prefix: str | None, namespace: str) -> Any:
        """One that declares the namespace. All of a document's must be about the same thing."""
        descriptions = list(self.rdf.iterchildren(_DESCRIPTION))
        for description in descriptions:
            if namespace in description.nsmap.values():
                return description
        description = _append(self.rdf, _DESCRIPTION, {prefix: namespace})
        description.set(_ABOUT, descriptions[0].get(_ABOUT, "") if descriptions else "")
        return description


def _parsed(content: bytes, salvage: bool) -> Any:
    """The rdf:RDF element."""
    parser = etree.XMLParser(resolve_entities=False, no_network=True, strip_cdata=False, recover=salvage)
    try:
        # Programs pad the file so that it can grow in place. In UTF-16 a zero may be half of a character.
        root = etree.fromstring(content if b"\0" in content[:4] else content.rstrip(b"\0 \r\n"), parser)
    except etree.XMLSyntaxError as error:
        raise InputError(f"not valid XML ({error.msg})") from None
    if root is not None and root.getroottree().docinfo.doctype:
        raise InputError("XMP may not declare a document type or entities")
    rdf = None if root is None else next(root.iter(_RDF), None)
    if rdf is None and root is not None and root.tag == "{adobe:ns:meta/}xmpmeta" and not len(root):
        rdf = _append(root, _RDF, {"rdf": NAMESPACES["rdf"]})
    if rdf is None:
        raise InputError("not XMP: it has no rdf:RDF element")
    return rdf


def _text(element: Any) -> str:
    return ("".join(element.itertext()) if len(element) else element.text or "").strip()


def _append(parent: Any, tag: str, namespaces: dict[Any, str] | None = None) -> Any:
    """A last child, on a line of its own."""
    last = next(parent.iterchildren(reversed=True), None)
    indent = "\n" + " " * len(list(parent.iterancestors()))
    if last is not None:
        last.tail = indent + " "
    else:
        parent.text = indent + " "
    child = etree.SubElement(parent, tag, nsmap=namespaces)
    child.tail = indent
    return child


def _remove(element: Any) -> None:
    if element.getnext() is None and element.getprevious() is not None:
        element.getprevious().tail = element.tail
    element.getparent().remove(element)

"""An XMP document whose properties can be read and changed, while everything else in it stays."""

import re
from copy import deepcopy
from enum import StrEnum
from functools import cache
from typing import Any, NamedTuple

from lxml import etree

from aia.errors import InputError

Element = Any  # lxml has no type annotations.

NAMESPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "digiKam": "http://www.digikam.org/ns/1.0/",
    "aia": "urn:aia:xmp/",
    "acdsee": "http://ns.acdsee.com/iptc/1.0/",
    "darktable": "http://darktable.sf.net/",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "exifEX": "http://cipa.jp/exif/1.0/",
    "Iptc4xmpCore": "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/",
    "mediapro": "http://ns.iview-multimedia.com/mediapro/1.0/",
    "MicrosoftPhoto": "http://ns.microsoft.com/photo/1.0/",
    "microsoft": "http://ns.microsoft.com/photo/1.0",  # ExifTool spells it without the last slash.
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "tiff": "http://ns.adobe.com/tiff/1.0/",
    "xmp": "http://ns.adobe.com/xap/1.0/",
    "xmpMM": "http://ns.adobe.com/xap/1.0/mm/",
    "xmpNote": "http://ns.adobe.com/xmp/note/",
}


@cache
def tag_of(name: str) -> str:
    """Turn ``prefix:name`` into ``{namespace}name``."""
    prefix, local_name = name.split(":")
    return f"{{{NAMESPACES[prefix]}}}{local_name}"


class Form(StrEnum):
    """How a property holds its values. That of a list is the name of its container."""

    SIMPLE = ""
    BAG = "Bag"
    SEQUENCE = "Seq"
    LANGUAGES = "Alt"


_RDF = tag_of("rdf:RDF")
_DESCRIPTION = tag_of("rdf:Description")
_ABOUT = tag_of("rdf:about")
_ITEM = tag_of("rdf:li")
_CONTAINERS = (tag_of("rdf:Bag"), tag_of("rdf:Seq"), tag_of("rdf:Alt"))
_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
_SYNTAX = (tag_of("rdf:"), _LANGUAGE)
_DECLARATION = b'<?xml version="1.0" encoding="UTF-8"?>'
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_EMPTY = etree.fromstring(f"""<x:xmpmeta xmlns:x="adobe:ns:meta/">
 <rdf:RDF xmlns:rdf="{NAMESPACES["rdf"]}">
 </rdf:RDF>
</x:xmpmeta>""")

# How far each kind of element is indented.
_RDF_DEPTH = 1
_DESCRIPTION_DEPTH = 2
_PROPERTY_DEPTH = 3
_CONTAINER_DEPTH = 4
_ITEM_DEPTH = 5


def storable(text: str) -> str:
    """Return the text with a replacement mark for each character that XML cannot hold."""
    return _NOT_IN_XML.sub("\ufffd", text)


class ElementProperty(NamedTuple):
    node: Element

    def texts(self) -> list[str]:
        """Return all of its values, sorted. They are the same in each form in which programs write it."""
        texts = []
        for element in self.node.iter(etree.Element):
            texts.append(element.text or "")
            texts += [text for tag, text in element.items() if not tag.startswith(_SYNTAX)]
        return sorted(filter(None, map(str.strip, texts)))

    def copy_to(self, placeholder: Element) -> None:
        copy = deepcopy(self.node)
        copy.tail = placeholder.tail
        placeholder.getparent().replace(placeholder, copy)


class AttributeProperty(NamedTuple):
    node: Element  # The description that has the attribute.
    tag: str

    def texts(self) -> list[str]:
        return [self.node.get(self.tag).strip()]

    def copy_to(self, placeholder: Element) -> None:
        placeholder.text = self.node.get(self.tag)


Property = ElementProperty | AttributeProperty


class Xmp:
    """A parsed document, or without `content` an empty one.

    Properties are named as ``prefix:name``, with the prefixes of `NAMESPACES`. With `salvage`, as much as
    possible is read of a damaged document, which must then not be written back.
    """

    def __init__(self, content: bytes | None = None, *, salvage: bool = False) -> None:
        if content is None:
            self._rdf = deepcopy(_EMPTY)[0]
            self._has_declaration = True
        else:
            self._rdf = _parse(content, salvage)
            self._has_declaration = content.startswith((b"<?xml", b"\xef\xbb\xbf<?xml"))
        self.is_changed = False
        self._values: dict[str, list[str]] = {}  # Of the properties that were read, until they change.
        self._tags: set[str] = set()
        for description in self._descriptions():
            self._tags.update(description.keys())
            self._tags.update([child.tag for child in description])

    def __bytes__(self) -> bytes:
        root = self._rdf.getroottree().getroot()
        before = reversed(list(root.itersiblings(preceding=True)))
        lines = [_DECLARATION] if self._has_declaration else []
        for node in (*before, root, *root.itersiblings()):
            lines.append(etree.tostring(node, encoding="UTF-8", xml_declaration=False))
        return b"\n".join(lines) + b"\n"

    def __contains__(self, name: str) -> bool:
        """Tell whether the property is there, even if it is empty."""
        return tag_of(name) in self._tags

    @property
    def toolkit(self) -> str:
        """The library that saved the document last. aia leaves this as it is, and does not name itself."""
        return " ".join(self._rdf.getroottree().getroot().values())

    def properties(self) -> dict[str, Property]:
        """Return all properties by their tags."""
        found: dict[str, Property] = {}
        for description in self._descriptions():
            for tag in description.attrib:
                if tag.startswith("{") and not tag.startswith(_SYNTAX):
                    found[tag] = AttributeProperty(description, tag)
            for child in description.iterchildren(etree.Element):
                if not child.tag.startswith(_SYNTAX):
                    found[child.tag] = ElementProperty(child)
        return found

    def get(self, name: str) -> list[str]:
        """Return a list's items. A simple value, as an element or an attribute, counts as one item."""
        tag = tag_of(name)
        if tag not in self._tags:
            return []
        if tag not in self._values:
            texts = []
            for description in self._descriptions():
                texts.append(description.get(tag, ""))
                for element in description.iterchildren(tag):
                    texts += map(_text, list(element.iter(_ITEM)) or [element])
            self._values[tag] = list(filter(None, texts))
        return self._values[tag].copy()

    def set(self, name: str, items: list[str], form: Form = Form.BAG) -> None:
        """Make a property hold these items, touching only those that differ. No items remove it."""
        if items == self.get(name):
            return
        if not items:
            self.remove(tag_of(name))
        elif form == Form.SIMPLE:
            self.remove(tag_of(name))
            self._new_property(tag_of(name), name.partition(":")[0]).text = items[0]
        else:
            _fill(self._container(name, form), items, form)

    def set_empty(self, name: str, form: Form) -> None:
        """Make a list say that it holds nothing."""
        if name not in self or self.get(name):
            container = self._container(name, form)
            del container[:]
            container.text = None  # ExifTool would take white space for a value.

    def put(self, tag: str, value: Property) -> None:
        """Give a property the value that it has in another document."""
        self.remove(tag)
        namespace = etree.QName(tag).namespace
        prefixes = {known: prefix for prefix, known in value.node.nsmap.items()}
        value.copy_to(self._new_property(tag, prefixes.get(namespace)))

    def remove(self, tag: str) -> None:
        if tag in self._tags:
            self._remove_all_but(tag, None)
            self._tags.remove(tag)

    def _descriptions(self) -> list[Element]:
        return list(self._rdf.iterchildren(etree.Element))

    def _container(self, name: str, form: Form) -> Element:
        """Return the element that is to hold a list's items, and remove the property from anywhere else."""
        tag = tag_of(name)
        if tag in self._tags:
            for element in self._rdf.iterfind(f"*/{tag}"):
                for container in element.iterchildren(*_CONTAINERS):
                    self._remove_all_but(tag, element)
                    return container
            self.remove(tag)
        element = self._new_property(tag, name.partition(":")[0])
        return _append(element, tag_of(f"rdf:{form}"), _CONTAINER_DEPTH)

    def _remove_all_but(self, tag: str, spared: Element) -> None:
        self.is_changed = True
        self._values.pop(tag, None)
        for description in self._descriptions():
            description.attrib.pop(tag, None)
            for element in list(description.iterchildren(tag)):
                if element is spared:
                    continue
                _remove(element)
                if len(description) == 0 and set(description.attrib) <= {_ABOUT}:
                    _remove(description)

    def _new_property(self, tag: str, prefix: str | None) -> Element:
        self.is_changed = True
        self._tags.add(tag)
        namespace = tag[1:].partition("}")[0]
        return _append(self._description_for(namespace, prefix), tag, _PROPERTY_DEPTH)

    def _description_for(self, namespace: str, prefix: str | None) -> Element:
        """Find or make a description that declares the namespace."""
        descriptions = list(self._rdf.iterchildren(_DESCRIPTION))
        for description in reversed(descriptions):
            if namespace in description.nsmap.values():
                return description
        # All descriptions of a document must be about the same thing.
        about = descriptions[0].get(_ABOUT, "") if descriptions else ""
        description = _append(self._rdf, _DESCRIPTION, _DESCRIPTION_DEPTH, {prefix: namespace})
        description.set(_ABOUT, about)
        return description


def _parse(content: bytes, salvage: bool) -> Element:
    """Return the rdf:RDF element."""
    # Programs pad the file so that it can grow in place. In UTF-16 a zero may be half of a character.
    if b"\0" not in content[:4]:
        content = content.rstrip(b"\0 \r\n")
    parser = etree.XMLParser(resolve_entities=False, no_network=True, strip_cdata=False, recover=salvage)
    try:
        root = etree.fromstring(content, parser)
    except etree.XMLSyntaxError as error:
        raise InputError(f"not valid XML ({error.msg})") from None
    if root is None:
        raise InputError("not valid XML")
    if root.getroottree().docinfo.doctype:
        raise InputError("XMP may not declare a document type or entities")
    if root.tag == _EMPTY.tag and len(root) == 0:
        return _append(root, _RDF, _RDF_DEPTH, {"rdf": NAMESPACES["rdf"]})
    rdf = next(root.iter(_RDF), None)
    if rdf is None:
        raise InputError("not XMP: it has no rdf:RDF element")
    return rdf


def _fill(container: Element, items: list[str], form: Form) -> None:
    missing = dict.fromkeys(items)
    wanted = set(items)
    for element in list(container.iterchildren(_ITEM)):
        text = _text(element)
        missing.pop(text, None)
        if text not in wanted:
            _remove(element)
    for text in missing:
        element = _append(container, _ITEM, _ITEM_DEPTH)
        element.text = text
        if form == Form.LANGUAGES:  # The default language must come first.
            element.set(_LANGUAGE, "x-default")
            container.insert(0, element)


def _text(element: Element) -> str:
    if len(element):
        return "".join(element.itertext()).strip()
    return (element.text or "").strip()


def _append(parent: Element, tag: str, depth: int, namespaces: dict[Any, str] | None = None) -> Element:
    """Add a last child, on a line of its own."""
    child = etree.SubElement(parent, tag, nsmap=namespaces)
    indent = "\n" + " " * depth
    previous = child.getprevious()
    if previous is None:
        parent.text = indent
    else:
        previous.tail = indent
    child.tail = indent[:-1]
    return child


def _remove(element: Element) -> None:
    previous = element.getprevious()
    if previous is not None and element.getnext() is None:
        previous.tail = element.tail
    element.getparent().remove(element)

"""An XMP document whose lists can be read and changed, while everything else in it stays."""

import re
from collections.abc import Iterable
from typing import Any

from lxml import etree

from aia.errors import InputError

NAMESPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "digiKam": "http://www.digikam.org/ns/1.0/",
    "aia": "urn:aia:xmp/",
}
_EMPTY = f"""<x:xmpmeta xmlns:x="adobe:ns:meta/">
 <rdf:RDF xmlns:rdf="{NAMESPACES["rdf"]}">
 </rdf:RDF>
</x:xmpmeta>""".encode()


def _tag(name: str) -> str:
    prefix, local = name.split(":")
    return f"{{{NAMESPACES[prefix]}}}{local}"


_RDF, _DESCRIPTION, _ABOUT, _ITEM = map(_tag, ["rdf:RDF", "rdf:Description", "rdf:about", "rdf:li"])
_CONTAINERS = tuple(map(_tag, ["rdf:Bag", "rdf:Seq", "rdf:Alt"]))


def storable(text: str) -> str:
    """The text, with a replacement mark for each character that XML cannot hold."""
    return re.sub("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]", "\ufffd", text)


class Xmp:
    """Properties are named as ``prefix:name``, with the prefixes of `NAMESPACES`."""

    def __init__(self, content: bytes = _EMPTY, *, salvage: bool = False) -> None:
        """With `salvage`, read what one can of a damaged document, which must not be written back."""
        parser = etree.XMLParser(resolve_entities=False, no_network=True, strip_cdata=False, recover=salvage)
        try:
            root = etree.fromstring(content, parser)
        except etree.XMLSyntaxError as error:
            raise InputError(f"not valid XML ({error.msg})") from None
        if root is not None and root.getroottree().docinfo.doctype:
            raise InputError("XMP may not declare a document type or entities")
        self.rdf: Any = None if root is None else next(root.iter(_RDF), None)
        if self.rdf is None:
            raise InputError("not XMP: it has no rdf:RDF element")
        self.declared = content.startswith((b"<?xml", b"\xef\xbb\xbf<?xml")) or content is _EMPTY

    def __bytes__(self) -> bytes:
        root = self.rdf.getroottree().getroot()
        nodes = [*reversed(list(root.itersiblings(preceding=True))), root, *root.itersiblings()]
        lines = [b'<?xml version="1.0" encoding="UTF-8"?>'] if self.declared else []
        lines += [etree.tostring(node, encoding="UTF-8", xml_declaration=False) for node in nodes]
        return b"\n".join(lines) + b"\n"

    def holds_only(self, names: Iterable[str]) -> bool:
        known = {_ABOUT, *map(_tag, names)}
        return all(known.issuperset([*node.attrib, *(child.tag for child in node)]) for node in self.rdf)

    def get(self, name: str) -> list[str]:
        """A list's items. A simple value, as an element or an attribute, counts as one item."""
        tag, found = _tag(name), []
        for description in self.rdf:
            found.append(description.get(tag) or "")
            for element in description.iterchildren(tag):
                found += map(_text, list(element.iter(_ITEM)) or [element])
        return [text for text in found if text]

    def set(self, name: str, items: list[str], *, simple: bool = False) -> None:
        """Make a list hold these items, touching only those that differ. No items remove the property."""
        before = self.get(name)
        if items == before:
            return
        tag, container = _tag(name), None
        for description in list(self.rdf.iterchildren(etree.Element)):
            description.attrib.pop(tag, None)
            for element in list(description.iterchildren(tag)):
                found = next(element.iterchildren(*_CONTAINERS), None)
                if items and container is None and found is not None:
                    container = found
                else:
                    _remove(element)
                    if not len(description) and set(description.attrib) <= {_ABOUT}:
                        _remove(description)
        if not items:
            return
        if container is None:
            element = _append(self._description(name.split(":")[0]), tag)
            if simple:
                element.text = items[0]
                return
            container = _append(element, _CONTAINERS[0])
        for item in list(container.iterchildren(_ITEM)):
            if _text(item) not in items:
                _remove(item)
        kept = self.get(name)
        for text in items:
            if text not in kept:
                _append(container, _ITEM).text = text

    def _description(self, prefix: str) -> Any:
        """One that declares the namespace. All of a document's must be about the same thing."""
        descriptions = list(self.rdf.iterchildren(_DESCRIPTION))
        for description in descriptions:
            if NAMESPACES[prefix] in description.nsmap.values():
                return description
        description = _append(self.rdf, _DESCRIPTION, {prefix: NAMESPACES[prefix]})
        description.set(_ABOUT, descriptions[0].get(_ABOUT, "") if descriptions else "")
        return description


def _text(element: Any) -> str:
    return "".join(element.itertext()).strip()


def _append(parent: Any, tag: str, namespaces: dict[str, str] | None = None) -> Any:
    """A last child, on a line of its own."""
    indent = "\n" + " " * sum(1 for _ in parent.iterancestors())
    if len(parent):
        parent[-1].tail = indent + " "
    else:
        parent.text = indent + " "
    child = etree.SubElement(parent, tag, nsmap=namespaces)
    child.tail = indent
    return child


def _remove(element: Any) -> None:
    if element.getnext() is None and element.getprevious() is not None:
        element.getprevious().tail = element.tail
    element.getparent().remove(element)

"""ACDSee's tree of categories, which digiKam writes too. It is XML inside the text of one property."""

import re

from lxml import etree

from aia._base.words import fold
from aia.xmp.document import Element, Form, Xmp

CATEGORIES = "acdsee:categories"
_BARE_AMPERSAND = re.compile(r"&(?!#?\w+;)")


def read(xmp: Xmp) -> list[str]:
    """Return the paths of the categories that are assigned to the photo."""
    paths = []
    for text in xmp.get(CATEGORIES):
        categories = _parse(text).iter("Category")
        paths += [_path(category) for category in categories if category.get("Assigned") == "1"]
    return list(filter(None, paths))


def remove(xmp: Xmp, keys: set[str]) -> None:
    for text in xmp.get(CATEGORIES):
        tree = _parse(text)
        unwanted = [category for category in tree.iter("Category") if fold(_path(category)) in keys]
        if not unwanted:
            continue
        for category in unwanted:
            category.set("Assigned", "0")
        for category in reversed(list(tree.iterdescendants("Category"))):
            if category.get("Assigned") == "0" and len(category) == 0:
                category.getparent().remove(category)
        remaining = etree.tostring(tree, encoding="unicode")
        if _BARE_AMPERSAND.search(text):
            remaining = remaining.replace("&amp;", "&")
        xmp.set(CATEGORIES, [remaining] if len(tree) else [], Form.SIMPLE)


def _parse(text: str) -> Element:
    """digiKam does not escape the names, so the parser is a forgiving one."""
    parser = etree.XMLParser(resolve_entities=False, recover=True)
    tree = etree.fromstring(_BARE_AMPERSAND.sub("&amp;", text).encode(), parser)
    return etree.Element("Categories") if tree is None else tree


def _path(category: Element) -> str:
    upwards = [category, *category.iterancestors("Category")]
    return "|".join(level.text or "" for level in reversed(upwards))

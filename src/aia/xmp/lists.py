"""The keywords of an XMP document.

A keyword is a path such as ``Animals|Birds|Falcon``, often of one level. XMP holds it in a flat list of
names, and again in each program's list of paths. A program that finds a list of paths may read no other.
"""

import re
from collections.abc import Iterable

from lxml import etree

from aia._base.words import fold
from aia.xmp.document import Xmp, storable

FLAT, PATHS, DIGIKAM, ACDSEE = "dc:subject", "lr:hierarchicalSubject", "digiKam:TagsList", "acdsee:categories"
SEPARATORS = {
    PATHS: "|",
    DIGIKAM: "/",
    "MicrosoftPhoto:LastKeywordXMP": "/",
    "microsoft:LastKeywordXMP": "/",
    "mediapro:CatalogSets": "|",
}
KEYWORD_PROPERTIES = FLAT, ACDSEE, *SEPARATORS
_BOOKKEEPING = ("darktable|", "_digikam_internal_tags_|")

Words = dict[str, str]  # each in its first spelling, under the key that all its spellings share


def by_key(words: Iterable[str]) -> Words:
    found: Words = {}
    for word in words:
        found.setdefault(fold(word), word)
    return found


def without(words: Words, *others: Iterable[str]) -> Words:
    unwanted = {key for keys in others for key in keys}
    return {key: word for key, word in words.items() if key not in unwanted}


def leaf(path: str) -> str:
    return path.rpartition("|")[2].strip() or path


def levels(paths: Iterable[str]) -> set[str]:
    return {fold(level) for path in paths for level in path.split("|")}


def pieces(paths: Iterable[str]) -> set[str]:
    """All that a program may make of these keywords: darktable lists every level, and splits at commas."""
    parts = {fold(part) for path in paths for part in [path, *path.split(",")]}
    return parts | levels(parts)


def all_keywords(xmp: Xmp) -> Words:
    """A name in the flat list that is a level of some path is not a keyword of its own."""
    paths = _paths(xmp)
    named = levels(paths)
    return by_key([*paths, *(word for word in xmp.get(FLAT) if fold(word) not in named)])


def keywords(xmp: Xmp) -> Words:
    return {key: word for key, word in all_keywords(xmp).items() if not key.startswith(_BOOKKEEPING)}


def missing(xmp: Xmp, words: Words) -> Words:
    """Those that are gone from a list that would have them. A program may keep only its own up to date."""
    if not words:
        return {}
    flat, paths = by_key(xmp.get(FLAT)), by_key(_paths(xmp))
    tags = {fold(item.removeprefix("_Digikam_root_tag_/")) for item in xmp.get(DIGIKAM)}
    in_tags = {key for key in words if key.replace("|", "/") in tags}

    def is_listed(key: str) -> bool:
        return fold(leaf(key)) in flat and ("|" not in key or key in paths)

    def is_there(key: str) -> bool:
        whole_or_cut = is_listed(key) or is_listed(fold(key.partition(",")[0]))  # as darktable does
        return whole_or_cut and (key in in_tags or not in_tags)

    return {key: word for key, word in words.items() if not is_there(key)}


def add(xmp: Xmp, words: list[str]) -> None:
    """To the flat list, to Lightroom's paths, which Immich needs, and to every other list that is there."""
    if not words:
        return
    words, before = list(map(storable, words)), all_keywords(xmp)
    # Names without a path must not be hidden by the first path, nor taken for levels of a new one.
    exposed = levels(words) if xmp.get(PATHS) else before
    _extend(xmp, PATHS, [*(word for key, word in before.items() if key in exposed), *words])
    _extend(xmp, FLAT, list(map(leaf, words)))
    for name, separator in SEPARATORS.items():
        if name != PATHS and xmp.get(name):
            _extend(xmp, name, [word.replace("|", separator) for word in words])


def remove(xmp: Xmp, words: Iterable[str], staying: Iterable[str]) -> None:
    """From every list, with the pieces that programs have made of them."""
    staying = list(staying)
    unwanted = pieces(words) - set(map(fold, staying))
    if not unwanted:
        return
    unwanted -= {fold(part) for word in staying for part in word.split(",")}
    for name, separator in SEPARATORS.items():
        _drop(xmp, name, {key.replace("|", separator) for key in unwanted})
    _drop(xmp, FLAT, unwanted - levels([*_paths(xmp, skipped=unwanted), *staying]))
    for text in xmp.get(ACDSEE):
        xmp.set(ACDSEE, _without_categories(text, unwanted), "")


def drop_paths_if_needless(xmp: Xmp) -> None:
    elsewhere = by_key(xmp.get(FLAT) + xmp.get(DIGIKAM))
    if all(fold(path.replace("|", "/")) in elsewhere for path in xmp.get(PATHS)):
        xmp.set(PATHS, [])


def _without_categories(text: str, unwanted: set[str]) -> list[str]:
    """ACDSee's tree is XML inside a text. digiKam does not escape it, hence the forgiving parser."""
    parser = etree.XMLParser(resolve_entities=False, recover=True)
    escaped = re.sub(r"&(?!#?\w+;)", "&amp;", text)
    root, changed = etree.fromstring(escaped.encode(), parser), False
    for category in reversed(list(root.iter("Category"))) if root is not None else []:
        names = [node.text or "" for node in (category, *category.iterancestors("Category"))]
        if fold("|".join(reversed(names))) in unwanted:
            category.set("Assigned", "0")
            changed = True
        if changed and category.get("Assigned") == "0" and not len(category):
            category.getparent().remove(category)
    if not changed:
        return [text]
    result = etree.tostring(root, encoding="unicode")
    return [result if escaped == text else result.replace("&amp;", "&")] if len(root) else []


def _paths(xmp: Xmp, skipped: Iterable[str] = ()) -> list[str]:
    flat = xmp.get(FLAT)
    paths = xmp.get(PATHS) + [word for word in flat if "|" in word and fold(word) not in skipped]
    spelled = {fold(word.replace("|", "/")): word for word in flat + paths}  # a name may hold a slash
    digikam = (item.removeprefix("_Digikam_root_tag_/") for item in xmp.get(DIGIKAM))
    return paths + [spelled.get(fold(item)) or item.replace("/", "|") for item in digikam]


def _extend(xmp: Xmp, name: str, words: list[str]) -> None:
    items = xmp.get(name)
    xmp.set(name, items + list(without(by_key(words), by_key(items)).values()))


def _drop(xmp: Xmp, name: str, keys: set[str]) -> None:
    xmp.set(name, [item for item in xmp.get(name) if fold(item) not in keys])

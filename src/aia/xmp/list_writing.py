"""Adds keywords to the lists of an XMP document, and removes them, each in that list's own notation."""

from aia._base.words import fold
from aia.xmp import acdsee
from aia.xmp.document import Form, Xmp
from aia.xmp.lists import CATALOG_SETS, DIGIKAM_ROOT, FLAT, PATHS, TAGS, Lists
from aia.xmp.words import Words, by_key, comma_parts, leaf, leaves, levels, pieces, without

# The lists of paths, and what separates levels in each.
SEPARATORS = {
    PATHS: "|",
    TAGS: "/",
    "MicrosoftPhoto:LastKeywordXMP": "/",
    "microsoft:LastKeywordXMP": "/",
    CATALOG_SETS: "|",
}
KEYWORD_PROPERTIES = (FLAT, acdsee.CATEGORIES, *SEPARATORS)


def form_of(name: str) -> Form:
    return Form.SEQUENCE if name == TAGS else Form.BAG


def add(xmp: Xmp, name: str, words: Words) -> None:
    """Add keywords to one list, which is made if need be."""
    if not words:
        return
    if name == FLAT:
        entries = by_key(map(leaf, words.values()))
    else:
        entries = by_key(word.replace("|", SEPARATORS[name]) for word in words.values())
    items = xmp.get(name)
    new = without(entries, map(fold, items))
    xmp.set(name, [*items, *new.values()], form_of(name))


def remove(xmp: Xmp, words: Words, staying: Words) -> None:
    """Remove keywords from every list, with the pieces that programs have made of them."""
    if not words:
        return
    unwanted = pieces(words) - staying.keys() - comma_parts(staying)
    unwanted_paths = set(map(_with_slashes, unwanted)) - set(map(_with_slashes, staying))
    for name in SEPARATORS:
        items = [item for item in xmp.get(name) if _with_slashes(item) not in unwanted_paths]
        xmp.set(name, items, form_of(name))
    acdsee.remove(xmp, unwanted)

    other_paths = without(Lists.read(xmp).paths, unwanted)
    unwanted_names = unwanted - levels(other_paths) - leaves(staying)
    xmp.set(FLAT, [item for item in xmp.get(FLAT) if fold(item) not in unwanted_names])


def _with_slashes(path: str) -> str:
    """Return a key that is the same for each program's notation of a path."""
    return fold(path.removeprefix(DIGIKAM_ROOT).replace("|", "/"))

"""Puts together the keywords that programs have taken apart.

digiKam takes a slash in a name for the end of a level, and darktable cuts a keyword at its commas.
"""

from aia._base.words import fold
from aia.xmp import programs
from aia.xmp.document import Xmp
from aia.xmp.lists import FLAT, IPTC, Lists
from aia.xmp.words import Words, by_key, comma_parts, leaf, levels, pieces, without


def may_be_taken_apart(key: str) -> bool:
    return "," in key or "/" in key


def as_path(key: str) -> str:
    return key.replace("/", "|")


def before_comma(key: str) -> str:
    return fold(key.partition(",")[0])


def put_together(lists: Lists, known: Words, xmp: Xmp) -> Lists:
    """Return the lists of this document, with each known keyword in place of what remains of it."""
    for key, word in known.items():
        if "/" in key and as_path(key) not in known:
            lists = _in_place_of(lists, word, as_path(key), known)
        if "," in key and programs.ever_saved_by_darktable(xmp):
            lists = _in_place_of(lists, word, before_comma(key), known)
    return lists


def _in_place_of(lists: Lists, word: str, remnant: str, known: Words) -> Lists:
    if remnant not in lists.keywords:
        return lists
    key = fold(word)
    entries = lists.entries.copy()
    for name in lists.entries:
        if lists.holds(name, key) or not lists.holds(name, remnant):
            continue
        if name in (FLAT, IPTC):
            leftovers = pieces({key: word}) - levels(without(known, [key]))
            entries[name] = without(lists[name], leftovers) | by_key([leaf(word)])
        else:
            leftovers = ({remnant} | comma_parts([key])) - known.keys()
            entries[name] = without(lists[name], leftovers) | {key: word}
    return Lists(entries)

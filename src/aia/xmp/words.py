"""Sets of keywords. A keyword is a path such as ``Animals|Birds|Falcon``, often of one level."""

from collections.abc import Container, Iterable

from aia._base.words import fold

Words = dict[str, str]  # Each keyword in its first spelling, under the key that all its spellings share.


def by_key(words: Iterable[str]) -> Words:
    found: Words = {}
    for word in words:
        found.setdefault(fold(word), word)
    return found


def union(sets: Iterable[Words]) -> Words:
    found: Words = {}
    for words in sets:
        found |= without(words, found)
    return found


def among(words: Words, keys: Container[str]) -> Words:
    return {key: word for key, word in words.items() if key in keys}


def without(words: Words, *others: Iterable[str]) -> Words:
    remaining = words.copy()
    for keys in others:
        for key in keys:
            remaining.pop(key, None)
    return remaining


def leaf(path: str) -> str:
    return path.rpartition("|")[2].strip() or path


def leaves(paths: Iterable[str]) -> set[str]:
    """Return the keys of the last levels of those paths that have several."""
    return {fold(leaf(path)) for path in paths if "|" in path}


def levels(paths: Iterable[str]) -> set[str]:
    return {fold(level) for path in paths for level in path.split("|")}


def comma_parts(paths: Iterable[str]) -> set[str]:
    return {fold(part) for path in paths for part in path.split(",")}


def pieces(words: Words) -> set[str]:
    """Return the keys of the keywords, and of all that programs make of them by splitting them up."""
    parts = words.keys() | comma_parts(words)
    parts |= {part.replace("/", "|") for part in parts}
    return parts | levels(parts)

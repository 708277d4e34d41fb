"""Keyword lists as Lightroom exports them: tabs for levels, {synonyms} and [categories]."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from aia.errors import InputError

MOST_LEVELS = 100
_SYNONYM = re.compile(r"\{(.*)\}")
_CATEGORY = re.compile(r"\[(.*)\]")


class _Level(NamedTuple):
    tabs: int
    path: str


def is_outline(lines: Sequence[str]) -> bool:
    """Tabs between words make a table, and those before them an outline."""
    if any("\t" in line.strip() for line in lines):
        return False
    return any(line.startswith("\t") or _CATEGORY.fullmatch(line.strip()) for line in lines)


def outline_keywords(lines: Sequence[str], split: Callable[[str], list[str]]) -> dict[str, list[str]]:
    """Return each keyword's path with its synonyms. A category is a level of paths, but no keyword."""
    keywords: dict[str, list[str]] = {}
    above: list[_Level] = []
    for line in lines:
        text = line.strip()
        if synonym := _SYNONYM.fullmatch(text):
            owner = _owner(above, _tabs(line))
            keywords.get(owner, []).extend(split(synonym[1]))
            continue
        above = [level for level in above if level.tabs < _tabs(line)]
        if len(above) >= MOST_LEVELS:
            raise InputError(f"has over {MOST_LEVELS} levels of keywords")
        prefix = f"{above[-1].path}|" if above else ""
        if category := _CATEGORY.fullmatch(text):
            path = prefix + category[1].strip()
        else:
            for word in split(text):
                path = prefix + word
                keywords.setdefault(path, [])
        above.append(_Level(_tabs(line), path))
    return keywords


def _tabs(line: str) -> int:
    return line[: len(line) - len(line.lstrip())].count("\t")


def _owner(above: list[_Level], tabs: int) -> str:
    """Return the path that a synonym belongs to. Lightroom indents it, and people may not."""
    paths = [level.path for level in above if level.tabs < tabs] or [level.path for level in above]
    return paths[-1] if paths else ""

"""What the cells of a table say: yes or no, nothing, or keywords and what separates them."""

import re
import shlex
from collections.abc import Iterable, Sequence

from aia.errors import InputError
from aia.labels.tables import ONE_KEYWORD, Cell, as_list

MISSING = frozenset({"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None"})
_TRUTH = dict.fromkeys(["1", "true", "yes", "y", "x", "✓", "✔", "wahr", "vrai", "verdadero"], True)
_TRUTH |= dict.fromkeys(["0", "-1", "false", "no", "n", "-", "falsch", "faux", "falso"], False)


def truth(cell: Cell) -> bool | None:
    if not isinstance(cell, str):
        return None
    if cell in _TRUTH:
        return _TRUTH[cell]
    try:
        return {1.0: True, 0.0: False, -1.0: False}.get(float(cell.replace(",", ".")))
    except ValueError:
        return _TRUTH.get(cell.lower())


def unguarded(text: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from taking text for a formula."""
    return text[1:] if text.startswith(("'=", "'+", "'-", "'@")) else text


def split_cells(
    rows: Sequence[Sequence[Cell]],
    numbers: list[int],
    heading: str | None,
    images_repeat: bool,
    separator: str | None,
) -> tuple[list[list[str] | None], str]:
    """Each row's keywords, or None where it has no value; and how they were separated."""
    values = [
        [as_list(cell) for cell in cells if not (isinstance(cell, str) and cell in MISSING)] for cells in rows
    ]
    if separator is None and images_repeat and heading in ONE_KEYWORD:
        separator = ";"  # a row for each keyword, whose commas are its own
    texts = {cell for cells in values for cell in cells if cell and isinstance(cell, str)}
    separator = separator or _plain_separator(texts, heading not in ONE_KEYWORD)
    found: list[list[str] | None] = []
    for number, cells in zip(numbers, values, strict=True):
        words = [
            word for cell in cells for word in (_split(cell, separator) if isinstance(cell, str) else cell)
        ]
        if not all(isinstance(word, str) for word in words):
            raise InputError(f"row {number}: keywords must be text or a list of texts")
        words = [unguarded(word.strip()) for word in words if word.strip()]
        found.append(words if words or [] in cells else None)
    return found, f"separated by {separator!r}"


def _split(text: str, separator: str) -> list[str]:
    return [
        word.strip()
        for word in re.split(f"{'[;,]' if separator == ';,' else re.escape(separator)}|[\r\n]", text)
    ]


def _plain_separator(texts: set[str], several_meant: bool) -> str:
    joined = {word for text in texts if ";" in text for word in _split(text, ";")}
    with_commas = sorted(text for text in texts - joined if "," in text and ";" not in text)
    if joined and with_commas:
        raise _ask(with_commas[0], ",", "; or with --separator ';,' for both")
    if joined or with_commas:
        return ";" if joined else ","
    lines = {line for text in texts for line in _split(text, ";")}
    for mark in " |/+":
        if _are_mixes([line.split(mark) for line in lines], several_meant):
            raise _ask(max(sorted(lines), key=lambda line: line.count(mark)), mark)
    return ";"


def _are_mixes(phrases: Iterable[list[str]], several_meant: bool) -> bool:
    """In names and hierarchies a word seldom follows different ones. In lists of keywords it mostly does."""
    phrases = list(phrases)
    before: dict[str, set[str]] = {}
    for words in phrases:
        for previous, word in zip(["", *words], words, strict=False):
            before.setdefault(word, set()).add(previous)
    mixed = sum(any(len(before[word]) > 1 for word in words) for words in phrases if len(words) > 1)
    return 2 * mixed >= len(phrases) > 0 and (several_meant or len(phrases) > len(before))


def _ask(example: str, mark: str, more: str = "") -> InputError:
    return InputError(
        f"it is not plain whether {example[:60]!r} is one keyword; choose with  --separator ';'  if it is, "
        f"or  --separator {shlex.quote(mark)}  if not{more}"
    )

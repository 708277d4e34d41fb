"""Keywords without images, as people type them or keep them in a file."""

import re
from pathlib import Path

from aia.errors import InputError
from aia.labels.cells import with_plain_spaces
from aia.labels.headings import keyword_heading
from aia.labels.outlines import is_outline, outline_keywords
from aia.labels.separators import OTHER_MARKS
from aia.labels.tables import WORKBOOK_SIGNATURES, decoded

MOST_BYTES = 1 << 22
_HEADINGS = "keyword", "keywords", "word", "words", "tags", "labels"
_HEADING_WITHIN = 3  # rows
_SEPARATORS = rf"\r\n\t,;{OTHER_MARKS}"
_END = rf"(?=[ ]*(?:[{_SEPARATORS}]|$))"
_WORD = re.compile(
    rf"""
      "(?P<quoted>(?:[^"\n]|"")*+)"(?:{_END}|(?=[ ]+"))  # As in CSV, a mark within is doubled,
    | "(?P<with_mark>[^"\n]*")"{_END}                     # but people also type "vinyl 12"".
    | "(?P<unclosed>[^"{_SEPARATORS}]*+){_END}
    | (?P<plain>[^\s{_SEPARATORS}][^{_SEPARATORS}]*)      # Here quotation marks are part of the word.
    """,
    re.VERBOSE,
)
_LIST_MARK = re.compile(r"^ *([-*•]|\d+[.)]) +", re.MULTILINE)
_NO_PLAIN_TEXT = "save it as plain text, with a keyword on each line"
_JSON = re.compile(r'\s*(\{|\[\s*["{\[\]])')
_NO_KEYWORDS = "#", "sep=", "```"  # These start a remark, Excel's hint and a block of Markdown.


def split_words(text: str) -> list[str]:
    """Split at line ends, tabs, and commas and semicolons of any script, except within quotation marks."""
    words = []
    for match in _WORD.finditer(with_plain_spaces(text)):
        if match["quoted"] is not None:
            word = match["quoted"].replace('""', '"')
        else:
            word = match["with_mark"] or match["unclosed"] or match["plain"] or ""
        if word.strip():
            words.append(word.strip())
    return words


def read_words(path: Path) -> dict[str, list[str]]:
    """Read a file of keywords, and return each with its synonyms.

    Remarks after #, and a heading with all above it, are passed over.
    """
    with path.open("rb") as file:
        content = file.read(MOST_BYTES + 1)
    try:
        words = _words_in(_lines(content))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    if not words:
        raise InputError(f"{path}: holds no keyword")
    return words


def _lines(content: bytes) -> list[str]:
    """Return the lines that have any word."""
    if len(content) > MOST_BYTES:
        raise InputError(f"above the limit of {MOST_BYTES >> 20} MB")
    if content.startswith(WORKBOOK_SIGNATURES):
        raise InputError(_NO_PLAIN_TEXT)
    text = decoded(content)
    if _JSON.match(text):
        raise InputError(_NO_PLAIN_TEXT)
    lines = _LIST_MARK.sub("", text).splitlines()
    return [line for line in lines if split_words(line) and not line.lstrip(' "').startswith(_NO_KEYWORDS)]


def _words_in(lines: list[str]) -> dict[str, list[str]]:
    if is_outline(lines):
        return outline_keywords(lines[_heading_rows(lines) :], split_words)
    return {word: [] for line in lines[_heading_rows(lines) :] for word in split_words(line)}


def _heading_rows(lines: list[str]) -> int:
    """Count the lines down to a heading such as "keywords", if there is one."""
    for place, row in enumerate(map(split_words, lines[:_HEADING_WITHIN])):
        if lines[place].lstrip().startswith(("[", "{")):
            break
        if any(keyword_heading(cell) in _HEADINGS for cell in row):
            if len(row) > 1:
                raise InputError(f"has the columns {', '.join(row)}; keep only that of the keywords")
            return place + 1
    return 0

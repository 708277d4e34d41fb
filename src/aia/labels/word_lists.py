"""Keywords without images, as people type them or keep them in a file."""

import re
from pathlib import Path

from aia.errors import InputError
from aia.labels.tables import decoded, keyword_heading

MOST_BYTES = 1 << 22
_HEADINGS = "keyword", "keywords", "word", "words", "tags", "labels"
_WORD = re.compile(r'"([^"\n]*)"|([^\s",;][^\r\n\t,;]*)')
_MARK = re.compile(r"^ *([-*•]|\d+[.)]) +", re.MULTILINE)  # of an item in a list


def split_words(text: str) -> list[str]:
    """At line ends, commas, semicolons and tabs, except within quotation marks."""
    return [word for quoted, plain in _WORD.findall(text) if (word := (quoted or plain).strip().strip('"'))]


def read_words(path: Path) -> list[str]:
    """Remarks after #, and a heading such as "keywords" with all above it, are passed over."""
    with path.open("rb") as file:
        content = file.read(MOST_BYTES + 1)
    try:
        if len(content) > MOST_BYTES:
            raise InputError(f"above the limit of {MOST_BYTES >> 20} MB")
        if content.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0", b"{", b"[")):
            raise InputError("save it as plain text, with a keyword on each line")
        text = _MARK.sub("", decoded(content))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    lines = [line for line in text.splitlines() if not line.lstrip(' "').startswith(("#", "sep=", "```"))]
    rows = [words for line in lines if (words := split_words(line))]
    for number, row in enumerate(rows[:3]):
        if any(keyword_heading(cell) in _HEADINGS for cell in row):
            if len(row) > 1:
                raise InputError(f"{path}: has the columns {', '.join(row)}; keep only that of the keywords")
            rows = rows[number + 1 :]
            break
    if not rows:
        raise InputError(f"{path}: holds no keyword")
    return [word for row in rows for word in row]

"""Mulan's form of ARFF: dense or sparse rows, and an XML file that says which attributes are labels.

SciPy's reader knows no sparse rows, and most multi-label sets have them.
"""

import gzip
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple
from xml.etree import ElementTree

import numpy as np

from aia._base.arrays import Array
from aia.errors import InputError

LONGEST_LINE = 1 << 26
_ATTRIBUTE = re.compile(r"""@attribute\s+('(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|[^\s{]+)\s*(\S.*)""", re.I)
_NO_QUOTES = str.maketrans("", "", "'\"")


class Table(NamedTuple):
    attributes: list[str]
    rows: Array


def _lines(file: IO[str]) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(iter(lambda: file.readline(LONGEST_LINE), ""), 1):
        if len(line) == LONGEST_LINE:
            raise ValueError(f"line {number} is longer than {LONGEST_LINE:,} characters")
        if (text := line.strip()) and not text.startswith("%"):
            yield number, text


def _header(lines: Iterator[tuple[int, str]]) -> tuple[list[str], Array]:
    """The attributes' names, and the value that each has where a sparse row leaves it out."""
    names: list[str] = []
    defaults: list[float] = []
    for number, line in lines:
        if line.lower().startswith("@data") and names:
            return names, np.array(defaults, np.float32)
        if line.lower().startswith("@relation"):
            continue
        if not (found := _ATTRIBUTE.fullmatch(line)):
            raise ValueError(f"line {number} should be an @attribute, but is {line[:40]!r}")
        name, kind = found[1], found[2].translate(_NO_QUOTES).lower()
        names.append(re.sub(r"\\(.)", r"\1", name[1:-1]) if name[0] in "'\"" else name)
        if kind.startswith(("numeric", "real", "integer")):
            defaults.append(0.0)
        elif first := re.match(r"\{\s*(-?\d+(?:\.\d+)?)\s*[,}]", kind):
            defaults.append(float(first[1]))
        else:
            raise ValueError(f"line {number}: attribute {name} is {kind[:40]}, but only numbers can be used")
    raise ValueError("it has no @data section")


def _row(line: str, defaults: Array) -> Array:
    line = line.translate(_NO_QUOTES).partition("%")[0].strip()
    if "?" in line:
        raise ValueError("a value is missing (?)")
    if not line.startswith("{"):
        values = line.replace(",", " ").split()
        if len(values) != len(defaults):
            raise ValueError(f"{len(values)} values for {len(defaults)} attributes")
        return np.array(values, np.float32)
    items = line[1:-1].replace(",", " ").split()
    if not line.endswith("}") or len(items) % 2:
        raise ValueError("the sparse row is cut short")
    row, index = defaults.copy(), np.array(items[::2], np.int64)
    if not ((index >= 0) & (index < len(row))).all():
        raise ValueError(f"an index is outside the {len(row)} attributes")
    row[index] = np.array(items[1::2], np.float32)
    return row


def read_arff(path: Path, most_values: int) -> Table:
    """Raises ValueError with the cause."""
    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rt", encoding="utf-8-sig") as file:
        lines = _lines(file)
        (names, defaults), rows = _header(lines), []
        for number, line in lines:
            try:
                rows.append(_row(line, defaults))
            except (ValueError, OverflowError) as error:
                raise ValueError(f"line {number}: {error}") from None
            if len(rows) * len(names) > most_values:
                raise ValueError(f"it holds more than {most_values:,} values")
    return Table(names, np.array(rows).reshape(len(rows), len(names)))


def label_names(path: Path) -> list[str]:
    """From the XML file beside the table: the one whose name starts the table's, or else the only one."""
    beside = [other for other in path.parent.iterdir() if other.suffix.lower() == ".xml"]
    named = [other for other in beside if path.name.lower().startswith(other.stem.lower())]
    if not named and len(beside) != 1:
        raise ValueError(f"Mulan's list of labels must be beside it, as {path.name.split('.')[0]}.xml")
    listing = max(named or beside, key=lambda other: len(other.name))
    try:
        names = [label.get("name", "") for label in ElementTree.parse(listing).iterfind(".//{*}label")]
    except ElementTree.ParseError as error:
        raise InputError(f"{listing}: not valid XML: {error}") from None
    if not names:
        raise InputError(f"{listing}: it names no label")
    return names

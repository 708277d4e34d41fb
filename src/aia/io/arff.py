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
_FIRST_NOMINAL_VALUE = re.compile(r"\{\s*(-?\d+(?:\.\d+)?)\s*[,}]")
_NO_QUOTES = str.maketrans("", "", "'\"")


class Table(NamedTuple):
    attributes: list[str]
    rows: Array


class _Attribute(NamedTuple):
    name: str
    default: float  # its value where a sparse row leaves it out


def read_arff(path: Path, most_values: int) -> Table:
    """Read the numbers in a file, which may be gzipped. A fault raises ValueError with the cause."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rt", encoding="utf-8-sig") as file:
        lines = _lines(file)
        attributes = _header(lines)
        defaults = np.array([attribute.default for attribute in attributes], np.float32)
        rows = []
        for number, line in lines:
            try:
                rows.append(_row(line, defaults))
            except (ValueError, OverflowError) as error:
                raise ValueError(f"line {number}: {error}") from None
            if len(rows) * len(attributes) > most_values:
                raise ValueError(f"it holds more than {most_values:,} values")
    names = [attribute.name for attribute in attributes]
    return Table(names, np.array(rows).reshape(len(rows), len(names)))


def _lines(file: IO[str]) -> Iterator[tuple[int, str]]:
    """Yield the number and text of each line that is neither blank nor a comment."""
    lines = iter(lambda: file.readline(LONGEST_LINE), "")
    for number, line in enumerate(lines, 1):
        if len(line) == LONGEST_LINE:
            raise ValueError(f"line {number} is longer than {LONGEST_LINE:,} characters")
        text = line.strip()
        if text and not text.startswith("%"):
            yield number, text


def _header(lines: Iterator[tuple[int, str]]) -> list[_Attribute]:
    """Read the lines up to and including @data."""
    attributes: list[_Attribute] = []
    for number, line in lines:
        lower_case = line.lower()
        if lower_case.startswith("@data") and attributes:
            return attributes
        if not lower_case.startswith("@relation"):
            attributes.append(_attribute(line, number))
    raise ValueError("it has no @data section")


def _attribute(line: str, number: int) -> _Attribute:
    declaration = _ATTRIBUTE.fullmatch(line)
    if not declaration:
        raise ValueError(f"line {number} should be an @attribute, but is {line[:40]!r}")
    name, kind = declaration.groups()
    kind = kind.translate(_NO_QUOTES).lower()
    if kind.startswith(("numeric", "real", "integer")):
        return _Attribute(_unquoted(name), 0.0)
    first_value = _FIRST_NOMINAL_VALUE.match(kind)
    if not first_value:
        raise ValueError(f"line {number}: attribute {name} is {kind[:40]}, but only numbers can be used")
    return _Attribute(_unquoted(name), float(first_value[1]))


def _unquoted(name: str) -> str:
    if not name.startswith(("'", '"')):
        return name
    return re.sub(r"\\(.)", r"\1", name[1:-1])


def _row(text: str, defaults: Array) -> Array:
    text, _, _comment = text.translate(_NO_QUOTES).partition("%")
    text = text.strip()
    if "?" in text:
        raise ValueError("a value is missing (?)")
    if text.startswith("{"):
        return _sparse_row(text, defaults)
    values = text.replace(",", " ").split()
    if len(values) != len(defaults):
        raise ValueError(f"{len(values)} values for {len(defaults)} attributes")
    return np.array(values, np.float32)


def _sparse_row(text: str, defaults: Array) -> Array:
    """Read a row of the form ``{index value, index value}``."""
    items = text[1:-1].replace(",", " ").split()
    if not text.endswith("}") or len(items) % 2:
        raise ValueError("the sparse row is cut short")
    columns = np.array(items[::2], np.int64)
    if not ((columns >= 0) & (columns < len(defaults))).all():
        raise ValueError(f"an index is outside the {len(defaults)} attributes")
    row = defaults.copy()
    row[columns] = np.array(items[1::2], np.float32)
    return row


def label_names(path: Path) -> list[str]:
    """Read the labels' names from the XML file beside the table at `path`."""
    listing = _label_file(path)
    try:
        labels = ElementTree.parse(listing).findall(".//{*}label")
    except ElementTree.ParseError as error:
        raise InputError(f"{listing}: not valid XML: {error}") from None
    if not labels:
        raise InputError(f"{listing}: it names no label")
    return [label.get("name", "") for label in labels]


def _label_file(path: Path) -> Path:
    """Find the XML file whose name starts the table's, or else the only one in the folder."""
    beside = [other for other in path.parent.iterdir() if other.suffix.lower() == ".xml"]
    matching = [other for other in beside if path.name.lower().startswith(other.stem.lower())]
    if matching:
        return max(matching, key=lambda other: len(other.name))
    if len(beside) == 1:
        return beside[0]
    stem, _, _ = path.name.partition(".")
    raise ValueError(f"Mulan's list of labels must be beside it, as {stem}.xml")

"""What one cell of a table says: yes or no, nothing, a file's name, or a list."""

import ast
import json
import re
from contextlib import suppress
from typing import Any

from aia._base.extensions import EXTENSIONS, extension
from aia.labels.headings import keyword_heading

# A list comes from JSON. If it holds anything but texts, the reader of its column refuses it.
type Cell = str | list[Any]

MISSING = frozenset({"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None"})
_YES = "1", "true", "yes", "y", "x", "✓", "✔", "wahr", "vrai", "verdadero"
_NO = "0", "-1", "false", "no", "n", "-", "falsch", "faux", "falso"
_TRUTH_OF_TEXT = dict.fromkeys(_YES, True) | dict.fromkeys(_NO, False)
_TRUTH_OF_NUMBER = {1.0: True, 0.0: False, -1.0: False}
_SAVED_LIST = re.compile(r"""\[.*\]|\{.*\}|\(['"].*\)""", re.DOTALL)
_ITEM = re.compile(r"""\s*('(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|[^,，、]+)""")


def is_missing(cell: Cell) -> bool:
    """Tell whether a cell says that its value is unknown. A blank one does not."""
    return isinstance(cell, str) and cell in MISSING


def is_image_name(cell: Cell) -> bool:
    return isinstance(cell, str) and extension(cell) in EXTENSIONS


def holds_only_text(cell: Cell) -> bool:
    return isinstance(cell, str) or all(isinstance(item, str) for item in cell)


def truth(cell: Cell) -> bool | None:
    """Read a cell as yes or no. Return None if it is neither."""
    if not isinstance(cell, str):
        return None
    if cell in _TRUTH_OF_TEXT:
        return _TRUTH_OF_TEXT[cell]
    try:
        number = float(cell.replace(",", "."))
    except ValueError:
        return _TRUTH_OF_TEXT.get(cell.lower())
    return _TRUTH_OF_NUMBER.get(number)


def unguarded(text: str) -> str:
    """Drop the apostrophe that keeps a spreadsheet from taking text for a formula."""
    return text[1:] if text.startswith(("'=", "'+", "'-", "'@")) else text


def with_plain_spaces(keyword: str) -> str:
    """Replace the no-break spaces that text brings along from web pages. They look like any other."""
    return keyword.replace("\xa0", " ")


def as_text(value: Any) -> str:
    """Return a single value from a workbook or from JSON as a cell."""
    if value is None:
        return ""
    # A workbook keeps 2024 as 2024.0.
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return str(value).strip()


def from_json(value: Any) -> Cell:
    """Return any value from JSON as a cell."""
    if isinstance(value, list):
        return [keyword for item in value for keyword in _from_json_item(item)]
    if not isinstance(value, dict):
        return as_text(value)
    if len(value) == 1:
        # Label Studio writes several keywords as {"choices": [...]}.
        ((name, inner),) = value.items()
        if keyword_heading(name):
            return from_json(inner)
    return [value]


def _from_json_item(item: Any) -> list[Any]:
    """Return the keywords for which one item of a list stands."""
    if isinstance(item, list):
        return [item]
    if not isinstance(item, dict):
        return [as_text(item)]
    # aia's own output has an object for each keyword.
    if "keyword" in item:
        return _from_json_item(item["keyword"])
    # Label Studio has one for each region, with a field such as "rectanglelabels".
    for name, labels in item.items():
        if name.endswith("labels") and isinstance(labels, list):
            return labels
    return [item]


def as_list(cell: Cell) -> Cell:
    """Read a list that JSON, Python, NumPy or a database saved as text. Any other cell stays as it is."""
    if not (isinstance(cell, str) and _SAVED_LIST.fullmatch(cell)):
        return cell
    with suppress(ValueError, RecursionError):
        return from_json(json.loads(cell, parse_int=str, parse_float=str))
    inside = cell[1:-1]
    # NumPy puts only spaces between numbers.
    if re.fullmatch(r"[\d\s.]+", inside):
        return inside.split()
    with suppress(ValueError, SyntaxError):
        return [ast.literal_eval(item) if item[0] in "'\"" else item for item in _ITEM.findall(inside)]
    return cell

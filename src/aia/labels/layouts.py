"""Tells how a table gives keywords: joined in a cell, one to a row, or as 0/1 columns."""

import ast
import re
from typing import Any

from aia.errors import InputError
from aia.labels.tables import IMAGE_HEADINGS, KEYWORD_HEADINGS, Cell, Row, Table, heading_key, is_image_name

Entry = tuple[str, list[str] | None]  # an image's name; None where nobody has tagged it

_TRUTH = dict.fromkeys(["1", "true", "yes", "y", "x", "✓", "✔", "wahr", "vrai", "verdadero"], True)
_TRUTH |= dict.fromkeys(["0", "-1", "false", "no", "n", "-", "falsch", "faux", "falso"], False)
_SINGULAR = ("keyword", "tag", "label", "word", "class", "classname", "category")


def entries_of(table: Table) -> list[Entry]:
    """One entry a row. How the table was understood is added to its notes."""
    if not table.rows:
        raise InputError("the table is empty")
    keys, width = list(map(heading_key, table.header)), max(len(row.cells) for row in table.rows)
    keys += [""] * (width - len(keys))
    rows = [Row(number, cells + [""] * (len(keys) - len(cells))) for number, cells in table.rows]
    image = _image_column(table.header, keys, rows)
    rows = [row for row in rows if not _is_remark(row.cells, image)]
    for number, cells in rows:
        if not cells[image] or not isinstance(cells[image], str):
            raise InputError(f"row {number}: the column {table.header[image]} needs a file name")
    others = [column for column, key in enumerate(table.header) if key and column != image]
    named = _keyword_columns(keys)
    # A keyword that heads a 0/1 column may itself be "label" or "tag".
    flags = {column for column in others if _is_flags(rows, column)}
    if named and not flags > set(others).intersection(named):
        found = _from_cells(table, rows, keys, named, image)
    else:
        found = _from_flags(table, rows, others)
    return [(_unguarded(row.cells[image]), words) for row, words in zip(rows, found, strict=True)]


def _image_column(header: list[str], keys: list[str], rows: list[Row]) -> int:
    columns = [column for key in IMAGE_HEADINGS for column in range(len(keys)) if keys[column] == key]
    if not columns:
        raise InputError(f"the column image is missing; there are {', '.join(header)[:200]}")
    return max(columns, key=lambda column: any(is_image_name(row.cells[column]) for row in rows[:100]))


def _is_remark(cells: list[Cell], image: int) -> bool:
    """A comment or a line of totals, which people put among the rows."""
    first = next((cell for cell in cells if cell), "#")
    is_marked = isinstance(first, str) and re.match(r"#|(grand )?totals?\b", first, re.IGNORECASE)
    return bool(is_marked) and not is_image_name(cells[image])


def _keyword_columns(keys: list[str]) -> list[int]:
    """Those of the best heading, which may be numbered, and the unheaded ones that they spill into."""
    stems = [key.rstrip("0123456789") for key in keys]
    best = next((heading for heading in KEYWORD_HEADINGS if heading in stems), None)
    columns = [column for column, stem in enumerate(stems) if stem == best]
    while columns and keys[columns[-1] + 1 : columns[-1] + 2] == [""]:
        columns.append(columns[-1] + 1)
    return columns


def _from_cells(
    table: Table, rows: list[Row], keys: list[str], columns: list[int], image: int
) -> list[list[str] | None]:
    beyond = [column for column in range(len(table.header), len(keys)) if column not in columns]
    for number, cells in rows:
        if any(cells[column] for column in beyond):
            raise InputError(f"row {number}: more cells than headings; put the keywords in quotation marks")
    values = [[_listed(row.cells[column]) for column in columns] for row in rows]
    if table.notes and all(_truth(cell) is not None for cells in values for cell in cells if cell):
        raise InputError("the table has 0/1 columns but no header that names their keywords")
    texts = [cell for cells in values for cell in cells if isinstance(cell, str)]
    separator = ";"
    if not any(";" in text for text in texts) and any("," in text for text in texts):
        if keys[columns[0]] in _SINGULAR and len({row.cells[image] for row in rows}) < len(rows):
            table.notes.append("Each row has one keyword, so commas are kept as part of it.")
        else:
            separator = ","
            table.notes.append("No cell uses ';', so commas separate keywords.")
    found: list[list[str] | None] = []
    for row, cells in zip(rows, values, strict=True):
        words = [
            word for cell in cells for word in (cell.split(separator) if isinstance(cell, str) else cell)
        ]
        if not all(isinstance(word, str) for word in words):
            raise InputError(f"row {row.number}: keywords must be text or a list of texts")
        words = [_unguarded(word.strip()) for word in words if word.strip()]
        found.append(words if words or [] in cells else None)
    return found


def _listed(cell: Cell) -> Any:
    """pandas saves a list as ['a', 'b']."""
    if isinstance(cell, str) and re.fullmatch(r"""\[(['"].*['"])?\]""", cell):
        try:
            return ast.literal_eval(cell)
        except (ValueError, SyntaxError, TypeError, RecursionError):
            pass
    return cell


def _unguarded(text: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from taking text for a formula."""
    return text[1:] if text.startswith(("'=", "'+", "'-", "'@")) else text


def _truth(cell: Cell) -> bool | None:
    if not isinstance(cell, str):
        return None
    if cell in _TRUTH:
        return _TRUTH[cell]
    try:
        return {1.0: True, 0.0: False, -1.0: False}.get(float(cell.replace(",", ".")))
    except ValueError:
        return _TRUTH.get(cell.lower())


def _is_flags(rows: list[Row], column: int) -> bool:
    filled = [row.cells[column] for row in rows if row.cells[column]]
    return bool(filled) and all(_truth(cell) is not None for cell in filled)


def _from_flags(table: Table, rows: list[Row], columns: list[int]) -> list[list[str] | None]:
    found: list[list[str] | None] = [None] * len(rows)
    unused = []
    for column in columns:
        word = table.header[column]
        flags = {place: _truth(row.cells[column]) for place, row in enumerate(rows) if row.cells[column]}
        odd = [rows[place] for place, flag in flags.items() if flag is None]
        if odd and (2 * len(odd) > len(flags) or heading_key(word) in ("id", "index")):
            unused.append(word)
        elif odd:
            raise InputError(f"row {odd[0].number}: {word} must be 0 or 1, got {odd[0].cells[column]!r}")
        else:
            for place, flag in flags.items():
                words = found[place] = found[place] or []
                if flag:
                    words.append(word)
    if len(unused) == len(columns):
        raise InputError(f"the column keywords is missing; there are {', '.join(table.header)[:200]}")
    for number, cells in rows:
        if any(cells[len(table.header) :]):
            raise InputError(f"row {number}: more cells than headings")
    if unused:
        table.notes.append(f"Passed over the columns that are not 0/1: {', '.join(unused)}.")
    return found

"""Reads delimited text and workbooks into rows of text, and finds the header among them."""

import csv
import io
import json
from collections.abc import Collection, Iterator
from itertools import islice
from typing import Any, NamedTuple

from aia._base.extras import require
from aia.errors import InputError
from aia.labels.cells import as_text, is_image_name
from aia.labels.headings import IMAGE_HEADINGS, heading_key, keyword_heading

HEADER_WITHIN = 100  # rows
WORKBOOK_SIGNATURES = b"PK\3\4", b"\xd0\xcf\x11\xe0"  # of the newer formats, and of Excel 97
_DELIMITERS = "\t,;|"  # Where several fit equally well, the first is taken.


class Row(NamedTuple):
    number: int  # as an editor shows it
    cells: list[Any]  # of `Cell`


class Table(NamedTuple):
    header: list[str]
    rows: list[Row]
    has_own_header: bool = True  # If not, its columns are taken to be image and keywords.


class _Fit(NamedTuple):
    """How well a delimiter suits a text. The earlier fields weigh more."""

    has_own_header: bool = False
    has_images: bool = False
    known_headings: int = 0
    rows_with_images: int = 0
    rows_with_columns: int = 0


def decoded(content: bytes) -> str:
    """Decode UTF-8 or UTF-16."""
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"line {line} is not UTF-8 text; save the file as UTF-8 ('CSV UTF-8' in Excel)"
        ) from None
    # Exports of fixed width pad with zeros.
    return text.replace("\0", "")


def read_delimited(text: str, named: Collection[str]) -> Table:
    """Read CSV and its like. `named` are headings that the user has given."""
    delimiter = max(_DELIMITERS, key=lambda delimiter: _fit(text, delimiter, named))
    rows = list(_rows(text, delimiter, strict=True))
    table = _table(rows, named)
    if table is None:
        raise _no_header(rows)
    return table


def _rows(text: str, delimiter: str, strict: bool) -> Iterator[Row]:
    """Yield the rows. A stray quotation mark is refused if `strict`, and else ends them at worst."""
    lines = io.StringIO(text, newline=None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            yield Row(line, [cell.strip() for cell in cells])
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise InputError(
                f"line {line}: a quotation mark is not closed or not doubled ({error})"
            ) from None


def _fit(text: str, delimiter: str, named: Collection[str]) -> _Fit:
    rows = list(islice(_rows(text, delimiter, strict=False), 2 * HEADER_WITHIN))
    table = _table(rows, named)
    if table is None:
        return _Fit(rows_with_columns=sum(map(_has_columns, rows)))
    rows_with_images = sum(map(_has_image, table.rows))
    return _Fit(
        has_own_header=table.has_own_header,
        has_images=rows_with_images > 0,
        known_headings=_known_headings(table.header, named),
        rows_with_images=rows_with_images,
    )


def read_workbook(content: bytes, named: Collection[str]) -> Table:
    """Read the one visible sheet that lists images. `named` are headings that the user has given."""
    sheets = _visible_sheets(content)
    tables = {}
    for name, rows in sheets.items():
        table = _table(rows, named)
        if table is not None:
            tables[name] = table
    if not tables:
        raise _no_header([row for rows in sheets.values() for row in rows])
    with_images = [name for name, table in tables.items() if any(map(_has_image, table.rows))]
    names = with_images or list(tables)
    if len(names) > 1:
        raise InputError(f"the sheets {' and '.join(map(repr, names))} all list images; save one on its own")
    return tables[names[0]]


def _visible_sheets(content: bytes) -> dict[str, list[Row]]:
    calamine = require("python_calamine", "xlsx")
    sheets = {}
    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        for metadata in book.sheets_metadata:
            if metadata.visible != calamine.SheetVisibleEnum.Visible:
                continue
            sheet = book.get_sheet_by_name(metadata.name, load_merged_cells=False)
            numbered = enumerate(sheet.to_python(skip_empty_area=False), 1)
            sheets[metadata.name] = [Row(number, list(map(as_text, values))) for number, values in numbered]
    except calamine.CalamineError as error:
        raise InputError(f"not a workbook that can be read ({error})") from None
    return sheets


def _table(rows: list[Row], named: Collection[str]) -> Table | None:
    """Find the header and the rows below it. Return None if the rows are no table of images."""
    rows = [row for row in rows if any(row.cells)]
    place = _header_place(rows, named)
    if place is not None:
        header = rows[place].cells
        # Tables that were joined, or printed in pages, repeat their header.
        return Table(header, [row for row in rows[place + 1 :] if row.cells != header])
    starts_with_image = bool(rows) and is_image_name(rows[0].cells[0])
    if starts_with_image and any(any(row.cells[1:]) for row in rows):
        return Table(["image", "keywords"], rows, has_own_header=False)
    return None


def _header_place(rows: list[Row], named: Collection[str]) -> int | None:
    """Find the row with the most headings before the first image's name. A title may hold a heading too."""
    candidates: list[int] = []
    for place, row in enumerate(rows[:HEADER_WITHIN]):
        if _has_image(row):
            if candidates:
                break
        elif _has_columns(row) and _known_headings(row.cells, named):
            candidates.append(place)

    def merit(place: int) -> tuple[int, int]:
        cells = rows[place].cells
        return _known_headings(cells, named), len(cells)

    return max(candidates, key=merit, default=None)


def _has_image(row: Row) -> bool:
    return any(map(is_image_name, row.cells))


def _has_columns(row: Row) -> bool:
    return sum(map(bool, row.cells)) > 1


def _known_headings(cells: list[str], named: Collection[str]) -> int:
    known = {*IMAGE_HEADINGS, *map(heading_key, named)}
    return sum(heading_key(cell) in known or bool(keyword_heading(cell)) for cell in cells)


def _no_header(rows: list[Row]) -> InputError:
    first_cells = next((row.cells for row in rows if any(row.cells)), [])
    message = f"needs the columns image and keywords, but starts with {', '.join(first_cells)[:100]!r}"
    may_have_header = any(_has_columns(row) and not _has_image(row) for row in rows[:HEADER_WITHIN])
    if may_have_header:
        message += "; --image-column and --keyword-column name others"
    return InputError(message)

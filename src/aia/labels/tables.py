"""Reads delimited text, workbooks and JSON into rows of text, and finds the header among them."""

import ast
import csv
import io
import json
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from aia._base.extensions import EXTENSIONS, extension
from aia._base.extras import require
from aia.errors import InputError

MAX_TABLE_BYTES = 1 << 30
HEADER_WITHIN = 100  # rows
# Headings, without case, spaces or punctuation. Where several are present, the earliest here wins.
IMAGE_HEADINGS = (
    "imagepath", "filepath", "path", "image", "sourcefile", "filename", "imagefile", "imagefilename", "file",
    "imagename", "photo", "picture", "img", "images", "files", "photos", "name", "imageid", "id",
)  # fmt: skip
ONE_KEYWORD = "keyword", "tag", "label", "word", "class", "category", "choice"
KEYWORD_HEADINGS = (
    *ONE_KEYWORD,
    "keywords",
    "tags",
    "labels",
    "words",
    "classes",
    "categories",
    "choices",
    "subject",
    "hierarchicalsubject",
)

Cell: TypeAlias = str | list[str]


class Row(NamedTuple):
    number: int  # as an editor shows it
    cells: list[Any]  # of `Cell`


class Table(NamedTuple):
    header: list[str]
    rows: list[Row]
    notes: list[str]


def heading_key(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading).casefold()


def keyword_heading(heading: str) -> str | None:
    """Which of `KEYWORD_HEADINGS` it is: "Tag 2" and "tag_name" are both "tag"."""
    stem = re.sub(r"(names?|\d*)$", "", heading_key(heading))
    return stem if stem in KEYWORD_HEADINGS else None


def is_image_name(cell: Cell) -> bool:
    return isinstance(cell, str) and extension(cell) in EXTENSIONS


def read_table(path: Path, named: Collection[str] = ()) -> Table | dict[str, Any]:
    """A table, whose header may have the `named` columns; or a COCO document as it is."""
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise InputError(f"above the limit of {MAX_TABLE_BYTES >> 30} GB")
    with path.open("rb") as file:
        content = file.read(MAX_TABLE_BYTES)
    if content.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
        return _workbook(content, named)
    text = decoded(content)
    if not text.strip():
        raise InputError("the table is empty")
    return _json(text) if re.match(r'\s*(\{|\[\s*[{\[\]"])', text) else _delimited(text, named)


def decoded(content: bytes) -> str:
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"line {line} is not UTF-8 text; save the file as UTF-8 ('CSV UTF-8' in Excel)"
        ) from None
    return text.replace("\0", "")  # as exports of fixed width pad with


def _header_at(rows: list[Row], named: Collection[str]) -> int | None:
    """The row with most headings before the first image name: a title may hold a heading's word too."""
    found: list[int] = []
    for place, (_, cells) in enumerate(rows[:HEADER_WITHIN]):
        if any(map(is_image_name, cells)):
            if found:
                break
        elif sum(map(bool, cells)) > 1 and _headings(cells, named):
            found.append(place)
    return max(
        found, key=lambda place: (_headings(rows[place].cells, named), len(rows[place].cells)), default=None
    )


def _headings(cells: list[str], named: Collection[str]) -> int:
    known = {*IMAGE_HEADINGS, *map(heading_key, named)}
    return sum(heading_key(cell) in known or bool(keyword_heading(cell)) for cell in cells)


def _with_header(rows: list[Row], named: Collection[str]) -> Table | None:
    rows = [row for row in rows if any(row.cells)]
    place = _header_at(rows, named)
    if place is not None:
        header = rows[place].cells
        return Table(header, [row for row in rows[place + 1 :] if row.cells != header], [])
    if rows and is_image_name(rows[0].cells[0]) and any(any(row.cells[1:]) for row in rows):
        return Table(["image", "keywords"], rows, ["The table has no header: read as image, then keywords."])
    return None


def _no_header(rows: Iterable[Row]) -> InputError:
    first = next((row.cells for row in rows if any(row.cells)), [])
    return InputError(
        f"needs the columns image and keywords, but starts with {', '.join(first)[:100]!r}; "
        "--image-column and --keyword-column name others"
    )


def _delimited(text: str, named: Collection[str]) -> Table:
    def rows(delimiter: str, strict: bool) -> Iterator[Row]:
        reader = csv.reader(
            io.StringIO(text, None), delimiter=delimiter, skipinitialspace=True, strict=strict
        )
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

    def fit(delimiter: str) -> tuple[bool, int, int]:
        table = _with_header(list(islice(rows(delimiter, False), 2 * HEADER_WITHIN)), named)
        if table is None:
            return False, 0, 0
        return (
            not table.notes,
            _headings(table.header, named),
            sum(any(map(is_image_name, r.cells)) for r in table.rows),
        )

    found = list(rows(max("\t,;|", key=fit), True))
    if not (table := _with_header(found, named)):
        raise _no_header(found)
    return table


def _workbook(content: bytes, named: Collection[str]) -> Table:
    calamine = require("python_calamine", "xlsx")
    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = {
            sheet.name: book.get_sheet_by_name(sheet.name, load_merged_cells=False).to_python(
                skip_empty_area=False
            )
            for sheet in book.sheets_metadata
            if sheet.visible == calamine.SheetVisibleEnum.Visible
        }
    except calamine.CalamineError as error:
        raise InputError(f"not a workbook that can be read ({error})") from None
    rows = {
        name: [Row(number, list(map(_text, cells))) for number, cells in enumerate(sheet, 1)]
        for name, sheet in sheets.items()
    }
    tables = {name: table for name in rows if (table := _with_header(rows[name], named))}
    if len(tables) > 1:
        tables = {
            n: t for n, t in tables.items() if any(any(map(is_image_name, r.cells)) for r in t.rows)
        } or tables
    if len(tables) > 1:
        raise InputError(f"the sheets {' and '.join(map(repr, tables))} all list images; save one on its own")
    if not tables:
        raise _no_header(row for sheet in rows.values() for row in sheet)
    return next(iter(tables.values()))


def _text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():  # a workbook keeps 2024 as 2024.0
        value = int(value)
    return "" if value is None else str(value).strip()


def _json(text: str) -> Table | dict[str, Any]:
    decoder, documents = json.JSONDecoder(parse_int=str, parse_float=str), []
    start, end, line = 0, 0, 1
    try:
        while token := re.compile(r"[^\s\ufeff]").search(text, end):
            line, start = line + text.count("\n", start, token.start()), token.start()
            document, end = decoder.raw_decode(text, start)
            documents.append((line, document))
    except json.JSONDecodeError as error:
        raise InputError(f"line {error.lineno}: not valid JSON ({error.msg})") from None
    except RecursionError:
        raise InputError(f"line {line}: the JSON is nested too deeply") from None
    if len(documents) == 1:
        whole = documents[0][1]
        if isinstance(whole, list):
            documents = list(enumerate(whole, 1))
        elif whole.keys() >= {"images", "annotations"}:
            return whole
        elif whole and all(map(is_image_name, whole)):
            documents = [(n, {"image": k, "keywords": v}) for n, (k, v) in enumerate(whole.items(), 1)]
    return _records(documents)


def _records(documents: list[tuple[int, Any]]) -> Table:
    header: dict[str, str] = {}
    for number, record in documents:
        if not isinstance(record, dict):
            raise InputError(f"row {number}: must be an object with image and keywords")
        for name in record:
            header.setdefault(name.strip().casefold(), name.strip())
    rows = []
    for number, record in documents:
        values = {name.strip().casefold(): value for name, value in record.items()}
        rows.append(Row(number, [_cell(values.get(key)) for key in header]))
    return Table(list(header.values()), rows, [])


def _cell(value: Any) -> Any:
    """Text, or a list of texts. Anything else is left for the reader of its column to refuse."""
    if isinstance(value, dict) and len(value) == 1 and keyword_heading(next(iter(value))):
        return _cell(*value.values())
    if isinstance(value, list):
        items = [item.get("keyword", item) if isinstance(item, dict) else item for item in value]
        return [item if isinstance(item, dict | list) else _text(item) for item in items]
    return [value] if isinstance(value, dict) else _text(value)


def as_list(cell: Cell) -> Any:
    """A list that was saved as text, by JSON, Python, NumPy or a database; any other cell as it is."""
    if not (isinstance(cell, str) and re.fullmatch(r"""\[.*\]|\{.*\}|\(['"].*\)""", cell, re.DOTALL)):
        return cell
    with suppress(ValueError, RecursionError):
        return _cell(json.loads(cell, parse_int=str, parse_float=str))
    items = re.findall(r"""\s*('(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|[^,]+)""", cell[1:-1])
    if re.fullmatch(r"[\d\s.]+", cell[1:-1]):
        return cell[1:-1].split()
    with suppress(ValueError, SyntaxError):
        return [ast.literal_eval(item) if item[0] in "'\"" else item for item in items]
    return cell

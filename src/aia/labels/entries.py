"""Turns the rows of a table into images and their keywords."""

import re
from itertools import takewhile, zip_longest
from typing import NamedTuple

from aia._base.tagging import PartlyTagged, Tagging, present_words
from aia.errors import InputError
from aia.labels.cells import Cell, as_list, holds_only_text, is_image_name, is_missing, truth, unguarded
from aia.labels.columns import (
    Choices,
    Column,
    Reading,
    are_flags,
    as_options,
    image_column,
    keyword_columns,
    listed,
)
from aia.labels.headings import (
    POSSIBLE_PRESENCE_HEADINGS,
    PRESENCE_HEADINGS,
    SINGULAR_HEADINGS,
    keyword_heading,
)
from aia.labels.separators import Separator, named_separator, plain_separator
from aia.labels.tables import Row, Table

_REMARK = re.compile(r"#|(grand )?totals?\b", re.IGNORECASE)


class Entry(NamedTuple):
    image: str
    tags: Tagging | None  # None where nobody has tagged the image


class Entries(NamedTuple):
    entries: list[Entry]
    notes: list[str]  # These tell the user how the file was understood.


class _Grid(NamedTuple):
    """A table by columns. Those beyond its header have no heading."""

    columns: list[Column]
    row_numbers: list[int]
    header_width: int


class _Keywords(NamedTuple):
    by_row: list[Tagging | None]
    how: str  # for the user
    presence_columns: list[Column]


def entries_of(table: Table, choices: Choices) -> Entries:
    """Make an entry of each row."""
    grid = _grid(table)
    images = image_column(grid.columns, choices.image_column)
    names = _image_names(images, grid)
    others = [column for column in grid.columns if column is not images and column.heading]
    reading = keyword_columns(others, choices.keyword_columns)
    unused = [column for column in others if column not in reading]

    if are_flags(reading):
        _check_row_lengths(grid, overflow=[])
        keywords = _from_flags(reading, grid)
    else:
        overflow = _overflow(reading, grid)
        _check_row_lengths(grid, overflow)
        if not table.has_own_header and all(column.has_only_flags() for column in reading + overflow):
            raise InputError("the table has 0/1 columns but no header that names their keywords")
        images_repeat = len(set(names)) < len(names)
        keywords = _from_texts(reading + overflow, grid, choices.separator, images_repeat)
        keywords = _without_absent(keywords, unused, reading, choices)

    notes = [] if table.has_own_header else ["The table has no header: read as image, then keywords."]
    notes.append(f"Images from the column {images.heading}; keywords from {listed(reading)}, {keywords.how}.")
    left_out = [column for column in unused if column not in keywords.presence_columns]
    if left_out:
        notes.append(f"Columns left out: {listed(left_out)}.")
    return Entries(list(map(Entry, names, keywords.by_row, strict=True)), notes)


def _grid(table: Table) -> _Grid:
    rows = [row for row in table.rows if not _is_remark(row)]
    if not rows:
        raise InputError("the table is empty")
    all_cells = [table.header, *(row.cells for row in rows)]
    columns = [Column(heading, cells) for heading, *cells in zip_longest(*all_cells, fillvalue="")]
    return _Grid(columns, [row.number for row in rows], len(table.header))


def _is_remark(row: Row) -> bool:
    """Tell whether a row is blank, a comment or a line of totals, which people put among the others."""
    first = next(filter(None, row.cells), None)
    if first is None:
        return True
    is_marked = isinstance(first, str) and bool(_REMARK.match(first))
    return is_marked and not any(map(is_image_name, row.cells))


def _image_names(column: Column, grid: _Grid) -> list[str]:
    names = []
    for number, cell in zip(grid.row_numbers, column.cells, strict=True):
        if not cell or not isinstance(cell, str):
            raise InputError(f"row {number}: the column {column.heading} needs a file name")
        names.append(unguarded(cell))
    return names


def _overflow(reading: Reading, grid: _Grid) -> list[Column]:
    """Return the columns without a heading that follow the keywords. Unquoted keywords run on into them."""
    following = grid.columns[grid.columns.index(reading[-1]) + 1 :]
    return list(takewhile(lambda column: not column.heading, following))


def _check_row_lengths(grid: _Grid, overflow: list[Column]) -> None:
    for column in grid.columns[grid.header_width :]:
        if column.filled and column not in overflow:
            number = grid.row_numbers[column.cells.index(column.filled[0])]
            raise InputError(f"row {number}: more cells than headings; put the keywords in quotation marks")


def _from_flags(columns: list[Column], grid: _Grid) -> _Keywords:
    by_row = [_flagged_words(columns, place, number) for place, number in enumerate(grid.row_numbers)]
    return _Keywords(by_row, "as 0/1 columns", presence_columns=[])


def _flagged_words(columns: list[Column], place: int, row_number: int) -> Tagging | None:
    present = []
    unknown = []
    is_tagged = False
    for column in columns:
        cell = column.cells[place]
        if not cell:
            continue
        is_present = truth(cell)
        if is_present is not None:
            is_tagged = True
            if is_present:
                present.append(column.heading)
        elif is_missing(cell):
            unknown.append(column.heading)
        else:
            raise InputError(f"row {row_number}: {column.heading} must be 0 or 1, got {cell!r}")
    if not is_tagged:
        return None
    if unknown:
        return PartlyTagged(present, unknown=unknown, others="absent")
    return present


def _from_texts(columns: list[Column], grid: _Grid, chosen: str | None, images_repeat: bool) -> _Keywords:
    by_column = [["" if is_missing(cell) else as_list(cell) for cell in column.cells] for column in columns]
    is_singular = keyword_heading(columns[0].heading) in SINGULAR_HEADINGS
    if chosen:
        separator = named_separator(chosen)
    elif images_repeat and is_singular:
        # There is a row for each keyword, so the commas are the keywords' own.
        separator = named_separator(";")
    else:
        texts = {cell for cells in by_column for cell in cells if cell and isinstance(cell, str)}
        separator = plain_separator(texts, several_meant=not is_singular)
    rows = zip(grid.row_numbers, zip(*by_column, strict=True), strict=True)
    by_row: list[Tagging | None] = [_written_words(cells, separator, number) for number, cells in rows]
    return _Keywords(by_row, f"separated by {separator.shown}", presence_columns=[])


def _written_words(cells: tuple[Cell, ...], separator: Separator, row_number: int) -> list[str] | None:
    """Return a row's keywords. Blank cells give None, while an empty list says that no keyword applies."""
    words = []
    for cell in cells:
        if isinstance(cell, str):
            words += separator.split(cell)
        elif holds_only_text(cell):
            words += [word.strip() for word in cell]
        else:
            raise InputError(f"row {row_number}: keywords must be text or a list of texts")
    words = [unguarded(word) for word in words if word]
    return words if words or [] in cells else None


def _without_absent(
    keywords: _Keywords, unused: list[Column], reading: Reading, choices: Choices
) -> _Keywords:
    """Take away the keywords of the rows in which a column such as "present" is 0."""
    by_row = list(keywords.by_row)
    how = keywords.how
    presence_columns = []
    for column in unused:
        if column.key not in POSSIBLE_PRESENCE_HEADINGS:
            continue
        places = [place for place, cell in enumerate(column.cells) if truth(cell) is False]
        if _says_presence(column, [keywords.by_row[place] for place in places]):
            for place in places:
                by_row[place] = []
            how += f", except where {column.heading} is 0"
            presence_columns.append(column)
        elif places and column.has_only_flags() and not choices.keyword_columns:
            options = as_options("--keyword-column", reading)
            raise InputError(
                f"it is not plain whether a 0 under {column.heading} says that a keyword is absent; "
                f"rename the column to present if so, or choose with  {options}  if not"
            )
    return _Keywords(by_row, how, presence_columns)


def _says_presence(column: Column, words_beside_zeros: list[Tagging | None]) -> bool:
    """Tell whether a column plainly says if a row's keywords apply. A confidence does so for one alone."""
    if column.key in PRESENCE_HEADINGS:
        return True
    return column.key == "confidence" and all(len(present_words(words)) <= 1 for words in words_beside_zeros)

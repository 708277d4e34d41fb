"""Which columns of a table hold the images and the keywords. Unless that is plain, the user chooses."""

import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

from aia._base.tagging import PartlyTagged, Tagging
from aia.errors import InputError
from aia.labels.cells import MISSING, split_cells, truth, unguarded
from aia.labels.tables import IMAGE_HEADINGS, Cell, Table, heading_key, is_image_name, keyword_heading

Entry = tuple[str, Tagging | None]  # an image's name; None where nobody has tagged it

_PRESENCE = "confidence", "present", "presence", "value", "score", "positive"  # of the keyword in its row
_BOOKKEEPING = re.compile(
    r"|id|index|unnamed\d*|(is)?(train|test|val|valid)|split|set|subset|fold|notes?|comments?|remarks?|date|url|source|confidence|score"
)


class Choices(NamedTuple):
    """What the user has said about a table."""

    image_column: str | None = None
    keyword_columns: Sequence[str] = ()
    separator: str | None = None


@dataclass(eq=False)
class Column:
    heading: str
    cells: list[Cell]

    @cached_property
    def filled(self) -> list[Cell]:
        return [cell for cell in self.cells if cell and not (isinstance(cell, str) and cell in MISSING)]

    @cached_property
    def flag_share(self) -> float:
        return sum(truth(cell) is not None for cell in self.filled) / max(len(self.filled), 1)

    def is_numeric(self) -> bool:
        return all(
            isinstance(cell, str) and re.fullmatch(r"[-+\d\s.,;eE\[\]]+", cell) for cell in self.filled
        )


def entries_of(table: Table, choices: Choices) -> list[Entry]:
    """One entry a row. How the table was read is added to its notes."""
    rows = [row for row in table.rows if not _is_remark(row.cells)]
    if not rows:
        raise InputError("the table is empty")
    numbers, width = [row.number for row in rows], max(len(table.header), *(len(row.cells) for row in rows))
    padded = [cells + [""] * (width - len(cells)) for cells in (table.header, *(row.cells for row in rows))]
    columns = [Column(heading, cells) for heading, *cells in zip(*padded, strict=True)]
    image = _image_column(columns, choices.image_column)
    for number, name in zip(numbers, image.cells, strict=True):
        if not name or not isinstance(name, str):
            raise InputError(f"row {number}: the column {image.heading} needs a file name")
    others = [column for column in columns if column is not image and column.heading]
    used = [_named(others, name) for name in choices.keyword_columns] or _plain_reading(others)
    headings = {keyword_heading(column.heading) for column in used}
    as_flags = (len(headings) > 1 or None in headings) and all(column.flag_share > 0.5 for column in used)
    spilled = (
        [] if as_flags else list(takewhile(lambda c: not c.heading, columns[columns.index(used[-1]) + 1 :]))
    )
    for column in columns[len(table.header) :]:
        if column.filled and column not in spilled:
            number = numbers[column.cells.index(column.filled[0])]
            raise InputError(f"row {number}: more cells than headings; put the keywords in quotation marks")
    if table.notes and all(column.flag_share == 1 for column in used + spilled):
        raise InputError("the table has 0/1 columns but no header that names their keywords")

    found: list[Tagging | None]
    if as_flags:
        found, how = (
            [_from_flags(used, place, number) for place, number in enumerate(numbers)],
            "as 0/1 columns",
        )
    else:
        in_rows = len(set(map(str, image.cells))) < len(rows)
        cells = list(zip(*(column.cells for column in used + spilled), strict=True))
        lists, how = split_cells(cells, numbers, headings.pop(), in_rows, choices.separator)
        found = list(lists)
        for column in others:
            if heading_key(column.heading) in _PRESENCE and column not in used:
                found = [
                    [] if truth(cell) is False else words
                    for words, cell in zip(found, column.cells, strict=True)
                ]
                how += f", except where {column.heading} is 0"
                others = [other for other in others if other is not column]
    left_out = [column for column in others if column not in used]
    table.notes.append(f"Images from the column {image.heading}; keywords from {_listed(used)}, {how}.")
    if left_out:
        table.notes.append(f"Columns left out: {_listed(left_out)}.")
    return [(unguarded(str(name)), words) for name, words in zip(image.cells, found, strict=True)]


def _is_remark(cells: list[Cell]) -> bool:
    """A comment or a line of totals, which people put among the rows."""
    first = next((cell for cell in cells if cell), "#")
    is_marked = isinstance(first, str) and re.match(r"#|(grand )?totals?\b", first, re.IGNORECASE)
    return bool(is_marked) and not any(map(is_image_name, cells))


def _listed(columns: Sequence[Column]) -> str:
    more = f" and {len(columns) - 12} more" if len(columns) > 12 else ""
    return ", ".join(column.heading for column in columns[:12]) + more


def _named(columns: list[Column], name: str) -> Column:
    for column in sorted(columns, key=lambda column: column.heading != name):
        if heading_key(column.heading) == heading_key(name):
            return column
    raise InputError(f"there is no column {name!r}; there are {_listed(columns)}")


def _ask(what: str, option: str, readings: Iterable[list[Column]]) -> InputError:
    offers = [
        " ".join(f"{option} {shlex.quote(column.heading)}" for column in reading) for reading in readings
    ]
    return InputError(f"it is not plain which column has {what}; choose with  {'  or  '.join(offers)}")


def _image_column(columns: list[Column], name: str | None) -> Column:
    if name is not None:
        return _named(columns, name)
    headed = [column for key in IMAGE_HEADINGS for column in columns if heading_key(column.heading) == key]
    with_names = [column for column in headed + columns if any(map(is_image_name, column.cells[:100]))]
    if len(with_names) == 1 or (headed and (not with_names or with_names[0] in headed)):
        return (with_names or headed)[0]
    raise _ask(
        "the images", "--image-column", [[column] for column in with_names or columns if column.heading]
    )


def _plain_reading(columns: list[Column]) -> list[Column]:
    headed: dict[str, list[Column]] = {}
    for column in columns:
        if stem := keyword_heading(column.heading):
            headed.setdefault(stem if column.heading[-1].isdigit() else column.heading, []).append(column)
    readings = [group for group in headed.values() if any(column.filled for column in group)] or list(
        headed.values()
    )
    # Beside their names, a column of numbers holds the keywords' codes.
    worded = [group for group in readings if not all(column.is_numeric() for column in group)]
    documented = [group for group in worded if heading_key(group[0].heading) in ("keywords", "keyword")]
    if len(documented or worded) == 1:
        return (documented or worded)[0]
    rest = [
        column
        for column in columns
        if not (keyword_heading(column.heading) or _BOOKKEEPING.fullmatch(heading_key(column.heading)))
    ]
    flags = [column for column in rest if column.flag_share > 0.5]
    texts = [[column] for column in rest if column not in flags and not column.is_numeric()]
    # Texts that all differ describe the images, and name no classes.
    repeating = [column for (column,) in texts if len(set(map(str, column.filled))) < len(column.filled)]
    if flags and not readings and not (repeating if len(flags) > 1 else texts):
        return flags
    if len(readings) == 1 and not (
        readings[0][0].flag_share == 1
        and any(column.flag_share > 0.5 for column in columns if column not in readings[0])
    ):
        return readings[0]
    if not (readings or flags or texts):
        raise InputError(
            f"the column keywords is missing; there are {_listed(columns)}; name it with --keyword-column"
        )
    all_flags = [column for column in columns if column.flag_share == 1] if readings else flags
    raise _ask("the keywords", "--keyword-column", readings + texts + ([all_flags] if all_flags else []))


def _from_flags(columns: list[Column], place: int, number: int) -> Tagging | None:
    present, unknown, marked = [], [], False
    for column in columns:
        heading, cell = column.heading, column.cells[place]
        if isinstance(cell, str) and cell in MISSING:
            unknown.append(heading)
        elif cell and truth(cell) is None:
            raise InputError(f"row {number}: {heading} must be 0 or 1, got {cell!r}")
        elif cell:
            marked = True
            present += [heading] if truth(cell) else []
    if not marked:
        return None
    return PartlyTagged(present, unknown=unknown, others="absent") if unknown else present

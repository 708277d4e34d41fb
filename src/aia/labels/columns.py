"""Which columns of a table hold the images and the keywords. Unless that is plain, the user chooses."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from aia.errors import InputError
from aia.labels.cells import Cell, as_list, holds_only_text, is_image_name, is_missing, truth
from aia.labels.headings import IMAGE_HEADINGS, POSSIBLE_PRESENCE_HEADINGS, heading_key, keyword_heading
from aia.labels.separators import named_separator

_BOOKKEEPING = re.compile(
    r"|id|index|unnamed\d*|(is)?(train|test|val|valid)|split|set|subset|fold"
    r"|notes?|comments?|remarks?|date|url|source|confidence|score"
)
_NUMBERS = re.compile(r"[-+\d\s.,;eE\[\]]+")
_MOST_LISTED = 12  # headings in a message
_MOSTLY_DISTINCT = 0.8  # Above this share of distinct words, a column describes images, and names no classes.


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
    def key(self) -> str:
        return heading_key(self.heading)

    @cached_property
    def filled(self) -> list[Cell]:
        return [cell for cell in self.cells if cell and not is_missing(cell)]

    @cached_property
    def flag_share(self) -> float:
        """The share of the filled cells that say yes or no."""
        flags = sum(truth(cell) is not None for cell in self.filled)
        return flags / max(len(self.filled), 1)

    def has_flags(self) -> bool:
        return self.flag_share > 0.5

    def has_only_flags(self) -> bool:
        return self.flag_share == 1

    def has_image_names(self) -> bool:
        return any(map(is_image_name, self.cells[:100]))

    def is_numeric(self) -> bool:
        return all(isinstance(cell, str) and _NUMBERS.fullmatch(cell) for cell in self.filled)

    def is_bookkeeping(self) -> bool:
        return bool(_BOOKKEEPING.fullmatch(self.key))

    def varies(self) -> bool:
        return any(cell != self.cells[0] for cell in self.cells)

    def has_repeats(self) -> bool:
        return len(set(map(str, self.filled))) < len(self.filled)

    def can_name_images(self) -> bool:
        return all(cell and isinstance(cell, str) for cell in self.cells)

    def can_name_keywords(self) -> bool:
        return bool(self.filled) and all(holds_only_text(as_list(cell)) for cell in self.filled)


type Reading = list[Column]  # the columns that together hold the keywords


def listed(columns: Sequence[Column]) -> str:
    """Return the headings, for a message."""
    headings = ", ".join(column.heading for column in columns[:_MOST_LISTED])
    if len(columns) > _MOST_LISTED:
        headings += f" and {len(columns) - _MOST_LISTED} more"
    return headings


def as_options(option: str, columns: Sequence[Column]) -> str:
    """Return what the user would type to choose these columns."""
    return " ".join(f"{option} {shlex.quote(column.heading)}" for column in columns)


def are_flags(reading: Reading) -> bool:
    """Tell whether the columns' headings are the keywords, with a yes or no in each cell.

    Under one heading such as "label", 0 and 1 are the names of classes.
    """
    headings = {keyword_heading(column.heading) for column in reading}
    are_of_one_kind = len(headings) == 1 and None not in headings
    return not are_of_one_kind and all(column.has_flags() for column in reading)


def image_column(columns: list[Column], name: str | None) -> Column:
    """Return the column that the user has named, or else the one that plainly holds the images."""
    if name is not None:
        return _named(columns, name)
    headed = [column for key in IMAGE_HEADINGS for column in columns if column.key == key]
    with_names = [column for column in columns if column.has_image_names()]
    for column in headed:
        if column in with_names:
            return column
    if len(with_names) == 1:
        return with_names[0]
    if headed and not with_names:
        return headed[0]

    # The names may lack their extensions.
    candidates = with_names or [column for column in columns if not keyword_heading(column.heading)]
    offers = [[column] for column in candidates if column.heading and column.can_name_images()]
    if not offers:
        raise InputError(f"no column names an image in every row; there are {listed(columns)}")
    raise _question("the images", "--image-column", offers)


def keyword_columns(columns: list[Column], names: Sequence[str]) -> Reading:
    """Return the columns that the user has named, or else those that plainly hold the keywords."""
    if names:
        return [_named(columns, name) for name in names]
    headed = _headed_readings(columns)
    unheaded = [
        column for column in columns if not (keyword_heading(column.heading) or column.is_bookkeeping())
    ]
    flags = [column for column in unheaded if column.has_flags()]

    reading = _plain_headed_reading(headed, columns)
    has_rival = any(map(_may_be_a_keyword, flags))
    if reading and not (has_rival and _describes_images(reading)):
        return reading
    texts = [column for column in unheaded if not (column.has_flags() or column.is_numeric())]
    if not headed and _are_plainly_flags(flags, texts):
        return flags

    # A column with a keyword's heading, such as "class", may be one more of the 0/1 columns.
    all_flags = [column for column in columns if column in flags or _is_headed_flag(column)]
    offers = [*headed, *([column] for column in texts), all_flags]
    offers = [offer for offer in offers if _can_be_read(offer)]
    if offers:
        raise _question("the keywords", "--keyword-column", offers)
    raise _missing_keywords(columns)


def _named(columns: list[Column], name: str) -> Column:
    same_heading = [column for column in columns if column.heading == name]
    same_key = [column for column in columns if column.key == heading_key(name)]
    matches = same_heading or same_key
    if not matches:
        raise InputError(f"there is no column {name!r}; there are {listed(columns)}")
    return matches[0]


def _headed_readings(columns: list[Column]) -> list[Reading]:
    """Return the columns whose headings say "keywords". Those like "tag 1" and "tag 2" go together."""
    groups: dict[str, Reading] = {}
    for column in columns:
        stem = keyword_heading(column.heading)
        if stem:
            is_numbered = column.heading[-1].isdigit()
            groups.setdefault(stem if is_numbered else column.heading, []).append(column)
    filled = [group for group in groups.values() if any(column.filled for column in group)]
    return filled or list(groups.values())


def _plain_headed_reading(readings: list[Reading], columns: list[Column]) -> Reading | None:
    # Beside their names, a column of numbers holds the keywords' codes.
    worded = [reading for reading in readings if not all(column.is_numeric() for column in reading)]
    preferred = [reading for reading in worded if _has_aias_heading(reading)] or worded
    if len(preferred) == 1:
        return preferred[0]
    if len(readings) != 1:
        return None
    (reading,) = readings
    has_flags_beside = any(column.has_flags() for column in columns if column not in reading)
    if reading[0].has_only_flags() and has_flags_beside:
        return None
    return reading


def _has_aias_heading(reading: Reading) -> bool:
    return reading[0].key in ("keywords", "keyword")


def _may_be_a_keyword(column: Column) -> bool:
    """Tell whether a column of yes and no may stand for a keyword of its own."""
    return column.has_only_flags() and column.varies() and column.key not in POSSIBLE_PRESENCE_HEADINGS


def _describes_images(reading: Reading) -> bool:
    """Tell whether a column such as "subject" may hold titles or numbers, since hardly a value repeats."""
    if len(reading) > 1 or _has_aias_heading(reading):
        return False
    (column,) = reading
    semicolon = named_separator(";")
    words: list[str] = []
    for cell in map(as_list, column.filled):
        words += semicolon.split(cell) if isinstance(cell, str) else map(str, cell)
    return len(column.filled) > 1 and len(set(words)) > _MOSTLY_DISTINCT * len(words)


def _are_plainly_flags(flags: list[Column], texts: list[Column]) -> bool:
    """Tell whether the 0/1 columns hold the keywords, where no heading says so."""
    if len(flags) < 2:
        return bool(flags) and not texts
    # Texts that all differ describe the images. Those that repeat may be classes.
    return not any(column.has_repeats() for column in texts)


def _is_headed_flag(column: Column) -> bool:
    return bool(keyword_heading(column.heading)) and column.has_only_flags()


def _can_be_read(reading: Reading) -> bool:
    """Tell whether choosing these columns would give keywords, so that the choice is worth offering."""
    if are_flags(reading):
        only_flags = all(column.has_only_flags() for column in reading)
        return only_flags and any(truth(cell) for column in reading for cell in column.filled)
    filled = [column for column in reading if column.filled]
    return bool(filled) and all(column.can_name_keywords() for column in filled)


def _question(what: str, option: str, offers: list[list[Column]]) -> InputError:
    choices = dict.fromkeys(as_options(option, columns) for columns in offers)
    return InputError(f"it is not plain which column has {what}; choose with  {'  or  '.join(choices)}")


def _missing_keywords(columns: list[Column]) -> InputError:
    usable = [column for column in columns if _can_be_read([column])]
    if not usable:
        return InputError("the column keywords is missing, and no other holds text or lists of texts")
    return InputError(f"the column keywords is missing; name one of {listed(usable)} with --keyword-column")

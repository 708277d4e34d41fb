"""Reads which image has which keywords."""

import csv
from dataclasses import dataclass, field
from pathlib import Path

from aia.errors import ImageError, InputError


@dataclass
class Labels:
    images: list[Path]
    keywords: list[list[str]]
    notes: list[str] = field(default_factory=list)  # how the source was understood, for the user
    errors: list[ImageError] = field(default_factory=list)  # files whose keywords could not be read


def read_labels(path: Path) -> Labels:
    """A table with the columns ``image``, relative to the table, and ``keywords``, joined by ``;``."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            table = csv.DictReader(file, restval="")
            for column in "image", "keywords":
                if table.fieldnames and column not in table.fieldnames:
                    raise InputError(f"{path}: the column {column} is missing")
            rows = list(table)
    except (OSError, UnicodeError, csv.Error) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', error)}") from None
    if not rows:
        raise InputError(f"{path}: the table is empty")
    keywords = [[word.strip() for word in row["keywords"].split(";") if word.strip()] for row in rows]
    return Labels([path.parent / row["image"] for row in rows], keywords)

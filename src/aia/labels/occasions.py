"""The occasions on which a library's photos were taken."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

LARGEST_OCCASION = 200  # undated photos of one folder; a longer run of names is cut into several


class Circumstances(NamedTuple):
    """What a library knows beside its keywords."""

    occasions: dict[Path, str | None]  # of every photo
    names: list[str]  # of people and places
    answers: dict[Path, dict[str, bool]]  # of the photos that were asked about


def occasions_of(days: Mapping[Path, str]) -> dict[Path, str | None]:
    """Name each photo's occasion: its day of capture, or else its folder.

    `days` has "" for an undated photo. If all of those lie in one folder, the folder says nothing, and each
    of them stands alone.
    """
    undated = sorted(photo for photo, day in days.items() if not day)
    occasions: dict[Path, str | None] = {photo: day or None for photo, day in days.items()}
    if len({photo.parent for photo in undated}) == 1:
        return occasions
    seen: Counter[Path] = Counter()
    for photo in undated:
        occasions[photo] = f"{photo.parent}/{seen[photo.parent] // LARGEST_OCCASION}"
        seen[photo.parent] += 1
    return occasions

"""Finds the files that a table names, though it may have been written on another system."""

# os.path says no where pathlib would raise.
# ruff: noqa: PTH110, PTH112, PTH113, PTH208
import os
import re
from functools import cache
from pathlib import Path

from aia._base.words import fold
from aia.errors import InputError
from aia.labels.tables import is_image_name

_ABSOLUTE = re.compile(r"[A-Za-z]:[\\/]|[\\/~]")
_SAMPLE = 50


def locate(names: list[str], bases: list[Path]) -> list[Path]:
    """Each name's file, under the first of `bases` that has some, or else in a folder of the first.

    A missing one keeps its name.
    """

    @cache
    def listing(folder: Path) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name in os.listdir(folder) if os.path.isdir(folder) and os.access(folder, os.R_OK) else []:
            found.setdefault(fold(name), []).append(name)
            if is_image_name(name):  # a table may leave the extension out
                found.setdefault(fold(name.rpartition(".")[0]), []).append(name)
        return found

    def find(base: Path, name: str) -> Path | None:
        if os.path.isfile(path := base / name):
            return path
        # Windows and macOS mind neither letter case nor Unicode form, so their tables may differ in both.
        for part in Path(name.replace("\\", "/")).parts:
            spellings = [part] if os.path.exists(base / part) else listing(base).get(fold(part), [])
            if len(spellings) != 1:
                return None
            base /= spellings[0]
        return base if os.path.isfile(base) else None

    def has_some(base: Path, sample: list[str]) -> bool:
        return any(find(base, name) for name in sample[:_SAMPLE])

    # The photos of /home/me/pics have moved. All lose the same folders, so that no two become one.
    absolute = [name for name in names if _ABSOLUTE.match(name)]
    moved = {} if has_some(bases[0], absolute) else {name: re.split(r"[\\/]+", name) for name in absolute}
    shared = len(os.path.commonprefix([parts[:-1] for parts in moved.values()]))  # noqa: RUF071
    for start in range(1, shared + 1):
        tails = {name: "/".join(parts[start:]) for name, parts in moved.items()}
        if any(has_some(base, list(tails.values())) for base in bases):
            names = [tails.get(name, name) for name in names]
            break
    base = next((base for base in bases if has_some(base, names)), None)
    if base is None:
        below = [bases[0] / name for spellings in listing(bases[0]).values() for name in spellings]
        fitting = sorted({folder for folder in below if os.path.isdir(folder) and has_some(folder, names)})
        if len(fitting) > 1:
            raise InputError(
                f"its images may be in {' or '.join(map(str, fitting[:5]))}; move it into one of them"
            )
        base = (fitting or bases)[0]
    return [find(base, name) or base / name for name in names]

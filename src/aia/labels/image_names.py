"""Finds the files that a table names, though it may have been written on another system."""

# os.path says no where pathlib would raise.
# ruff: noqa: PTH110, PTH112, PTH208
import os
import re
from functools import cache
from pathlib import Path

from aia._base.words import fold

_ON_WINDOWS = re.compile(r"[A-Za-z]:[\\/]|\\\\")
_SAMPLE = 50


def locate(names: list[str], bases: list[Path]) -> list[Path]:
    """Each name's file, under the first of `bases` that has some. A missing one keeps its name."""

    @cache
    def listing(folder: Path) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name in os.listdir(folder) if os.path.isdir(folder) and os.access(folder, os.R_OK) else []:
            found.setdefault(fold(name), []).append(name)
        return found

    def find(base: Path, name: str) -> Path | None:
        if os.path.exists(path := base / name):
            return path
        # Windows and macOS mind neither letter case nor Unicode form, so their tables may differ in both.
        for part in Path(name.replace("\\", "/")).parts:
            spellings = [part] if os.path.exists(base / part) else listing(base).get(fold(part), [])
            if len(spellings) != 1:
                return None
            base /= spellings[0]
        return base

    def has_some(base: Path, sample: list[str]) -> bool:
        return any(find(base, name) for name in sample[:_SAMPLE])

    # The photos of C:\Users\me\Pictures have moved. All lose the same folders, so that no two become one.
    moved = {name: re.split(r"[\\/]+", name) for name in names if os.name != "nt" and _ON_WINDOWS.match(name)}
    shared = len(os.path.commonprefix([parts[:-1] for parts in moved.values()]))  # noqa: RUF071
    for start in range(1, shared + 1):
        tails = {name: "/".join(parts[start:]) for name, parts in moved.items()}
        if any(has_some(base, list(tails.values())) for base in bases):
            names = [tails.get(name, name) for name in names]
            break
    base = next((base for base in bases if has_some(base, names)), bases[0])
    return [find(base, name) or base / name for name in names]

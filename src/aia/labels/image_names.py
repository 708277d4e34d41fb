"""Finds the files that a table names, though it may have been written on another system."""

# os.path says no where pathlib would raise.
# ruff: noqa: PTH110, PTH112, PTH113, PTH208
import os
import re
from itertools import takewhile
from pathlib import Path

from aia._base.words import fold
from aia.errors import InputError
from aia.labels.cells import is_image_name

_ABSOLUTE = re.compile(r"[A-Za-z]:[\\/]|[\\/~]")
_SAMPLE = 50  # names that are tried in a folder, to see whether the images are there


class _Finder:
    """Looks for files, and remembers each folder that it has had to list."""

    def __init__(self) -> None:
        self._listings: dict[Path, dict[str, list[str]]] = {}

    def listing(self, folder: Path) -> dict[str, list[str]]:
        """Map each way to write a name, folded, to the folder's entries that it may stand for."""
        if folder not in self._listings:
            self._listings[folder] = _list_folder(folder)
        return self._listings[folder]

    def find(self, base: Path, name: str) -> Path | None:
        exact = base / name
        if os.path.isfile(exact):
            return exact
        # Windows and macOS mind neither letter case nor Unicode form, so their tables may differ in both.
        path = base
        for part in Path(name.replace("\\", "/")).parts:
            spellings = [part] if os.path.exists(path / part) else self.listing(path).get(fold(part), [])
            if len(spellings) != 1:
                return None
            path /= spellings[0]
        return path if os.path.isfile(path) else None

    def has_some(self, base: Path, names: list[str]) -> bool:
        return any(self.find(base, name) for name in names[:_SAMPLE])


def _list_folder(folder: Path) -> dict[str, list[str]]:
    if not (os.path.isdir(folder) and os.access(folder, os.R_OK)):
        return {}
    entries: dict[str, list[str]] = {}
    for name in os.listdir(folder):
        entries.setdefault(fold(name), []).append(name)
        # A table may leave the extension out.
        if is_image_name(name):
            stem, _, _ = name.rpartition(".")
            entries.setdefault(fold(stem), []).append(name)
    return entries


def locate(names: list[str], bases: list[Path]) -> list[Path]:
    """Find each name's file, under the first of `bases` that has some, or else in a folder of the first.

    A name whose file is missing is only joined to that folder.
    """
    finder = _Finder()
    names = _after_moving(names, bases, finder)
    base = _base_of(names, bases, finder)
    return [finder.find(base, name) or base / name for name in names]


def _after_moving(names: list[str], bases: list[Path], finder: _Finder) -> list[str]:
    """Make absolute paths relative if their photos have moved, from /home/me/pics to one of `bases`.

    All lose the same leading folders, so that no two become one.
    """
    absolute = [name for name in names if _ABSOLUTE.match(name)]
    if not absolute or finder.has_some(bases[0], absolute):
        return names
    parts_of = {name: re.split(r"[\\/]+", name) for name in absolute}
    levels = zip(*(parts[:-1] for parts in parts_of.values()), strict=False)
    shared_folders = list(takewhile(lambda level: len(set(level)) == 1, levels))
    for dropped in range(1, len(shared_folders) + 1):
        relative = {name: "/".join(parts[dropped:]) for name, parts in parts_of.items()}
        if any(finder.has_some(base, list(relative.values())) for base in bases):
            return [relative.get(name, name) for name in names]
    return names


def _base_of(names: list[str], bases: list[Path], finder: _Finder) -> Path:
    for base in bases:
        if finder.has_some(base, names):
            return base
    entries = {bases[0] / name for spellings in finder.listing(bases[0]).values() for name in spellings}
    folders = sorted(entry for entry in entries if os.path.isdir(entry) and finder.has_some(entry, names))
    if len(folders) > 1:
        places = " or ".join(map(str, folders[:5]))
        raise InputError(f"its images may be in {places}; move it into one of them")
    return folders[0] if folders else bases[0]

"""Finds the images under folders, in a stable order."""

# Paths are plain strings here: pathlib would cost more than the work for each file.
# ruff: noqa: PTH110, PTH112, PTH113, PTH116, PTH118, PTH120
import os
import sys
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import NamedTuple

from aia._base.extensions import EXTENSIONS, extension
from aia.errors import ImageError

_BOOKKEEPING = ("@eaDir", "#recycle", "#snapshot", "$RECYCLE.BIN", ".lrdata", ".photoslibrary")


_ENDINGS = f".{'.'.join(EXTENSIONS)}.".encode()


class FolderState(NamedTuple):
    key: int
    changed: int  # in nanoseconds; see `identity_of`
    signature: int


@dataclass
class Folder:
    path: str  # as the user would write it
    real: str  # absolute, without links
    images: list[str] = field(default_factory=list)  # names, like the next two
    subfolders: list[str] = field(default_factory=list)
    links: list[str] = field(default_factory=list)  # to folders
    passed_over: int = 0
    state: FolderState | None = None  # taken before the listing, where a cache will want it

    def paths(self) -> Iterator[str]:
        prefix = os.path.join(self.path, "")
        return (prefix + name for name in self.images)


def signature_of(real: str) -> int:
    """Changes when any of a folder's images does, even if a program puts its modification time back. Never 0.

    Windows has no quick way, so there it always changes.
    """
    if sys.platform == "win32":
        return time.time_ns()
    from aia_core._files import signature

    return signature(os.fsencode(real), _ENDINGS) or time.time_ns()


def identity_of(real: str) -> tuple[int, int]:
    """A number that stays when the folder is renamed; and when it last gained, lost or renamed an entry."""
    status = os.stat(real)
    key = hash((status.st_dev, status.st_ino or zlib.crc32(os.fsencode(real))))
    return key, max(status.st_ctime_ns, status.st_mtime_ns)


def list_with_state(path: str, real: str) -> Folder:
    state = FolderState(*identity_of(real), signature_of(real))
    return replace(list_folder(path, real), state=state)


def list_folder(path: str, real: str) -> Folder:
    folder = Folder(path, real)
    with os.scandir(real) as entries:
        for entry in entries:
            name, link = entry.name, entry.is_symlink()
            if name[0] == "." or name.endswith(_BOOKKEEPING):
                folder.passed_over += 1
            elif os.path.isdir(entry) if link else entry.is_dir():
                (folder.links if link else folder.subfolders).append(name)
            # A broken link is tried, so that it is named. A pipe is not: reading it would never end.
            elif extension(name) in EXTENSIONS and (
                os.path.isfile(entry) or not os.path.exists(entry) if link else entry.is_file()
            ):
                folder.images.append(name)
            else:
                folder.passed_over += 1
    for names in folder.images, folder.subfolders, folder.links:
        names.sort()
    return folder


class Walk:
    """The folders under some paths: each one's own images first, then its subfolders, by name.

    Links to folders come last, so that a folder that can be reached twice has its own name. Files that are
    named directly come as folders without a `state`, whatever their extension.
    """

    def __init__(
        self,
        paths: Iterable[str | os.PathLike[str]],
        on_error: Callable[[ImageError], None],
        lister: Callable[[str, str], Folder] = list_folder,
    ) -> None:
        self.paths, self.on_error, self.lister = [os.fspath(path) for path in paths], on_error, lister
        self.passed_over = 0

    def __iter__(self) -> Iterator[Folder]:
        seen: set[str] = set()
        for parent, paths in groupby(self.paths, lambda p: None if os.path.isdir(p) else os.path.dirname(p)):
            if parent is None:
                for path in paths:
                    yield from self._tree(path, seen)
            else:
                yield Folder(parent, os.path.realpath(parent), list(map(os.path.basename, paths)))

    def _tree(self, root: str, seen: set[str]) -> Iterator[Folder]:
        stack = [(root, os.path.realpath(root))]
        linked: list[tuple[str, str]] = []
        while stack or linked:
            path, real = (stack or linked).pop()
            if real in seen:
                self.passed_over += 1
                continue
            seen.add(real)
            try:
                folder = self.lister(path, real)
            except OSError as error:
                self.on_error(ImageError(path, error.strerror or str(error)))
                continue
            self.passed_over += folder.passed_over
            yield folder
            stack += [(os.path.join(path, n), os.path.join(real, n)) for n in reversed(folder.subfolders)]
            for name in folder.links:
                target = os.path.realpath(os.path.join(real, name))
                if real.startswith(os.path.join(target, "")):  # a loop, which may lead above the root
                    self.passed_over += 1
                else:
                    linked.insert(0, (os.path.join(path, name), target))

    def images(self) -> Iterator[str]:
        return (path for folder in self for path in folder.paths())

    def notes(self) -> list[str]:
        """What a finished walk should tell the user."""
        count = self.passed_over
        return [f"Passed over {count} other or hidden {'file' if count == 1 else 'files'}."] if count else []

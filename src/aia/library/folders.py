"""Finds the images under folders, in a stable order."""

# Paths are plain strings here: pathlib would cost more than the work for each file.
# ruff: noqa: PTH110, PTH112, PTH113, PTH116, PTH118
import os
import sys
import time
import zlib
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import NamedTuple

from aia._base.extensions import EXTENSIONS, extension
from aia.errors import ImageError
from aia.io.change_time import change_time_ns
from aia.library import passed_over

_BOOKKEEPING = (
    "@eaDir",
    "#recycle",
    "#snapshot",
    "$RECYCLE.BIN",
    "System Volume Information",
    ".lrdata",
    ".photoslibrary",
)
_OPT_OUT_MARKS = (".nomedia", ".noimage")  # by which galleries are told to leave a folder alone
_ENDINGS = f".{'.'.join(EXTENSIONS)}.".encode()


class Identity(NamedTuple):
    key: int  # stays when the folder is renamed
    changed: int  # when it last gained, lost or renamed an entry, in nanoseconds


class FolderState(NamedTuple):
    key: int
    changed: int
    signature: int


@dataclass
class Folder:
    path: str  # as the user would write it
    real: str  # absolute, without links
    images: list[str] = field(default_factory=list)  # names, like the next two
    subfolders: list[str] = field(default_factory=list)
    links: list[str] = field(default_factory=list)  # to folders
    passed_over: Counter[str] = field(default_factory=Counter)  # by kind
    opted_out: bool = False
    state: FolderState | None = None  # taken before the listing, where a cache will want it

    def paths(self) -> Iterator[str]:
        prefix = os.path.join(self.path, "")
        return (prefix + name for name in self.images)

    def real_paths(self) -> Iterator[str]:
        prefix = os.path.join(self.real, "")
        return (prefix + name for name in self.images)


def signature_of(real: str) -> int:
    """Return a number that changes when any of a folder's images does, even if its time is put back.

    It is never 0. Windows has no quick way, so there it always changes.
    """
    if sys.platform == "win32":
        return time.time_ns()
    from aia_core._files import signature

    return signature(os.fsencode(real), _ENDINGS) or time.time_ns()


def identity_of(real: str) -> Identity:
    status = os.stat(real)
    inode = status.st_ino or zlib.crc32(os.fsencode(real))
    return Identity(hash((status.st_dev, inode)), max(change_time_ns(real, status), status.st_mtime_ns))


def list_with_state(path: str, real: str) -> Folder:
    state = FolderState(*identity_of(real), signature_of(real))
    return replace(list_folder(path, real), state=state)


def list_folder(path: str, real: str) -> Folder:
    folder = Folder(path, real)
    with os.scandir(real) as entries:
        for entry in entries:
            _add_entry(folder, entry)
    for names in folder.images, folder.subfolders, folder.links:
        names.sort()
    return folder


def _add_entry(folder: Folder, entry: os.DirEntry[str]) -> None:
    name = entry.name
    if name[0] == ".":
        folder.opted_out |= name.lower() in _OPT_OUT_MARKS
        folder.passed_over[passed_over.HIDDEN] += 1
    elif name.endswith(_BOOKKEEPING):
        folder.passed_over[passed_over.BOOKKEEPING] += 1
    elif entry.is_dir(follow_symlinks=False):
        names = folder.links if entry.is_junction() else folder.subfolders  # Windows's other kind of link
        names.append(name)
    elif entry.is_symlink() and os.path.isdir(entry):
        folder.links.append(name)
    elif extension(name) in EXTENSIONS and _is_worth_trying(entry):
        folder.images.append(name)
    elif extension(name) != "xmp":  # a sidecar belongs to its photo
        folder.passed_over[passed_over.kind_of_file(name)] += 1


def _is_worth_trying(entry: os.DirEntry[str]) -> bool:
    """A broken link is tried, so that it is named. A pipe is not: reading it would never end."""
    if entry.is_symlink():
        return os.path.isfile(entry) or not os.path.exists(entry)
    return entry.is_file()


class _Place(NamedTuple):
    path: str
    real: str


class Walk:
    """The folders under some paths: each one's own images first, then its subfolders, by name.

    Links to folders come last, so that a folder that can be reached twice has its own name. Files that are
    named directly come as folders without a `state`, whatever their extension. A folder that has opted out is
    entered only if it is named directly, or with `everywhere`.
    """

    def __init__(
        self,
        paths: Iterable[str | os.PathLike[str]],
        on_error: Callable[[ImageError], None],
        lister: Callable[[str, str], Folder] = list_folder,
        *,
        everywhere: bool = False,
    ) -> None:
        self.paths = [os.fspath(path) for path in paths]
        self.on_error = on_error
        self.lister = lister
        self.everywhere = everywhere
        self.passed_over: Counter[str] = Counter()

    def __iter__(self) -> Iterator[Folder]:
        seen: set[str] = set()
        named = {os.path.realpath(path) for path in self.paths if os.path.isdir(path)}
        for are_folders, paths in groupby(self.paths, os.path.isdir):
            if are_folders:
                for path in paths:
                    yield from self._tree(path, seen, named)
            else:
                for parent, files in groupby(paths, os.path.dirname):
                    yield Folder(parent, os.path.realpath(parent), list(map(os.path.basename, files)))

    def _tree(self, root: str, seen: set[str], named: set[str]) -> Iterator[Folder]:
        stack = [_Place(root, os.path.realpath(root))]
        linked: deque[_Place] = deque()
        while stack or linked:
            path, real = stack.pop() if stack else linked.popleft()
            if real in seen:
                self.passed_over[passed_over.REPEATED] += 1
                continue
            seen.add(real)
            try:
                folder = self.lister(path, real)
            except OSError as error:
                self.on_error(ImageError(path, error.strerror or str(error)))
                continue
            if folder.opted_out and not self.everywhere and real not in named:
                self.passed_over[passed_over.OPTED_OUT] += 1
                continue
            self.passed_over.update(folder.passed_over)
            yield folder
            for name in reversed(folder.subfolders):
                stack.append(_Place(os.path.join(path, name), os.path.join(real, name)))
            linked += self._links_of(folder)

    def _links_of(self, folder: Folder) -> Iterator[_Place]:
        for name in folder.links:
            target = os.path.realpath(os.path.join(folder.real, name))
            if folder.real.startswith(os.path.join(target, "")):  # a loop, which may lead above the root
                self.passed_over[passed_over.REPEATED] += 1
            else:
                yield _Place(os.path.join(folder.path, name), target)

    def images(self) -> Iterator[str]:
        return (path for folder in self for path in folder.paths())

    def notes(self) -> list[str]:
        """Return what a finished walk should tell the user."""
        return [passed_over.sentence(self.passed_over)] if self.passed_over else []

"""Writes a file whole or not at all."""

import os
import re
import shutil
import stat
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Self

from aia.errors import InputError
from aia.io.busy_files import when_free

if sys.platform != "win32":
    import fcntl

_PARTIAL_NAME = re.compile(r"\.aia-[0-9a-f]{12}\.part")
_READABLE_BY_ALL = stat.S_IRGRP | stat.S_IROTH
_IN_USE_ON_WINDOWS = (
    "Windows replaces no file that is read-only, open in a program, or loaded with mmap=True; "
    "close it, or choose another name"
)


class PartialFile:
    """The next content of a file, which waits beside it under a hidden name.

    A replaced file keeps its owner, permissions and extended attributes, and a link keeps its target. A new
    file that tells about the file `readers_of` gets that one's owner, and no more readers than it has.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        content: Iterable[bytes | memoryview],
        readers_of: str | None = None,
    ) -> None:
        self.target = os.fspath(path)
        if os.path.islink(self.target):
            self.target = os.path.realpath(self.target)
        self._file = _create_beside(self.target)
        self.path: str = self._file.name
        try:
            self._set_permissions(readers_of)
            self._file.writelines(content)
            self._file.flush()
        except BaseException:
            self.discard()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.discard()

    def sync(self) -> None:
        """Wait until the content is on the disk. Only then may it take the target's place."""
        os.fsync(self._file.fileno())

    def replace_target(self) -> None:
        if sys.platform != "win32":
            os.replace(self.path, self.target)  # while it is still locked
            return
        self._file.close()
        try:
            os.replace(self.path, self.target)
        except PermissionError as error:
            raise PermissionError(error.errno, _IN_USE_ON_WINDOWS, self.target) from None

    def discard(self) -> None:
        """Delete whatever still has the hidden name."""
        with suppress(OSError):  # Closing tries again to write what a full disk has refused.
            self._file.close()
        with suppress(FileNotFoundError):
            if sys.platform == "win32":  # It would not delete what is read-only, like the target.
                os.chmod(self.path, stat.S_IWRITE)
            os.unlink(self.path)

    def _set_permissions(self, readers_of: str | None) -> None:
        if os.path.exists(self.target):
            status = os.stat(self.target)
            if not stat.S_ISREG(status.st_mode):
                raise OSError(None, "it is not a regular file")
            self._take_owner(status)
            shutil.copystat(self.target, self.path)
            os.utime(self.path)
        elif readers_of:
            status = os.stat(readers_of)
            self._take_owner(status)
            if status.st_mode & _READABLE_BY_ALL != _READABLE_BY_ALL:
                allowed = status.st_mode | stat.S_IRUSR | stat.S_IWUSR
                os.chmod(self.path, os.stat(self.path).st_mode & allowed)

    def _take_owner(self, status: os.stat_result) -> None:
        """Only root may give a file away. Others can still keep its group."""
        if sys.platform != "win32":
            user = status.st_uid if os.geteuid() == 0 else -1
            with suppress(OSError):
                os.fchown(self._file.fileno(), user, status.st_gid)


def partial_path(beside: str) -> str:
    """Return an unused name in that file's folder, of the kind that `remove_abandoned` deletes."""
    return os.path.join(os.path.dirname(beside), f".aia-{os.urandom(6).hex()}.part")


def _create_beside(target: str) -> BinaryIO:
    """Open a new partial file, which `remove_abandoned` spares for as long as it is open."""
    while True:
        file = open(partial_path(target), "xb")  # noqa: SIM115
        if sys.platform != "win32":  # There an open file cannot be deleted anyway.
            with suppress(OSError):  # A file system without locks can still be written.
                fcntl.flock(file, fcntl.LOCK_EX)
        if os.path.exists(file.name):
            return file
        file.close()  # Another run has deleted it before it was locked.


@contextmanager
def writing(path: str | os.PathLike[str]) -> Iterator[None]:
    """Turn a failure of the system into an error that names the file."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from None


def write_atomically(path: str | os.PathLike[str], *content: bytes | memoryview) -> None:
    """Write beside the file, and then rename."""
    with writing(path), PartialFile(path, content) as partial:
        partial.sync()
        when_free(partial.replace_target)


def write_in_folder(path: Path, content: bytes) -> Path:
    """Write the file atomically, in a folder that is made if need be and cleared of abandoned files."""
    with writing(path.parent):
        path.parent.mkdir(parents=True, exist_ok=True)
    remove_abandoned(path.parent)
    write_atomically(path, content)
    return path


def remove_abandoned(folder: str | os.PathLike[str]) -> None:
    """Delete the partial files of runs that were killed. A live run holds a lock on its own."""
    with suppress(OSError):
        for name in filter(_PARTIAL_NAME.fullmatch, os.listdir(folder)):
            with suppress(OSError):
                _remove_unless_locked(os.path.join(folder, name))


def _remove_unless_locked(path: str) -> None:
    if sys.platform == "win32":
        os.unlink(path)
        return
    with open(path, "rb") as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        os.unlink(path)


def check_writable(path: str | os.PathLike[str], is_own: Callable[[BinaryIO], bool], what: str) -> None:
    """Refuse early what could not be written, or would replace anything but an empty file or `what`."""
    target = Path(path)
    if not os.access(target.absolute().parent, os.W_OK):
        raise InputError(f"{path}: its folder does not exist or cannot be written")
    remove_abandoned(target.parent)
    if not target.exists():
        return
    if target.is_file():
        with target.open("rb") as file:
            if not file.peek(1) or is_own(file):
                return
    raise InputError(f"{path}: exists and is not {what}; choose another name")

"""Writes a file whole or not at all."""

import os
import re
import shutil
import sys
from collections.abc import Callable
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import BinaryIO

from aia.errors import InputError

_PARTIAL = re.compile(r"\.aia-[0-9a-f]{12}\.part")


def write_atomically(
    path: str | os.PathLike[str], *content: bytes | memoryview, readers_of: str | None = None
) -> None:
    """Write beside the file, then rename.

    A replaced file keeps its owner, permissions and extended attributes, and a link its target. A new one
    that tells about the file `readers_of` gets that one's owner, and no more readers than it has.
    """
    target = Path(os.path.realpath(path) if os.path.islink(path) else path)  # noqa: PTH114
    exists = target.exists()
    if exists and not target.is_file():
        raise InputError(f"{path}: cannot be written: it is not a regular file")
    partial = target.with_name(f".aia-{os.urandom(6).hex()}.part")
    try:
        try:
            with partial.open("xb") as file:
                _lock(file)
                if exists:
                    _take_owner(file, target.stat())
                    shutil.copystat(target, partial)
                    os.utime(partial)
                elif readers_of:
                    _take_owner(file, model := os.stat(readers_of))  # noqa: PTH116
                    if model.st_mode & 0o044 != 0o044:
                        partial.chmod(partial.stat().st_mode & (model.st_mode | 0o600))
                file.writelines(content)
                file.flush()
                os.fsync(file.fileno())
                if sys.platform == "win32":  # elsewhere it is renamed while it is still locked
                    file.close()
                partial.replace(target)
        except BaseException:
            partial.unlink(missing_ok=True)
            raise
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from None


def write_in_folder(path: Path, content: bytes) -> Path:
    """As `write_atomically`, and the folder is made if need be."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{path.parent}: cannot be written: {error.strerror}") from None
    write_atomically(path, content)
    return path


def remove_abandoned(folder: str | os.PathLike[str]) -> None:
    """Delete the partial files of runs that were killed. A live run holds a lock on its own."""
    with suppress(OSError):
        for name in filter(_PARTIAL.fullmatch, os.listdir(folder)):  # noqa: PTH208
            with suppress(OSError), Path(folder, name).open("rb") as file:
                _lock(file, wait=False)
                Path(folder, name).unlink()


def _lock(file: BinaryIO, wait: bool = True) -> None:
    if sys.platform != "win32":  # there an open file cannot be deleted anyway
        import fcntl

        with suppress(OSError) if wait else nullcontext():  # a file system without locks can still be written
            fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))


def _take_owner(file: BinaryIO, model: os.stat_result) -> None:
    """Only root may give a file away; others can still keep its group."""
    if sys.platform != "win32":
        with suppress(OSError):
            os.fchown(file.fileno(), model.st_uid if os.geteuid() == 0 else -1, model.st_gid)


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

"""Creates, replaces or deletes a file only if it is still as it was read.

Other programs take no lock, so one of them may save between a look at the file and the change. Where the
system allows, the change is therefore made first, in one step that keeps the old file. If that file turns out
to be another than was read, it is put back. Elsewhere the look comes directly before the change.
"""

import ctypes
import errno
import os
import sys
from contextlib import suppress

from aia.io.atomic import PartialFile, partial_path

_renameat2 = None
if sys.platform == "linux":
    _renameat2 = getattr(ctypes.CDLL(None, use_errno=True), "renameat2", None)

_CURRENT_FOLDER = -100  # AT_FDCWD
_NO_REPLACE = 1
_EXCHANGE = 2


class ChangedError(Exception):
    """The file has changed, appeared or gone since it was read, and was left as it is."""


def has_content(path: str, expected: bytes) -> bool:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read() == expected
    except OSError:
        return False


def can_exchange(path: str) -> bool:
    """Tell whether the file system of this path can exchange two files in one step."""
    with PartialFile(path, []) as first, PartialFile(path, []) as second:
        return _rename(first.path, second.path, _EXCHANGE)


def create(partial: PartialFile) -> None:
    try:
        if _rename(partial.path, partial.target, _NO_REPLACE):
            return
    except FileExistsError:
        raise ChangedError from None
    if os.path.lexists(partial.target):
        raise ChangedError
    partial.replace_target()


def replace(partial: PartialFile, expected: bytes) -> None:
    try:
        was_exchanged = _rename(partial.path, partial.target, _EXCHANGE)
    except FileNotFoundError:
        raise ChangedError from None
    if not was_exchanged:
        if not has_content(partial.target, expected):
            raise ChangedError
        partial.replace_target()
    elif _has_other_content(partial.path, expected):
        os.replace(partial.path, partial.target)
        raise ChangedError


def delete(path: str, expected: bytes) -> None:
    aside = partial_path(path)
    try:
        os.rename(path, aside)
    except FileNotFoundError:
        raise ChangedError from None
    if _has_other_content(aside, expected):
        os.replace(aside, path)
        raise ChangedError
    with suppress(FileNotFoundError):
        os.unlink(aside)


def _has_other_content(aside: str, expected: bytes) -> bool:
    """Check a file that was moved aside. Another run may already have deleted it as abandoned."""
    return not has_content(aside, expected) and os.path.exists(aside)


def _rename(source: str, target: str, flags: int) -> bool:
    """Rename with Linux's flags. Return False if the system or the file system lacks them."""
    if _renameat2 is None:
        return False
    if _renameat2(_CURRENT_FOLDER, os.fsencode(source), _CURRENT_FOLDER, os.fsencode(target), flags) == 0:
        return True
    number = ctypes.get_errno()
    if number in (errno.EEXIST, errno.ENOENT):
        raise OSError(number, os.strerror(number))
    return False  # A plain rename will meet any other cause again, and name it.

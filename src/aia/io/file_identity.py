"""How the cache knows a file again: quickly by its status, or else by its content."""

# Paths are plain strings here: pathlib would cost more than the work for each file.
# ruff: noqa: PTH116, PTH123
import os
import stat
import zlib
from typing import NamedTuple

import xxhash

from aia._base.extensions import RAW_EXTENSIONS, extension
from aia.io.change_time import change_time_ns

_PIECE = 1 << 20


class Status(NamedTuple):
    key: int  # stays when the file's folder is renamed, or its permissions change
    stamp: int  # changes at every write, even if a program puts the modification time back


def status_of(path: str) -> Status | None:
    """Return None for what is gone, or is no regular file."""
    try:
        found = os.stat(path)
    except OSError, ValueError:
        return None
    if not stat.S_ISREG(found.st_mode):
        return None
    name = path[path.rfind(os.sep) + 1 :]
    key = hash((found.st_ino, found.st_size, zlib.crc32(os.fsencode(name))))
    stamp = hash((key, found.st_mtime_ns, change_time_ns(path, found)))
    return Status(key, stamp)


def digest_of(path: str) -> bytes | None:
    """Hash the content. Little of a RAW file is decoded, so its start and its time stand for the rest."""
    try:
        with open(path, "rb", buffering=0) as file:
            digest = xxhash.xxh3_128(file.read(_PIECE))
            if extension(path) in RAW_EXTENSIONS:
                found = os.fstat(file.fileno())
                digest.update(b"%d %d" % (found.st_size, found.st_mtime_ns))
                return digest.digest()
            while piece := file.read(_PIECE):
                digest.update(piece)
            return digest.digest()
    except OSError:
        return None

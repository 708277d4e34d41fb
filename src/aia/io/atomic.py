"""Writes a file whole or not at all."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from aia.errors import InputError


def write_atomically(path: str | os.PathLike[str], *content: bytes | memoryview) -> None:
    """Write beside the file, then rename. A replaced file keeps its permissions, and a link its target."""
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        raise InputError(f"{path}: cannot be written: it is not a regular file")
    partial = target.with_name(f".aia-{os.urandom(6).hex()}.part")
    try:
        try:
            with partial.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, partial)
                file.writelines(content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from None


def check_writable(path: str | os.PathLike[str], is_own: Callable[[BinaryIO], bool], what: str) -> None:
    """Refuse early what could not be written, or would replace anything but an empty file or `what`."""
    target = Path(path)
    if not os.access(target.absolute().parent, os.W_OK):
        raise InputError(f"{path}: its folder does not exist or cannot be written")
    if not target.exists():
        return
    if target.is_file():
        with target.open("rb") as file:
            if not file.peek(1) or is_own(file):
                return
    raise InputError(f"{path}: exists and is not {what}; choose another name")

"""Writes a file whole or not at all."""

import os
import shutil
from pathlib import Path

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

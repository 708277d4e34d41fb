"""Finds, reads and changes a photo's sidecar files. Only sidecars are ever written."""

# Paths are plain strings here: pathlib would cost more than the work for each file.
# ruff: noqa: PTH108, PTH110, PTH113, PTH114, PTH116, PTH122, PTH123
import os
from itertools import count
from typing import NamedTuple

from aia._base.extensions import RAW_EXTENSIONS, extension
from aia.errors import ImageError, InputError
from aia.io.atomic import write_atomically
from aia.xmp.document import Xmp
from aia.xmp.record import Record

MAX_SIDECAR_BYTES = 64 << 20


class Sidecar(NamedTuple):
    path: str
    xmp: Xmp
    record: Record
    modified: float | None = None  # None for one that does not exist yet


class Change(NamedTuple):
    """What is to happen to one sidecar. Nothing does until `apply`."""

    sidecar: str
    photo: str
    content: bytes | None  # None deletes the file
    added: list[str]
    removed: list[str]
    accepted: list[str]
    is_new: bool

    def apply(self) -> None:
        if os.path.exists(self.sidecar) and not os.access(self.sidecar, os.W_OK):
            raise ImageError(self.sidecar, "is read-only; left as it is")
        if self.content is not None:
            return write_atomically(self.sidecar, self.content, readers_of=self.photo)
        try:
            os.unlink(self.sidecar)
        except OSError as error:
            raise ImageError(self.sidecar, f"cannot be removed: {error.strerror}") from None


def read_sidecar(path: str) -> Sidecar:
    try:
        if not os.path.isfile(path):
            raise InputError("not a regular file")
        status = os.stat(path)
        if status.st_size > MAX_SIDECAR_BYTES:
            raise InputError(f"above the limit of {MAX_SIDECAR_BYTES >> 20} MB")
        with open(path, "rb") as file:
            xmp = Xmp(file.read())
        return Sidecar(path, xmp, Record.read(xmp), status.st_mtime)
    except (InputError, OSError) as error:
        raise ImageError(path, f"{getattr(error, 'strerror', error)}; left as it is") from None


def sidecar_paths(photo: str, shared: bool) -> list[str]:
    """photo.jpg.xmp, darktable's duplicates of that, and photo.xmp.

    Beside a RAW file the last is the RAW file's, and counts for another photo only if `shared`.
    """
    stem, ending = os.path.splitext(photo)
    found = [path] if (path := exists_as(photo, "xmp")) else []
    for number in count(1) if found else ():
        duplicate = f"{stem}_{number:02}{ending}"
        if not (path := exists_as(duplicate, "xmp")) or os.path.lexists(duplicate):
            break
        found.append(path)
    if ending and (path := exists_as(stem, "xmp")) and (shared or not belongs_to_raw(photo)):
        found.append(path)
    return found


def new_sidecar_path(photo: str, naming: str) -> str:
    """`naming` is "stem" for photo.xmp, "full" for photo.jpg.xmp, or "auto" for the stem only if RAW."""
    by_stem = naming == "stem" or (naming == "auto" and extension(photo) in RAW_EXTENSIONS)
    return (os.path.splitext(photo)[0] if by_stem else photo) + ".xmp"


def belongs_to_raw(photo: str) -> bool:
    """Whether photo.xmp would be another file's."""
    stem = os.path.splitext(photo)[0]
    return extension(photo) not in RAW_EXTENSIONS and any(
        exists_as(stem, ending) for ending in RAW_EXTENSIONS
    )


def is_shared_with(sidecar: str, owner: str) -> bool:
    """Whether a photo with that extension has this sidecar. If not, it was renamed or is gone."""
    return bool(exists_as(os.path.splitext(sidecar)[0], owner))


def is_linked(sidecar: str) -> bool:
    return os.path.islink(sidecar) or os.stat(sidecar).st_nlink > 1


def exists_as(stem: str, ending: str) -> str | None:
    return next(filter(os.path.lexists, (f"{stem}.{ending}", f"{stem}.{ending.upper()}")), None)

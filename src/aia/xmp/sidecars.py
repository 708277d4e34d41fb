"""Reads a sidecar file."""

import os
import stat
from dataclasses import dataclass

from aia.errors import ImageError, InputError
from aia.io.busy_files import when_free
from aia.xmp.document import Xmp
from aia.xmp.lists import NO_LISTS, Lists
from aia.xmp.record import FILE, VERSION, Record, read_record, version_of

MAX_SIDECAR_BYTES = 64 << 20
_SAME_EXTENSION = {"jpeg": "jpg", "jpe": "jpg", "tiff": "tif", "heif": "heic"}


@dataclass(frozen=True)
class Sidecar:
    """A sidecar as it was read. One that does not exist yet has no content."""

    path: str
    content: bytes
    modified: float
    xmp: Xmp
    lists: Lists
    version: int  # That of its record, or 0 if it has none.
    record: Record

    @property
    def exists(self) -> bool:
        return bool(self.content)

    @property
    def has_record(self) -> bool:
        return self.version > 0

    @property
    def is_made_by_aia(self) -> bool:
        return FILE in self.record.created

    def is_named_by_stem(self, photo: str) -> bool:
        return os.path.splitext(self.path)[0] == os.path.splitext(photo)[0]

    def may_be_for(self, extension: str) -> bool:
        """Tell whether a sidecar named photo.xmp may be that of a photo with this extension."""
        if any(kind.startswith(("video/", "audio/")) for kind in self.xmp.get("dc:format")):
            return False
        named = self.xmp.get("photoshop:SidecarForExtension")
        return not named or _usual_extension(named[0]) == _usual_extension(extension)


def new_sidecar(path: str) -> Sidecar:
    record = Record(created=[FILE])
    return Sidecar(path, content=b"", modified=0, xmp=Xmp(), lists=NO_LISTS, version=0, record=record)


def read_sidecar(path: str) -> Sidecar:
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            raise InputError("not a regular file")
        if status.st_size > MAX_SIDECAR_BYTES:
            raise InputError(f"above the limit of {MAX_SIDECAR_BYTES >> 20} MB")
        with when_free(open, path, "rb", 0) as file:
            content = file.read()
        xmp = Xmp(content)
        version = version_of(xmp)
        if version == VERSION and "aia:State" not in xmp:
            raise InputError("aia's record in it is damaged")
        record = read_record(xmp) if version else Record()
    except OSError as error:
        raise ImageError(path, f"{error.strerror}; left as it is") from None
    except InputError as error:
        raise ImageError(path, f"{error}; left as it is") from None
    return Sidecar(path, content, status.st_mtime, xmp, Lists.read(xmp), version, record)


def _usual_extension(extension: str) -> str:
    extension = extension.lower().lstrip(".")
    return _SAME_EXTENSION.get(extension, extension)

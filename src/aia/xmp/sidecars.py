"""A photo's keywords across its XMP sidecars and itself. Only sidecars are ever written."""

# Paths are plain strings here: pathlib would cost more than the work for each file.
# ruff: noqa: PTH108, PTH110, PTH113, PTH122, PTH202
import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from aia._base.words import fold
from aia.errors import ImageError, InputError
from aia.images.extensions import RAW_EXTENSIONS, extension
from aia.io.atomic import write_atomically
from aia.xmp.document import Xmp
from aia.xmp.embedded import embedded_tags
from aia.xmp.tags import CREATED, FLAT, PATHS, Tags

MAX_SIDECAR_BYTES = 64 << 20
_FILE = "file"  # in the record of what aia created


class Change(NamedTuple):
    """What is to happen to one sidecar. Nothing does until `apply`."""

    sidecar: str
    added: list[str]
    removed: list[str]
    content: bytes | None  # None deletes the file

    def apply(self) -> None:
        if os.path.exists(self.sidecar) and not os.access(self.sidecar, os.W_OK):
            raise ImageError(self.sidecar, "is read-only; left as it is")
        if self.content is not None:
            return write_atomically(self.sidecar, self.content)
        try:
            os.unlink(self.sidecar)
        except OSError as error:
            raise ImageError(self.sidecar, f"cannot be removed: {error.strerror}") from None


def users_keywords(photo: str) -> list[str]:
    """What people gave the photo, in its sidecars or inside it; not what programs did."""
    sidecars = [_read(path) for path in _existing(photo, shared=True)]
    found = _embedded_by_user(embedded_tags(photo), sidecars)
    for tags in sidecars:
        found |= tags.users()
    # IPTC and some sidecars hold only the names, where another source holds their path.
    leaves = {fold(key.rpartition("|")[2]) for key in found if "|" in key}
    on_their_own = {fold(path) for tags in sidecars for path in tags.xmp.get(PATHS)}
    return [word for key, word in found.items() if key not in leaves or key in on_their_own]


def plan_tagging(photo: str, words: Iterable[str], naming: str = "auto") -> list[Change]:
    """The changes that make `words` the machine's keywords in each of the photo's sidecars, or in a new one.

    `naming` names a new one: "stem" for photo.xmp, "full" for photo.jpg.xmp, "auto" for stem only if RAW.
    """
    sidecars = {path: _read(path) for path in _existing(photo, shared=naming == "stem")}
    inside = embedded_tags(photo)
    embedded = _embedded_by_user(inside, sidecars.values())
    refused = [word for tags in (inside, *sidecars.values()) for word in tags.rejected().values()]
    words = [word for word in words if fold(word) not in embedded]
    refused += _copied_in(inside, embedded, words)
    if not sidecars:
        by_stem = naming == "stem" or (naming == "auto" and extension(photo) in RAW_EXTENSIONS)
        new = Tags(Xmp())
        new.xmp.set(CREATED, [_FILE])
        sidecars[(os.path.splitext(photo)[0] if by_stem else photo) + ".xmp"] = new
    changes, owner = [], extension(photo)
    for path, tags in sidecars.items():
        content, before = bytes(tags.xmp), tags.machines()
        lacks_keywords = not (tags.keywords() or before or tags.rejected())
        # Programs show a sidecar's keywords instead of the photo's. One that aia made may be another photo's.
        joins = before and owner not in tags.owners() and _FILE in tags.xmp.get(CREATED)
        if lacks_keywords or (joins and words):
            tags.add(embedded.values())
        change = _replace(path, tags, owner, words, refused, embedded)
        if change.content != content and (change.added or not lacks_keywords):
            changes.append(change)
    return changes


def plan_untagging(photo: str) -> list[Change]:
    """The changes that take the machine's keywords out of the photo's sidecars."""
    changes = []
    for path in _existing(photo, shared=True):
        tags = _read(path)
        if tags.machines():
            content = bytes(tags.xmp)
            try:
                inside = embedded_tags(photo)
            except ImageError:
                inside = Tags(Xmp())  # the sidecar then stays, if it took keywords from the photo
            embedded = _embedded_by_user(inside, [tags])
            others = tags.owners() - {extension(photo)}
            is_shared = any(_exists_as(os.path.splitext(path)[0], other) for other in others)
            owner = extension(photo) if is_shared else None
            change = _replace(path, tags, owner, [], _copied_in(inside, embedded, []), embedded)
            if change.content != content:
                changes.append(change)
    return changes


def _replace(
    path: str, tags: Tags, owner: str | None, words: list[str], refused: list[str], embedded: dict[str, str]
) -> Change:
    before, deleted, ours = tags.machines(), tags.rejected(), _FILE in tags.xmp.get(CREATED)
    tags.replace(owner, words, refused)
    after = tags.machines()
    needless = ours and tags.xmp.holds_only([FLAT, PATHS]) and tags.keywords().keys() == embedded.keys()
    return Change(
        path,
        [word for key, word in after.items() if key not in before],
        [word for key, word in before.items() if key not in after and key not in deleted],
        None if needless else bytes(tags.xmp),
    )


def _embedded_by_user(inside: Tags, sidecars: Iterable[Tags]) -> dict[str, str]:
    """Another program may have copied the machine's keywords into the photo, without the record."""
    machines = {key for tags in sidecars for key in tags.machines() | tags.rejected()}
    return {key: word for key, word in inside.users().items() if key not in machines}


def _copied_in(inside: Tags, by_user: dict[str, str], staying: list[str]) -> list[str]:
    """Such copies outlive the sidecar's keyword. Recorded as rejected, they never pass for the user's."""
    known = {*by_user, *map(fold, staying)}
    return [word for key, word in inside.users().items() if key not in known]


def _exists_as(stem: str, ending: str) -> str | None:
    return next(filter(os.path.lexists, (f"{stem}.{ending}", f"{stem}.{ending.upper()}")), None)


def _existing(photo: str, shared: bool) -> list[str]:
    """photo.jpg.xmp and photo.xmp. Beside a RAW file the second is its own, and counts only if `shared`."""
    stem = os.path.splitext(photo)[0]
    by_stem = _exists_as(stem, "xmp") if stem != photo else None
    may_be_a_raw_files = by_stem and not shared and extension(photo) not in RAW_EXTENSIONS
    if may_be_a_raw_files and any(_exists_as(stem, ending) for ending in RAW_EXTENSIONS):
        by_stem = None
    return [path for path in (_exists_as(photo, "xmp"), by_stem) if path]


def _read(sidecar: str) -> Tags:
    try:
        if not os.path.isfile(sidecar):
            raise InputError("not a regular file")
        if os.path.getsize(sidecar) > MAX_SIDECAR_BYTES:
            raise InputError(f"above the limit of {MAX_SIDECAR_BYTES >> 20} MB")
        return Tags(Xmp(Path(sidecar).read_bytes()))
    except (InputError, OSError) as error:
        raise ImageError(sidecar, f"{getattr(error, 'strerror', error)}; left as it is") from None

"""Reads a photo together with its sidecars."""

import os
from collections.abc import Callable
from dataclasses import replace

from aia._base.extensions import extension
from aia.errors import ImageError
from aia.xmp import copies, upgrades
from aia.xmp.embedded import Embedded, Unreadable, other_properties, read_embedded
from aia.xmp.names import SidecarFinder, SidecarPaths, existing_as
from aia.xmp.record import FILE, VERSION, PhotoState, Record
from aia.xmp.remnants import may_be_taken_apart, put_together
from aia.xmp.sidecars import Sidecar, new_sidecar, read_sidecar
from aia.xmp.words import Words


class PhotoFiles:
    """All that holds a photo's keywords.

    Attributes
    ----------
    photo : Embedded
    owner : str
        The photo's extension, under which a record keeps what concerns this photo alone.
    versions : list of lists of Sidecar
        The sidecars of the photo itself, and then that of each of darktable's duplicates. If there is none,
        it holds the one that the photo would get.
    paths : SidecarPaths
        The files that were there.
    raw : PhotoFiles or None
        The RAW file of the same stem, if photo.xmp is that file's alone.
    """

    def __init__(
        self,
        photo: Embedded,
        owner: str,
        versions: list[list[Sidecar]],
        paths: SidecarPaths,
        raw: PhotoFiles | None,
    ) -> None:
        self.owner = owner
        self.paths = paths
        self.raw = raw
        self.photo = photo
        self.versions = versions
        self.sidecars = [sidecar for version in versions for sidecar in version]
        self.has_record = any(sidecar.has_record for sidecar in self.sidecars)
        self.has_record_of_photo = any(owner in sidecar.record.photos for sidecar in self.sidecars)

    def is_stripped_since(self, record: Record) -> bool:
        """Tell whether the photo has lost its other metadata along with its keywords, or cannot be read."""
        photo = self.photo
        if isinstance(photo, Unreadable):
            return True
        before = record.photos.get(self.owner)
        if photo.lists.keywords or before is None or not before.lists.keywords:
            return False
        if before.has_other_xmp and not other_properties(photo.xmp):
            return True
        had_descriptions = FILE not in record.created or record.copied.get(self.owner)
        return bool(had_descriptions) and not copies.descriptive(photo)


def read_files(
    photo: str, finder: SidecarFinder, read_photo: Callable[[str], Embedded] = read_embedded
) -> PhotoFiles:
    owner = extension(photo)
    paths = finder.existing(photo)
    main = [read_sidecar(path) for path in paths.full]
    raw = None
    for sidecar in _read_by_stem(paths):
        raw_owner = next(filter(sidecar.may_be_for, paths.raw_extensions), "")
        is_shared = finder.naming == "stem" or owner in sidecar.record.added
        if raw_owner and not is_shared:
            raw_paths = SidecarPaths(full=[], stem=[sidecar.path], duplicates=[], raw_extensions=[])
            raw = _completed(Unreadable(sidecar.path), raw_owner, [[sidecar]], raw_paths, raw=None)
        elif raw_owner or sidecar.may_be_for(owner):
            main.append(sidecar)

    versions = [main] if main else []
    versions += [[read_sidecar(path)] for path in paths.duplicates]
    if not versions:
        versions = [[new_sidecar(finder.new_path(photo, paths))]]
    return _completed(read_photo(photo), owner, versions, paths, raw)


def _read_by_stem(paths: SidecarPaths) -> list[Sidecar]:
    try:
        return [read_sidecar(path) for path in paths.stem]
    except ImageError:
        if paths.raw_extensions:  # It is reported when the RAW file's turn comes.
            return []
        raise


def _completed(
    photo: Embedded, owner: str, versions: list[list[Sidecar]], paths: SidecarPaths, raw: PhotoFiles | None
) -> PhotoFiles:
    """Bring the records up to date, and put together the keywords that any file knows whole."""
    has_others = sum(map(len, versions)) > 1
    versions = [[_up_to_date(each, photo, owner, has_others) for each in version] for version in versions]
    known = _known_keywords(photo, [sidecar for version in versions for sidecar in version])
    if any(map(may_be_taken_apart, known)):
        versions = [[_with_whole_keywords(each, photo, known) for each in version] for version in versions]
        photo = photo.with_lists(put_together(photo.lists, known, photo.xmp))
    return PhotoFiles(photo, owner, versions, paths, raw)


def _up_to_date(sidecar: Sidecar, photo: Embedded, owner: str, has_others: bool) -> Sidecar:
    if not sidecar.has_record:
        return sidecar
    if sidecar.version < VERSION:
        may_be_a_copy = has_others and not sidecar.is_made_by_aia
        sidecar = replace(sidecar, record=upgrades.upgraded(sidecar, photo, owner, may_be_a_copy))
    return _with_orphans_adopted(sidecar, owner)


def _known_keywords(photo: Embedded, sidecars: list[Sidecar]) -> Words:
    """Return the keywords that the records name, and those of any list that programs would take apart."""
    known = photo.machines.copy()
    listed = photo.lists.keywords.copy()
    for sidecar in sidecars:
        record = sidecar.record
        known |= record.machines | record.users
        listed |= sidecar.lists.keywords | record.lists.keywords
        for state in record.photos.values():
            listed |= state.lists.keywords
    return known | {key: word for key, word in listed.items() if may_be_taken_apart(key)}


def _with_whole_keywords(sidecar: Sidecar, photo: Embedded, known: Words) -> Sidecar:
    record = sidecar.record
    photos = {
        owner: PhotoState(put_together(state.lists, known, photo.xmp), state.has_other_xmp)
        for owner, state in record.photos.items()
    }
    record = replace(record, lists=put_together(record.lists, known, sidecar.xmp), photos=photos)
    return replace(sidecar, lists=put_together(sidecar.lists, known, sidecar.xmp), record=record)


def _with_orphans_adopted(sidecar: Sidecar, owner: str) -> Sidecar:
    """What was noted for an extension that no photo has any more is this photo's, which was renamed."""
    record = sidecar.record
    for other in {*record.added, *record.photos, *record.copied} - {owner}:
        if existing_as(os.path.splitext(sidecar.path)[0], other):
            continue
        added = _moved(record.added, other, owner)
        added[owner] = record.added.get(other, {}) | record.added.get(owner, {})
        photos = _moved(record.photos, other, owner)
        record = replace(record, added=added, photos=photos, copied=_moved(record.copied, other, owner))
    return sidecar if record is sidecar.record else replace(sidecar, record=record)


def _moved[Note](notes: dict[str, Note], old: str, new: str) -> dict[str, Note]:
    moved = notes.copy()
    if old in moved:
        moved.setdefault(new, moved.pop(old))
    return moved

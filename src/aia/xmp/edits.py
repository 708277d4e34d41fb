"""Finds what people have done to a photo's keywords since aia last wrote, in each of its files."""

from typing import NamedTuple

from aia.xmp import programs
from aia.xmp.comparison import NO_EDITS, Comparison, Edits, with_start_of_tags
from aia.xmp.embedded import Embedded
from aia.xmp.lists import FLAT, NO_LISTS, PATHS, Lists
from aia.xmp.photo_files import PhotoFiles
from aia.xmp.remnants import before_comma
from aia.xmp.sidecars import Sidecar
from aia.xmp.words import Words, among, leaves, levels, pieces, union, without


class Recorded(NamedTuple):
    """What all of a photo's records say together."""

    users: Words
    machines: Words
    rejected: Words
    doubtful: Words

    @classmethod
    def of(cls, files: PhotoFiles) -> Recorded:
        records = [sidecar.record for sidecar in files.sidecars if sidecar.has_record]
        if not records:
            # Copies that bear aia's mark in the photo stay the machine's, unless a sidecar has lists.
            is_hidden = any(sidecar.lists.entries for sidecar in files.sidecars)
            machines = {} if is_hidden else files.photo.machines
            return cls(users={}, machines=machines, rejected={}, doubtful={})
        return cls(
            users=union(record.users for record in records),
            machines=union(record.machines for record in records),
            rejected=union(record.rejected for record in records),
            doubtful=union(record.doubtful for record in records),
        )


class FileEdits(NamedTuple):
    of_sidecars: dict[str, Edits]  # By their paths. Those without edits are left out.
    of_photo: list[Edits]  # Since each record.

    def all(self) -> list[Edits]:
        return [*self.of_sidecars.values(), *self.of_photo]


def find_edits(files: PhotoFiles, recorded: Recorded) -> FileEdits:
    of_sidecars = {}
    for sidecar in files.sidecars:
        edits = NO_EDITS
        if sidecar.has_record:
            edits = _of_sidecar(sidecar, files.photo)
        elif files.has_record:
            edits = _of_new_sidecar(sidecar, files, recorded)
        if edits:
            of_sidecars[sidecar.path] = edits
    of_photo = [_of_photo(files.photo, before, recorded) for before in _earlier_lists_of_photo(files)]
    return FileEdits(of_sidecars, list(filter(None, of_photo)))


def _of_sidecar(sidecar: Sidecar, photo: Embedded) -> Edits:
    record = sidecar.record
    if sidecar.lists == record.lists:
        return NO_EDITS
    # Immich fills in from the photo what a sidecar lacks. digiKam does not.
    underneath = NO_LISTS if programs.ever_saved_by_digikam(sidecar.xmp) else photo.lists
    before = with_start_of_tags(record.lists, sidecar.lists, underneath)
    return Comparison(before, sidecar.lists, sidecar.xmp, record.machines, record.unread).edits()


def _of_new_sidecar(sidecar: Sidecar, files: PhotoFiles, recorded: Recorded) -> Edits:
    """Judge a sidecar that another program has made beside one of aia's.

    darktable starts with a copy of the other sidecar, and makes a keyword of each level. Other programs start
    from the photo, so what they hold besides was typed.
    """
    photo = files.photo
    shown = sidecar.lists.keywords
    new = without(shown, photo.lists.keywords)
    typed_levels = without(_levels_perhaps_typed(sidecar), recorded.users)
    if not _is_darktables_copy(sidecar, photo, recorded):
        hidden = without(photo.lists.keywords, shown, photo.lists.showing_through(sidecar.lists))
        return Edits(
            added=without(new, recorded.users),
            perhaps_added=typed_levels,
            perhaps_deleted=among(recorded.users, hidden),
            shown=shown,
        )

    known = recorded.users | recorded.machines
    missing = {key for key in known if key not in shown and before_comma(key) not in shown}
    copied = union(each.record.lists[PATHS] for each in files.sidecars)
    return Edits(
        added=without(new, pieces(known)),
        deleted=among(recorded.machines, missing),
        perhaps_added=typed_levels,
        perhaps_deleted=among(recorded.users, missing & copied.keys()),
        shown=shown,
    )


def _is_darktables_copy(sidecar: Sidecar, photo: Embedded, recorded: Recorded) -> bool:
    """A copy has darktable's trace, and some of the machine's keywords in the list that darktable writes."""
    if sidecar.is_named_by_stem(photo.path) or not programs.ever_saved_by_darktable(sidecar.xmp):
        return False
    if programs.ever_saved_by_digikam(sidecar.xmp):  # It may have come first, and then they were typed.
        return False
    new = without(sidecar.lists[PATHS], photo.lists.keywords)
    return bool(among(recorded.machines, new))


def _levels_perhaps_typed(sidecar: Sidecar) -> Words:
    """Return the parents in a new sidecar's flat list, without those that a program has listed unasked."""
    lists = sidecar.lists
    parents = without(among(lists[FLAT], levels(lists.keywords)), lists.keywords, leaves(lists.paths))
    all_levels = levels(among(lists[PATHS], lists.keywords))
    if all_levels <= lists[FLAT].keys() and programs.may_have_listed_levels(sidecar.xmp):
        return without(parents, all_levels)
    return parents


def _earlier_lists_of_photo(files: PhotoFiles) -> list[Lists]:
    if not files.has_record_of_photo:
        # aia's mark alone shows which copies were deleted.
        return [files.photo.lists] if files.photo.machines else []
    records = [sidecar.record for sidecar in files.sidecars if files.owner in sidecar.record.photos]
    return [record.photos[files.owner].lists for record in records if not files.is_stripped_since(record)]


def _of_photo(photo: Embedded, before: Lists, recorded: Recorded) -> Edits:
    now = photo.lists
    marked = among(recorded.machines, photo.machines)
    deleted_copies = without(marked, now.held_in(FLAT, among(marked, now.keywords)))
    if now == before and not deleted_copies:
        return NO_EDITS
    before = with_start_of_tags(before, now, NO_LISTS)
    edits = Comparison(before, now, photo.xmp, recorded.machines, unread={}).edits()
    withdrawn = without(photo.machines, recorded.machines, recorded.users)
    return Edits(
        added=without(edits.added, _copies_among(edits.added, photo, recorded), leaves(deleted_copies)),
        deleted=without(edits.deleted, withdrawn) | deleted_copies,
        perhaps_deleted=edits.perhaps_deleted,
        shown=edits.shown,
    )


def _copies_among(added: Words, photo: Embedded, recorded: Recorded) -> Words:
    """Return the keywords that came into the photo as copies from a sidecar."""
    machines = recorded.machines
    # Without the mark, it takes all of the machine's keywords and no other, written by ExifTool.
    has_gained_all = len(machines) > 1 and without(added, recorded.users).keys() == machines.keys()
    if has_gained_all and programs.last_saved_by_exiftool(photo.xmp):
        return added
    if photo.machines:
        return among(machines, photo.machines) | recorded.users
    return {}

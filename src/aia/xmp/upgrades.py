"""Completes the records of earlier releases. No other module knows what those lack."""

import os
from dataclasses import replace

from aia.xmp import programs
from aia.xmp.embedded import Embedded
from aia.xmp.lists import FLAT, IPTC, NO_LISTS, PATHS, TAGS, Lists
from aia.xmp.record import FILE, ByExtension, PhotoState, Record, by_extension
from aia.xmp.remnants import put_together
from aia.xmp.sidecars import Sidecar
from aia.xmp.words import Words, among, by_key, comma_parts, leaf, levels, pieces, union, without

SOME_EDIT = "?"  # Record 1 does not say whether the user's keywords came before the machine's.


def upgraded(sidecar: Sidecar, photo: Embedded, owner: str, may_be_a_copy: bool) -> Record:
    """Return the record that this release would have written, as far as that can be told now."""
    record = sidecar.record
    embedded = by_extension(sidecar.xmp.get("aia:Embedded"))
    if sidecar.version == 1:
        record, embedded = _with_notes_of_version_2(sidecar, photo, owner)

    photos = {}
    for extension, words in embedded.items():
        now = photo.lists if extension == owner else NO_LISTS
        photos[extension] = PhotoState(_photo_lists(words, now), has_other_xmp=False)
    if owner in photos and _hid_the_photos_keywords(record):
        photos[owner] = PhotoState(NO_LISTS, has_other_xmp=False)
    lists = _sidecar_lists(sidecar, record, union(embedded.values()), photo.lists, may_be_a_copy)
    return replace(record, lists=lists, photos=photos, edits=set().union(*record.kept.values()))


def _with_notes_of_version_2(sidecar: Sidecar, photo: Embedded, owner: str) -> tuple[Record, ByExtension]:
    """Version 1 has only the machine's keywords, the rejected ones, and what aia created."""
    record = sidecar.record
    in_photo = photo.lists.keywords
    users = without(sidecar.lists.keywords, record.machines, comma_parts(record.machines))
    embedded = {}
    # It also listed as rejected what aia had withdrawn while a copy stayed in the photo.
    edits = {f"-{key}" for key in without(record.rejected, in_photo)}
    if FILE not in record.created:
        if users:
            edits.add(SOME_EDIT)
    elif sidecar.xmp.toolkit or os.path.getmtime(photo.path) <= sidecar.modified:
        edits |= {f"+{key}" for key in without(users, in_photo)}
    elif record.added.keys() <= {owner}:
        # Only the photo was edited, so the sidecar has copies of the keywords that it had then.
        embedded[owner] = users | among(record.rejected, in_photo)
    kept = dict.fromkeys(record.machines, edits) if edits else {}
    return replace(record, users=users, kept=kept), embedded


def _hid_the_photos_keywords(record: Record) -> bool:
    """Release 0.2.0 took another program's sidecar without any list for one whose lists are empty."""
    is_unedited = not (record.users or record.rejected or record.kept)
    return is_unedited and record.created == [PATHS]


def _photo_lists(noted: Words, now: Lists) -> Lists:
    """Version 2 noted the keywords, but not their lists. Those that are gone may have been in any."""
    entries = {name: _still_held(noted, now, name) for name in now.entries if name != IPTC}
    gone = without(noted, now.keywords, now[FLAT])
    for name in (FLAT, PATHS):
        entries[name] = entries.get(name, {}) | _as_entries(gone, name)
    return Lists(entries)


def _sidecar_lists(
    sidecar: Sidecar, record: Record, embedded: Words, photo: Lists, may_be_a_copy: bool
) -> Lists:
    """A list that lacks a keyword has lost it only if aia is certain to have put it there."""
    xmp = sidecar.xmp
    machines = record.machines
    now = put_together(Lists.read(xmp), machines | record.users, xmp)
    gone = without(record.users, now.keywords, now[FLAT])
    names = {key: word for key, word in record.users.items() if "|" not in key}
    certain = {
        FLAT: machines | gone,
        PATHS: without(machines, now.names) | gone,
        TAGS: machines,
    }
    if PATHS in record.created:
        certain[FLAT] |= without(names, now[TAGS])
    if FILE in record.created and TAGS not in photo:
        certain[TAGS] = machines | among(record.users, embedded)
    if not now[TAGS] and not programs.is_as_exiftool_left_it(sidecar.content):
        certain[TAGS] = {}  # Immich may have emptied it before, and aia then added nothing to it.

    entries = {}
    for name in (FLAT, PATHS, *now.entries):
        entries[name] = _still_held(record.users, now, name) | _as_entries(certain[name], name)
        if may_be_a_copy:
            entries[name] |= among(now[name], pieces(machines))
    if programs.last_saved_with_levels(xmp):
        entries[FLAT] |= among(now[FLAT], levels(machines))
    return Lists(entries)


def _still_held(words: Words, now: Lists, name: str) -> Words:
    """Return the entries of a list that stand for these keywords."""
    keys = words.keys() | levels(words) if name == FLAT else words.keys()
    return among(now[name], keys)


def _as_entries(words: Words, name: str) -> Words:
    return by_key(map(leaf, words.values())) if name == FLAT else words

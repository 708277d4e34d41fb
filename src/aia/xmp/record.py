"""What aia notes in a sidecar, to tell its own keywords and copies from what people have made.

docs/files.md describes the properties.
"""

import json
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from aia._base.words import fold
from aia.errors import InputError
from aia.xmp.document import Form, Xmp, tag_of
from aia.xmp.lists import NO_LISTS, Lists
from aia.xmp.words import Words, by_key, union

VERSION = 3
FILE = "file"  # Stands among the names of the lists that aia created, if it created the whole sidecar.

# Photos with one stem can share a sidecar, so some notes are kept by the photo's extension.
ByExtension = dict[str, Words]
Edit = str  # A keyword's key, after + or -.


class PhotoState(NamedTuple):
    lists: Lists
    has_other_xmp: bool


@dataclass(frozen=True)
class Record:
    """The state of things when aia last wrote the sidecar.

    Attributes
    ----------
    added : dict
        The machine's keywords.
    users, rejected, doubtful : Words
        The keywords that people gave, that they deleted, and that they may have deleted.
    answered : Words
        Those of `users` and `rejected` that were answers to a question about that one keyword.
    inherited : Words
        Those of `users` that are only copies of a RAW file's keywords.
    edits : set
        All that people have changed while the machine's keywords were there.
    kept : dict
        For each of the machine's keywords, the edits that left it in place.
    lists : Lists
        The sidecar's lists.
    unread : dict
        For each list, the users' keywords that aia brought there, and that no program has saved there yet.
    photos : dict
        The state of each photo, by its extension.
    created : list
        What aia made: `FILE`, or the names of lists.
    copied : dict
        Checksums of the properties that were copied from each photo.
    """

    added: ByExtension = field(default_factory=dict)
    users: Words = field(default_factory=dict)
    rejected: Words = field(default_factory=dict)
    doubtful: Words = field(default_factory=dict)
    answered: Words = field(default_factory=dict)
    inherited: Words = field(default_factory=dict)
    edits: set[Edit] = field(default_factory=set)
    kept: dict[str, set[Edit]] = field(default_factory=dict)
    lists: Lists = field(default_factory=lambda: NO_LISTS)
    unread: dict[str, set[str]] = field(default_factory=dict)
    photos: dict[str, PhotoState] = field(default_factory=dict)
    created: list[str] = field(default_factory=list)
    copied: dict[str, str] = field(default_factory=dict)

    @property
    def machines(self) -> Words:
        return union(self.added.values())


_PROPERTIES = (
    "aia:Added",
    "aia:Rejected",
    "aia:Created",
    "aia:Seen",
    "aia:Kept",
    "aia:Embedded",  # Only version 2 has this one.
    "aia:Copied",
    "aia:State",
    "aia:RecordVersion",
)


def version_of(xmp: Xmp) -> int:
    """Return the version of a sidecar's record, or 0 if it has none."""
    version = xmp.get("aia:RecordVersion")
    if not version:  # ExifTool copies aia:Added alone.
        return 1 if xmp.get("aia:Added") else 0
    if version[0] not in ("1", "2", "3"):
        raise InputError("its keywords were written by a newer aia; upgrade aia")
    return int(version[0])


def read_added(xmp: Xmp) -> ByExtension:
    return by_extension(xmp.get("aia:Added"))


def by_extension(items: list[str]) -> ByExtension:
    """Read items of the form ``extension:keyword``."""
    found: ByExtension = {}
    for item in items:
        extension, _, word = item.partition(":")
        words = found.setdefault(extension, {})
        if word:
            words[fold(word)] = word
    return found


def read_record(xmp: Xmp) -> Record:
    """Read what the sidecar has. `aia.xmp.upgrades` completes a record of an earlier version."""
    copied = {}
    for item in xmp.get("aia:Copied"):
        extension, _, checksums = item.partition(":")
        copied[extension] = checksums
    try:
        kept = {fold(word): set(map(str, edits)) for word, *edits in map(json.loads, xmp.get("aia:Kept"))}
        state = json.loads("".join(xmp.get("aia:State")) or "{}")
        return Record(
            added=read_added(xmp),
            users=by_key(xmp.get("aia:Seen")),
            rejected=by_key(xmp.get("aia:Rejected")),
            doubtful=by_key(state.get("doubtful", [])),
            answered=by_key(state.get("answered", [])),
            inherited=by_key(state.get("inherited", [])),
            edits=set(map(str, state.get("edits", []))),
            kept=kept,
            lists=_lists_from_json(state.get("lists", {})),
            unread={name: set(map(fold, keys)) for name, keys in state.get("unread", {}).items()},
            photos={name: _photo_from_json(photo) for name, photo in state.get("photos", {}).items()},
            created=xmp.get("aia:Created"),
            copied=copied,
        )
    except ValueError, TypeError, LookupError, AttributeError, RecursionError:
        raise InputError("aia's record in it is damaged") from None


def write_record(xmp: Xmp, record: Record) -> None:
    machines = record.machines
    added = [f"{extension}:{word}" for extension, words in record.added.items() for word in words.values()]
    kept = [json.dumps([machines[key], *sorted(edits)]) for key, edits in record.kept.items()]
    copied = [f"{extension}:{checksums}" for extension, checksums in record.copied.items()]
    state = {
        "lists": _lists_to_json(record.lists),
        "photos": {name: _photo_to_json(photo) for name, photo in record.photos.items()},
        "edits": sorted(record.edits),
        "unread": {name: sorted(keys) for name, keys in record.unread.items()},
        "doubtful": list(record.doubtful.values()),
        "answered": list(record.answered.values()),
        "inherited": list(record.inherited.values()),
    }
    state_text = json.dumps({name: value for name, value in state.items() if value})
    xmp.set("aia:RecordVersion", [str(VERSION)], Form.SIMPLE)
    xmp.set("aia:Added", added)
    xmp.set("aia:Rejected", list(record.rejected.values()))
    xmp.set("aia:Created", record.created)
    xmp.set("aia:Seen", list(record.users.values()))
    xmp.set("aia:Kept", kept)
    xmp.set("aia:Copied", copied)
    xmp.set("aia:State", [state_text], Form.SIMPLE)
    xmp.remove(tag_of("aia:Embedded"))


def remove_record(xmp: Xmp) -> None:
    for name in _PROPERTIES:
        xmp.remove(tag_of(name))


def _lists_to_json(lists: Lists) -> dict[str, list[str]]:
    return {name: sorted(words.values()) for name, words in sorted(lists.entries.items())}


def _lists_from_json(stored: Any) -> Lists:
    if not stored:
        return NO_LISTS
    return Lists({name: by_key(words) for name, words in stored.items()})


def _photo_to_json(photo: PhotoState) -> dict[str, Any]:
    return {"lists": _lists_to_json(photo.lists), "other_xmp": photo.has_other_xmp}


def _photo_from_json(stored: Any) -> PhotoState:
    return PhotoState(_lists_from_json(stored["lists"]), bool(stored["other_xmp"]))

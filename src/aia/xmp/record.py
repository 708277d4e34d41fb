"""What aia notes in a sidecar, to tell its own keywords and copies from what people have made."""

import json
from dataclasses import dataclass, field

from aia._base.words import fold
from aia.errors import InputError
from aia.xmp.document import Xmp
from aia.xmp.lists import Words, by_key

VERSION = 2
FILE = "file"  # among what aia created

Owned = dict[str, Words]  # by the extension of a photo, since photos with one stem can share a sidecar


@dataclass
class Record:
    """docs/files.md describes the properties. Version 1 has only the first three."""

    version: int = 0  # no record
    added: Owned = field(default_factory=dict)
    rejected: Words = field(default_factory=dict)
    created: list[str] = field(default_factory=list)
    seen: Words = field(default_factory=dict)
    kept: dict[str, set[str]] = field(default_factory=dict)  # for a keyword's key, the edits that it outlived
    embedded: Owned = field(default_factory=dict)
    copied: dict[str, str] = field(default_factory=dict)  # for a photo's extension, digests of its properties

    @classmethod
    def read(cls, xmp: Xmp) -> "Record":
        version = xmp.get("aia:RecordVersion")
        if version not in ([], ["1"], [str(VERSION)]):
            raise InputError("its keywords were written by a newer aia; upgrade aia")
        added = _owned(xmp.get("aia:Added"))
        if not (version or added):  # a record that ExifTool has copied into a photo has no version
            return cls()
        try:
            kept = {fold(word): set(map(str, edits)) for word, *edits in map(json.loads, xmp.get("aia:Kept"))}
        except (ValueError, TypeError, RecursionError):
            raise InputError("aia:Kept is damaged") from None
        return cls(
            int(version[0]) if version else 1,
            added,
            by_key(xmp.get("aia:Rejected")),
            xmp.get("aia:Created"),
            by_key(xmp.get("aia:Seen")),
            kept,
            _owned(xmp.get("aia:Embedded")),
            dict(item.partition(":")[::2] for item in xmp.get("aia:Copied")),
        )

    @property
    def machines(self) -> Words:
        return {key: word for words in self.added.values() for key, word in words.items()}

    @property
    def is_needed(self) -> bool:
        return bool(self.machines or self.rejected or FILE in self.created)

    def write(self, xmp: Xmp) -> None:
        machines = self.machines
        kept = [[machines[key], *sorted(edits)] for key, edits in self.kept.items() if key in machines]
        lists = {
            "aia:Added": [
                f"{owner}:{word}" for owner, words in self.added.items() for word in words.values()
            ],
            "aia:Rejected": list(self.rejected.values()),
            "aia:Created": self.created,
            "aia:Seen": list(self.seen.values()),
            "aia:Kept": [json.dumps(item) for item in kept],
            # An empty word says that the photo was looked at, and had none.
            "aia:Embedded": [
                f"{owner}:{word}" for owner, words in self.embedded.items() for word in words.values() or [""]
            ],
            "aia:Copied": [f"{owner}:{digests}" for owner, digests in self.copied.items()],
        }
        for name, items in lists.items():
            xmp.set(name, items if self.is_needed else [])
        xmp.set("aia:RecordVersion", [str(VERSION)] if self.is_needed else [], "")


def _owned(items: list[str]) -> Owned:
    found: Owned = {}
    for owner, _, word in (item.partition(":") for item in items):
        found.setdefault(owner, {}).update(by_key([word] if word else []))
    return found

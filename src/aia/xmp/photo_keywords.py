"""Whose a photo's keywords are, judged from the photo and all of its sidecars together.

A sidecar wins over its photo, and a later edit over an earlier one. Edits are found by comparing with what
the record saw at the last write, since clocks do not survive copying.
"""

# Paths are plain strings here: pathlib would cost more than the work for each file.
# ruff: noqa: PTH204
import os

from aia._base.extensions import extension
from aia._base.words import fold
from aia.errors import ImageError, InputError
from aia.xmp import copies, lists
from aia.xmp.document import Xmp
from aia.xmp.embedded import embedded_metadata
from aia.xmp.lists import FLAT, PATHS, Words, by_key, without
from aia.xmp.record import FILE, Record
from aia.xmp.sidecars import (
    Sidecar,
    belongs_to_raw,
    is_shared_with,
    new_sidecar_path,
    read_sidecar,
    sidecar_paths,
)

SOME_EDIT = "?"  # record 1 does not say whether the user's keywords came before the machine's
CLOCK_SLACK = 2  # seconds


class PhotoKeywords:
    """Reads a photo and its sidecars. If it has none, `sidecars` holds the one that it would get.

    Attributes
    ----------
    users, machines, rejected : Words
    kept : dict
        For each of the machine's keywords that an edit has left in place, those edits: ``+word`` or
        ``-word``.
    """

    def __init__(self, photo: str, *, shared: bool, naming: str = "auto", damaged_ok: bool = False) -> None:
        self.photo, self.owner, self.readable = photo, extension(photo), True
        self.sidecars = [read_sidecar(path) for path in sidecar_paths(photo, shared)]
        try:
            self.inside = embedded_metadata(photo)
        except ImageError:
            if not damaged_ok:
                raise
            self.inside, self.readable = Xmp(), False
        try:
            self.inside_record = Record.read(self.inside)
        except InputError as error:
            raise ImageError(photo, str(error)) from None
        self.embedded = lists.keywords(self.inside)
        self.sidecars = self.sidecars or [self._new_sidecar(new_sidecar_path(photo, naming))]
        for sidecar in self.sidecars:
            self._adopt_orphans(sidecar)
        recorded = by_key(word for sidecar in self.sidecars for word in sidecar.record.machines.values())
        for sidecar in self.sidecars:
            if sidecar.record.version == 1:
                self._complete_record_1(sidecar)
        self.seen = by_key(word for sidecar in self.sidecars for word in sidecar.record.seen.values())
        self.not_users = lists.pieces(recorded) - self.seen.keys()

        # For each sidecar, what the photo has gained and lost since.
        self.photo_edits = [self._photo_edits(sidecar) for sidecar in self.sidecars]
        lost = {key for _, keys in self.photo_edits for key in keys}
        deleted = {key: word for key, word in recorded.items() if key in lost} | self._deleted(recorded)
        self.machines = without(recorded, deleted)
        self.users = self._users(lost)
        earlier = by_key(word for sidecar in self.sidecars for word in sidecar.record.rejected.values())
        self.rejected = without(earlier | deleted, self.users)

        edits = {f"+{key}" for key in without(self.users, self.seen)}
        edits |= {f"-{key}" for key in without(self.seen | deleted, self.users)}
        self.kept = {}
        for key in self.machines:
            if outlived := edits.union(*(sidecar.record.kept.get(key, ()) for sidecar in self.sidecars)):
                self.kept[key] = outlived
        self.edits = edits.union(*self.kept.values()) if recorded else set()

    def users_in(self, sidecar: Sidecar) -> Words:
        """As that sidecar shows them. A name that only aia's own list of paths still has was deleted."""
        shown = without(lists.keywords(sidecar.xmp), self.not_users)
        if PATHS not in sidecar.record.created:
            return shown
        names = {key for key in sidecar.record.seen if "|" not in key}
        return without(shown, names - by_key(sidecar.xmp.get(FLAT) + sidecar.xmp.get(lists.DIGIKAM)).keys())

    def _users(self, lost: set[str]) -> Words:
        each = [self.users_in(sidecar) for sidecar in self.sidecars]
        removed = {
            key
            for sidecar, shown in zip(self.sidecars, each, strict=True)
            for key in without(sidecar.record.seen, shown)
        }
        found: Words = {}
        for sidecar, shown, (gained, _) in zip(self.sidecars, each, self.photo_edits, strict=True):
            # What one program deleted stays in another's sidecar, but not in aia's copy.
            found |= without(shown, lost, removed if FILE in sidecar.record.created else ()) | gained
        # Some sources hold only the name, where another holds its path.
        leaves = {fold(lists.leaf(key)) for key in found if "|" in key}
        on_their_own = {fold(path) for sidecar in self.sidecars for path in sidecar.xmp.get(PATHS)}
        return without(found, leaves - on_their_own)

    def _deleted(self, recorded: Words) -> Words:
        deleted = {
            key: word
            for key, word in lists.missing(self.inside, self.inside_record.machines).items()
            if key in recorded
        }
        for sidecar in self.sidecars:
            deleted |= lists.missing(sidecar.xmp, sidecar.record.machines)
            # A program that copied some of them into a sidecar of its own had them all.
            if not sidecar.record.version and len(gone := lists.missing(sidecar.xmp, recorded)) < len(
                recorded
            ):
                deleted |= gone
        return deleted

    def _photo_edits(self, sidecar: Sidecar) -> tuple[Words, set[str]]:
        record = sidecar.record
        if not self.readable:
            return {}, set()
        own = without(self.embedded, self.not_users, lists.pieces(self.inside_record.machines))
        if self.owner in record.embedded:
            before = record.embedded[self.owner]
            return without(own, before), set() if self.is_stripped(sidecar) else set(
                without(before, self.embedded)
            )
        is_anothers = FILE in record.created or (
            sidecar.path[:-4] != self.photo and belongs_to_raw(self.photo)
        )
        # With only the clock to go by, nothing is taken away.
        if own and (is_anothers or os.path.getmtime(self.photo) > (sidecar.modified or 0) + CLOCK_SLACK):
            return without(own, record.rejected), set()
        return {}, set()

    def is_stripped(self, sidecar: Sidecar) -> bool:
        """A photo that has lost all of its metadata at once was stripped, not edited."""
        had_more = FILE not in sidecar.record.created or sidecar.record.copied.get(self.owner)
        return bool(had_more) and not self.embedded and not copies.descriptive(self.inside)

    def _new_sidecar(self, path: str) -> Sidecar:
        xmp, machines = Xmp(), self.inside_record.machines
        copies.copy_keywords(self.inside, xmp)
        seen = without(self.embedded, lists.pieces(machines))
        record = Record(
            2, {self.owner: machines}, created=[FILE], seen=seen, embedded={self.owner: self.embedded}
        )
        return Sidecar(path, xmp, record)

    def _adopt_orphans(self, sidecar: Sidecar) -> None:
        """What was noted for an extension that no photo has any more is this photo's."""
        record = sidecar.record
        for owner in {*record.added, *record.embedded, *record.copied} - {self.owner}:
            if not is_shared_with(sidecar.path, owner):
                record.added[self.owner] = record.added.pop(owner, {}) | record.added.get(self.owner, {})
                if owner in record.embedded:
                    record.embedded.setdefault(self.owner, record.embedded.pop(owner))
                if owner in record.copied:
                    record.copied.setdefault(self.owner, record.copied.pop(owner))

    def _complete_record_1(self, sidecar: Sidecar) -> None:
        """Work out what record 2 would have noted."""
        record = sidecar.record
        split = {fold(part) for word in record.machines for part in word.split(",")}
        record.seen = without(lists.keywords(sidecar.xmp), record.machines, split)
        # It also listed as rejected what aia had withdrawn while a copy stayed in the photo.
        edits = {f"-{key}" for key in without(record.rejected, self.embedded)}
        if FILE not in record.created:
            edits |= {SOME_EDIT} if record.seen else set()
        elif sidecar.xmp.names_its_writer or os.path.getmtime(self.photo) <= (sidecar.modified or 0):
            edits |= {f"+{key}" for key in without(record.seen, self.embedded)}
        elif record.added.keys() <= {
            self.owner
        }:  # only the photo was edited, so these are copies of its keywords
            record.embedded[self.owner] = record.seen | {
                k: w for k, w in record.rejected.items() if k in self.embedded
            }
        record.kept = dict.fromkeys(record.machines, edits) if edits else {}

"""Works out the new content of a photo's sidecars. Nothing is written here."""

import os
from typing import NamedTuple

from aia.xmp import copies
from aia.xmp.embedded import other_properties
from aia.xmp.list_updates import ListUpdate
from aia.xmp.lists import BY_PRECEDENCE
from aia.xmp.photo_files import PhotoFiles
from aia.xmp.photo_keywords import PhotoKeywords, SidecarKeywords
from aia.xmp.record import FILE, PhotoState, Record, remove_record, write_record
from aia.xmp.sidecars import Sidecar
from aia.xmp.words import Words, among, union, without


class Outcome(NamedTuple):
    """Whose a photo's keywords are to be."""

    users: Words
    machines: Words  # Without those for another photo that shares a sidecar.
    rejected: Words
    answered: Words


class Change(NamedTuple):
    """What is to happen to one sidecar."""

    sidecar: Sidecar
    content: bytes  # No content deletes the file.
    added: list[str]
    removed: list[str]
    accepted: list[str]


class Plan(NamedTuple):
    """The changes for one photo, which hold only as long as its files are as they were read."""

    files: PhotoFiles
    changes: list[Change]


def plan(found: PhotoKeywords, outcome: Outcome) -> Plan:
    """Plan the changes that lead to the outcome. This edits the documents in `found`, so it serves once."""
    # An edited sidecar comes last. If the run ends before it, the next run finds the edit again.
    in_order = sorted(found.sidecars, key=lambda each: each.is_edited)
    updates = [_Update(found, keywords, outcome) for keywords in in_order]
    remaining = [update for update in updates if not update.deletes_the_file()]
    keeps_records = any(update.needs_record() for update in remaining)
    changes = []
    for update in updates:
        content = update.content(keeps_records) if update in remaining else b""
        if content != update.sidecar.content:
            changes.append(update.change(content))
    return Plan(found.files, changes)


class _Update:
    """Brings the keywords and the copied properties of one sidecar's document up to date."""

    def __init__(self, found: PhotoKeywords, keywords: SidecarKeywords, outcome: Outcome) -> None:
        self.sidecar = keywords.sidecar
        self._found = found
        self._keywords = keywords
        self._outcome = outcome
        self._photo = found.files.photo
        self._owner = found.files.owner
        self._recorded = union(sidecar.record.machines for sidecar in found.files.sidecars)

        # What was the machine's stays in every version of the photo when it becomes the user's.
        self._new_users = without(outcome.users, found.users) | among(outcome.users, self._recorded)
        self._users = among(keywords.users, outcome.users) | self._new_users
        self._added = self._machines_by_owner()
        self._machines = union(self._added.values())
        self._is_stripped = found.files.is_stripped_since(self.sidecar.record)
        self._list_update = self._update_lists()
        self._copied = self._follow_photo()

    def deletes_the_file(self) -> bool:
        """Tell whether aia made the sidecar, and the photo now says all that it does."""
        photo = self._photo
        if not self.sidecar.is_made_by_aia or self._has_notes():
            return False
        if among(photo.machines, self._users):  # The photo would pass them off as the machine's.
            return False
        lists = self._list_update.lists
        listed = without(lists.paths | lists.names, self._found.inherited)
        if listed.keys() != without(photo.lists.keywords, photo.machines).keys():
            return False
        return copies.holds_only_copies(photo, self.sidecar.xmp) and not _has_other_names(self.sidecar)

    def needs_record(self) -> bool:
        return self._has_notes() or self.sidecar.is_made_by_aia

    def _has_notes(self) -> bool:
        return bool(self._machines or self._outcome.rejected or self._outcome.answered)

    def content(self, keeps_record: bool) -> bytes:
        xmp = self.sidecar.xmp
        if not self._machines:
            self._release_lists(keeps_record)
        if keeps_record:
            write_record(xmp, self._record())
        else:
            remove_record(xmp)
        return bytes(xmp) if xmp.is_changed else self.sidecar.content

    def change(self, content: bytes) -> Change:
        shown = among(self._found.machines, self.sidecar.lists.keywords)
        return Change(
            self.sidecar,
            content,
            added=list(without(self._outcome.machines, shown).values()),
            removed=list(without(shown, self._machines, self._users).values()),
            accepted=list(among(self._found.machines, self._outcome.users).values()),
        )

    def _machines_by_owner(self) -> dict[str, Words]:
        outcome = self._outcome
        added = self.sidecar.record.added | {self._owner: outcome.machines}
        added = {owner: without(words, outcome.users, outcome.rejected) for owner, words in added.items()}
        return {owner: words for owner, words in added.items() if words}

    def _update_lists(self) -> ListUpdate:
        found = self._found
        keywords = self._keywords
        outcome = self._outcome
        update = ListUpdate(self.sidecar, self._photo, self._users, self._machines, found.doubtful)
        stale = among(outcome.rejected | self._photo.machines, self.sidecar.lists.keywords)
        update.remove(self._recorded | keywords.users | keywords.lost | stale)
        update.add(self._machines | among(keywords.gained, self._users) | self._new_users)
        update.hide_photos_keywords(outcome.rejected)
        return update

    def _release_lists(self, keeps_record: bool) -> None:
        """The lists that aia has made stay as long as its record, or if the user may rely on them."""
        is_reviewed = bool(self._found.review.kept or self._new_users)
        if not (keeps_record or is_reviewed):
            self._list_update.restore_lists()
        self._list_update.give_up_lists()

    def _follow_photo(self) -> dict[str, str]:
        """A shared sidecar follows only the photo for which it was made."""
        copied = self.sidecar.record.copied
        if self._is_stripped or not self.sidecar.is_made_by_aia or copied.keys() - {self._owner}:
            return copied
        return {self._owner: copies.follow_photo(self._photo, self.sidecar.xmp, copied.get(self._owner, ""))}

    def _record(self) -> Record:
        found = self._found
        outcome = self._outcome
        photos = self.sidecar.record.photos.copy()
        if not self._is_stripped:
            has_other_xmp = bool(self._photo.lists.keywords and other_properties(self._photo.xmp))
            photos[self._owner] = PhotoState(self._photo.lists, has_other_xmp)
        created = [FILE] if self.sidecar.is_made_by_aia else []
        unread = {name: self._unread(name) for name in BY_PRECEDENCE}
        return Record(
            added=self._added,
            users=self._users,
            rejected=outcome.rejected,
            doubtful=without(found.doubtful, outcome.users, outcome.rejected),
            answered=outcome.answered,
            inherited=without(among(found.inherited, self._users), outcome.answered),
            edits=found.review.edits if self._machines else set(),
            kept={key: edits for key, edits in found.review.kept.items() if key in self._machines},
            lists=self._list_update.lists,
            unread={name: keys for name, keys in unread.items() if keys},
            photos=photos,
            created=created + self._list_update.created,
            copied=self._copied,
        )

    def _unread(self, name: str) -> set[str]:
        """Return the user's keywords that the programs which save this list can know only through aia."""
        record = self.sidecar.record
        before = self.sidecar.lists
        after = self._list_update.lists
        if name in after:
            keys = after.held_in(name, self._users).keys() - before.held_in(name, self._users).keys()
        else:
            keys = set(among(self._keywords.gained, self._users))
        if not self.sidecar.has_record:  # Any program has shown what the photo had from the start.
            keys -= self._photo.lists.keywords.keys()
        if before[name].keys() == record.lists[name].keys():
            keys |= record.unread.get(name, set()) & self._users.keys()
        return keys


def _has_other_names(sidecar: Sidecar) -> bool:
    """Under another name, a file that is deleted would keep its keywords."""
    if not sidecar.exists:
        return False
    return os.path.islink(sidecar.path) or os.stat(sidecar.path).st_nlink > 1

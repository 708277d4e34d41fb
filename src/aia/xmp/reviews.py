"""Which of the machine's keywords the user has confirmed, and what training may learn from a photo.

Whoever edits one photo's keywords has seen the others, and so confirms those that they leave. An edit that
was made to many photos at once confirms nothing. No file says which it was, but the second kind is the same
on most of the edited photos.
"""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from aia._base.tagging import PartlyTagged, Tagging, present_words
from aia.xmp.photo_keywords import PhotoKeywords
from aia.xmp.record import Edit
from aia.xmp.upgrades import SOME_EDIT
from aia.xmp.words import Words, among, union, without

# An edit was made in bulk if this many photos have it, and they are half of the edited ones in their folder
# or in the library.
MANY = 8
# It also was if it is the only edit of this many photos.
VERY_MANY = 200


class Reviewed(NamedTuple):
    """The part of `PhotoKeywords` that is small enough to hold for a whole library."""

    photo: str
    users: Words
    machines: Words
    rejected: Words
    doubtful: Words
    answered: Words
    kept: dict[str, set[Edit]]
    edits: set[Edit]

    @classmethod
    def of(cls, found: PhotoKeywords) -> Reviewed:
        photo = found.files.photo
        # Record 1 has a withdrawn keyword as rejected if a copy is in the photo, though nobody deleted it.
        copies = among(among(found.rejected, photo.machines), photo.lists.keywords)
        own = cls(
            photo=photo.path,
            users=found.users,
            machines=found.machines,
            rejected=without(found.rejected, copies),
            doubtful=found.doubtful | copies,
            answered=found.answered,
            kept=found.review.kept,
            edits=found.review.edits,
        )
        return own.with_raw(cls.of(found.raw)) if found.raw else own

    def with_raw(self, raw: Reviewed) -> Reviewed:
        """Add what is known of the RAW file. What was decided of the photo itself goes first."""
        users = self.users | without(raw.users, self.rejected, self.doubtful)
        rejected = self.rejected | without(raw.rejected, users)
        machines = without(self.machines | raw.machines, users, rejected, self.doubtful)
        doubtful = without(self.doubtful | raw.doubtful, users, rejected, machines)
        kept = {key: self.kept.get(key, set()) | raw.kept.get(key, set()) for key in machines}
        kept = {key: edits for key, edits in kept.items() if edits}
        answered = self.answered | without(among(raw.answered, users | rejected), self.users, self.rejected)
        edits = self.edits | raw.edits
        return Reviewed(self.photo, users, machines, rejected, doubtful, answered, kept, edits)

    @property
    def answers(self) -> dict[str, bool]:
        """Whether each keyword that was asked about applies."""
        return {word: key in self.users for key, word in self.answered.items()}

    def without_answers(self) -> Reviewed:
        """Answers are no fair sample. They count as tags only on a photo that the user has tagged anyway."""
        if not self.answered or without(self.users, self.answered):
            return self
        return self._replace(users={}, rejected=without(self.rejected, self.answered))

    @property
    def folder(self) -> str:
        return os.path.dirname(self.photo)


@dataclass
class _EditCounts:
    photos: int = 0
    edits: Counter[Edit] = field(default_factory=Counter)

    def add(self, edits: set[Edit]) -> None:
        self.photos += 1
        self.edits.update(edits)

    def is_common(self, edit: Edit) -> bool:
        return self.edits[edit] >= max(MANY, self.photos / 2)


class Reviews:
    """Tells the edits of single photos from those that were made in bulk."""

    def __init__(self, photos: Iterable[Reviewed]) -> None:
        self._in_library = _EditCounts()
        self._in_folder: defaultdict[str, _EditCounts] = defaultdict(_EditCounts)
        self._as_only_edit: Counter[Edit] = Counter()
        for photo in photos:
            if photo.edits:
                self._in_library.add(photo.edits)
                self._in_folder[photo.folder].add(photo.edits)
            if len(photo.edits) == 1:
                self._as_only_edit.update(photo.edits)

    def is_bulk(self, photo: Reviewed, edit: Edit) -> bool:
        if self._in_library.is_common(edit) or self._in_folder[photo.folder].is_common(edit):
            return True
        return self._as_only_edit[edit] >= VERY_MANY

    def confirmed(self, photo: Reviewed) -> Words:
        """Return the machine's keywords that an edit of this very photo has left in place."""
        return {
            key: photo.machines[key]
            for key, edits in photo.kept.items()
            if any(edit != SOME_EDIT and not self.is_bulk(photo, edit) for edit in edits)
        }

    def tagging(self, photo: Reviewed) -> Tagging | None:
        """Other keywords count as absent only where the user has given this very photo one of their own."""
        confirmed = self.confirmed(photo)
        present = [*photo.users.values(), *confirmed.values()]
        if without(photo.users, self._added_in_bulk(photo)):
            unknown = [*without(photo.machines, confirmed).values(), *photo.doubtful.values()]
            return PartlyTagged(present, unknown=unknown, others="absent") if unknown else present
        if present or photo.rejected:
            return PartlyTagged(present, list(photo.rejected.values()))
        return None

    def _added_in_bulk(self, photo: Reviewed) -> Words:
        return {
            key: word
            for key, word in photo.users.items()
            if f"+{key}" in photo.edits and self.is_bulk(photo, f"+{key}")
        }


def taggings_of(photos: list[Reviewed]) -> dict[str, Tagging]:
    """Return what training may learn from each photo of a library. Those that teach nothing are left out.

    A keyword that was given in bulk may have too few counter-examples, as when ten photos were tagged `rex`
    and ten `tom`. It then counts as absent on the photos that got only other keywords in bulk.
    """
    photos = [photo.without_answers() for photo in photos]
    reviews = Reviews(photos)
    taggings = {}
    for photo in photos:
        tagging = reviews.tagging(photo)
        if tagging is not None:
            taggings[photo.photo] = tagging
    in_bulk = [photo for photo in photos if photo.users and _says_nothing_of_others(taggings[photo.photo])]
    examples = Counter(key for photo in in_bulk for key in photo.users)
    rejections = Counter(key for photo in photos for key in photo.rejected)
    fully_tagged = sum(not _says_nothing_of_others(tagging) for tagging in taggings.values())
    words = union(photo.users for photo in in_bulk)
    lacking = {key: word for key, word in words.items() if fully_tagged + rejections[key] < examples[key]}
    for photo in in_bulk:
        absent = photo.rejected | without(lacking, photo.users, photo.machines, photo.doubtful)
        taggings[photo.photo] = PartlyTagged(present_words(taggings[photo.photo]), list(absent.values()))
    return taggings


def _says_nothing_of_others(tagging: Tagging) -> bool:
    return isinstance(tagging, PartlyTagged) and tagging.others == "unknown"

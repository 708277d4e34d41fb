"""Which of the machine's keywords the user has confirmed, and what training may learn from a photo.

Whoever edits one photo's keywords has seen the others, and so confirms those that they leave. An edit that
was made to many photos at once confirms nothing. No file says which it was, but the second kind is the same
on most of the edited photos.
"""

# ruff: noqa: PTH120
import os
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from aia._base.tagging import PartlyTagged, Tagging
from aia.xmp.lists import Words, without
from aia.xmp.photo_keywords import SOME_EDIT, PhotoKeywords

# An edit was made in bulk if this many photos have it, and they are half of the edited ones in their folder
# or in all; or if it is the only edit of very many.
MANY, VERY_MANY = 8, 200


class Reviewed(NamedTuple):
    """The part of `PhotoKeywords` that is small enough to hold for a whole library."""

    photo: str
    users: Words
    machines: Words
    rejected: Words
    kept: dict[str, set[str]]
    edits: set[str]

    @classmethod
    def of(cls, photo: str) -> "Reviewed":
        found = PhotoKeywords(photo, shared=True)
        # Record 1 has a copy inside the photo as rejected, though nobody said that it is wrong.
        doubtful = {key: word for key, word in found.rejected.items() if key in found.embedded}
        return cls(
            photo,
            found.users,
            found.machines | doubtful,
            without(found.rejected, doubtful),
            found.kept,
            found.edits,
        )


class Reviews:
    def __init__(self, photos: Iterable[Reviewed]) -> None:
        self.counts: Counter[tuple[str | None, str]] = Counter()  # by folder, or None for all; and by edit
        self.edited: Counter[str | None] = Counter()
        self.alone: Counter[str] = Counter()
        for photo in photos:
            if photo.edits:
                places = None, os.path.dirname(photo.photo)
                self.edited.update(places)
                self.counts.update((place, edit) for place in places for edit in photo.edits)
                self.alone.update(photo.edits if len(photo.edits) == 1 else ())

    def is_bulk(self, photo: str, edit: str) -> bool:
        common = (
            self.counts[place, edit] >= max(MANY, self.edited[place] / 2)
            for place in (None, os.path.dirname(photo))
        )
        return any(common) or self.alone[edit] >= VERY_MANY

    def confirmed(self, photo: str, kept: dict[str, set[str]]) -> set[str]:
        return {
            key
            for key, edits in kept.items()
            if any(edit != SOME_EDIT and not self.is_bulk(photo, edit) for edit in edits)
        }

    def tagging(self, found: Reviewed) -> Tagging | None:
        """Other keywords count as absent only where the user has given this very photo one of their own."""
        confirmed = self.confirmed(found.photo, found.kept)
        present = [*found.users.values(), *(word for key, word in found.machines.items() if key in confirmed)]
        unknown = list(without(found.machines, confirmed).values())
        if any(
            f"+{key}" not in found.edits or not self.is_bulk(found.photo, f"+{key}") for key in found.users
        ):
            return PartlyTagged(present, unknown=unknown, others="absent") if unknown else present
        return PartlyTagged(present, list(found.rejected.values())) if present or found.rejected else None

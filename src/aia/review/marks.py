"""What people have said of the photos, as far as their files have been read."""

import os
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from aia._base.arrays import Array
from aia._base.words import fold
from aia.errors import InputError
from aia.labels.occasions import occasions_of
from aia.xmp.changes import Verdict
from aia.xmp.circumstances import capture_day
from aia.xmp.names import SidecarFinder
from aia.xmp.photo_keywords import read_keywords
from aia.xmp.reviews import Reviewed


class Reading(NamedTuple):
    keywords: Reviewed
    day: str


class Marks:
    """The files are the truth. This is a copy, and a photo is read again whenever it is shown."""

    def __init__(self, paths: list[str]) -> None:
        self.paths = paths
        self.spellings: dict[str, str] = {}  # of the keywords that people have given, by their keys
        self.scanned = 0  # the photos before this one have all been read
        self._verdicts: defaultdict[str, dict[int, Verdict]] = defaultdict(dict)
        self._keys: dict[int, list[str]] = {}
        self._days: dict[int, str] = {}
        self._undated: dict[str, int] = {}  # one photo of each folder that has any
        self._finder = SidecarFinder()

    def scan(self, count: int) -> None:
        """Read the next photos. One whose keywords cannot be read says so when it is shown."""
        for photo in range(self.scanned, min(self.scanned + count, len(self.paths))):
            try:
                self.read(photo)
            except InputError:
                self._days[photo] = ""
            self.scanned = photo + 1

    def read(self, photo: int) -> Reading:
        found = read_keywords(self.paths[photo], self._finder)
        keywords = Reviewed.of(found)
        day = capture_day(found.files)
        self._days[photo] = day
        if not day:
            self._undated.setdefault(os.path.dirname(self.paths[photo]), photo)  # noqa: PTH120
        verdicts = {key: Verdict.YES if key in keywords.answered else Verdict.GIVEN for key in keywords.users}
        for key in keywords.rejected:
            verdicts[key] = Verdict.NO if key in keywords.answered else Verdict.DELETED
        for key in self._keys.pop(photo, []):
            if key not in verdicts:
                del self._verdicts[key][photo]
        for key, verdict in verdicts.items():
            self._verdicts[key][photo] = verdict
        if verdicts:
            self._keys[photo] = list(verdicts)
            self.spellings.update(keywords.users)
        return Reading(keywords, day)

    def spellings_with(self, vocabulary: list[str]) -> dict[str, str]:
        """Return the keywords of the library and of a model by their keys. The model's spelling wins."""
        return self.spellings | {fold(word): word for word in vocabulary}

    def verdicts(self, key: str) -> dict[int, Verdict]:
        """Return what people have said of a keyword, by photo. The latest answers come last."""
        return self._verdicts.get(key, {})

    def occasions(self, photos: list[int]) -> Array:
        """Number the occasions of photos that have been read."""
        # Two more show whether the library's undated photos lie in several folders.
        others = list(self._undated.values())[:2]
        occasions = occasions_of({Path(self.paths[photo]): self._days[photo] for photo in photos + others})
        names = [occasions[Path(self.paths[photo])] or self.paths[photo] for photo in photos]
        return np.unique(names, return_inverse=True)[1]

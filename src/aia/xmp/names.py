"""Finds the sidecars that a photo has, and names the one that it would get."""

import os
import re
import time
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from aia._base.extensions import EXTENSIONS, RAW_EXTENSIONS, extension
from aia.errors import ImageError
from aia.xmp import programs
from aia.xmp.lists import TAGS
from aia.xmp.sidecars import Sidecar, read_sidecar

# darktable names a duplicate's sidecar photo_01.jpg.xmp, with a number of two digits or more.
_DUPLICATE = re.compile(r"(?P<stem>.+)_[0-9]{2,}(?P<ending>\.[^.]+)\.(xmp|XMP)")
_SAMPLE = 8  # Sidecars that are read in a folder, to learn its custom.
_ENOUGH_VOTES = 50
_FOLDERS_KEPT = 4
_RELISTING_PAUSE = 50  # In times as long as the listing took, so that it costs little in any folder.


class SidecarPaths(NamedTuple):
    """The files that may be a photo's sidecars."""

    full: list[str]  # photo.jpg.xmp, or nothing.
    stem: list[str]  # photo.xmp, or nothing.
    duplicates: list[str]
    raw_extensions: list[str]  # Those of the RAW files that have the first claim to photo.xmp.

    def all(self) -> list[str]:
        return self.full + self.stem + self.duplicates


class Votes(NamedTuple):
    """How many sidecars speak for each way of naming, by those of RAW files and of other photos."""

    of_raw: Counter[str]
    of_others: Counter[str]


class SidecarFinder:
    """Serves one run over a library.

    Parameters
    ----------
    naming : {"auto", "stem", "full"}
        A new sidecar is photo.xmp (stem) or photo.jpg.xmp (full). With "auto" it has the full name, except
        that a RAW file's is named as its neighbours' are.
    library : iterable of str
        All folders of the run. They are gone through only if a RAW file's own folder shows no custom.
    """

    def __init__(self, naming: str = "auto", library: Iterable[str] = ()) -> None:
        self.naming = naming
        self._library = library
        self._listings: dict[str, _Listing] = {}

    def existing(self, photo: str) -> SidecarPaths:
        folder, name = os.path.split(photo)
        stem, ending = os.path.splitext(photo)
        listing = self._listing(folder)
        by_stem = existing_as(stem, "xmp") if ending else []
        if by_stem and os.path.isfile(stem):  # a.jpg.xmp is not the sidecar of a.jpg.png.
            by_stem = []
        raw_extensions = []
        if by_stem and extension(name) not in RAW_EXTENSIONS:
            raw_extensions = listing.raw_extensions.get(os.path.basename(stem).casefold(), [])
        duplicates = [os.path.join(folder, each) for each in listing.duplicates.get(name, [])]
        duplicates = list(filter(os.path.lexists, duplicates))
        return SidecarPaths(existing_as(photo, "xmp"), by_stem, duplicates, raw_extensions)

    def new_path(self, photo: str, existing: SidecarPaths) -> str:
        """Name the sidecar of a photo that has none. A file that exists already is another's."""
        stem = os.path.splitext(photo)[0]
        is_stem_free = not existing.stem and not os.path.isfile(stem)
        if is_stem_free and self._naming_for(photo) == "stem":
            return f"{stem}.xmp"
        return f"{photo}.xmp"

    def _naming_for(self, photo: str) -> str:
        if self.naming != "auto":
            return self.naming
        if extension(photo) not in RAW_EXTENSIONS:
            return "full"
        nearby = self._listing(os.path.dirname(photo)).votes
        votes = nearby.of_raw or self._library_votes.of_raw
        if not votes:
            votes = nearby.of_others or self._library_votes.of_others
        return "full" if votes["full"] > votes["stem"] else "stem"

    @cached_property
    def _library_votes(self) -> Votes:
        total = Votes(Counter(), Counter())
        for folder in self._library:
            votes = _Listing(folder).votes
            total.of_raw.update(votes.of_raw)
            total.of_others.update(votes.of_others)
            if total.of_raw.total() >= _ENOUGH_VOTES:
                break
        return total

    def _listing(self, folder: str) -> _Listing:
        listing = self._listings.get(folder)
        if listing is None or listing.is_old():
            if len(self._listings) >= _FOLDERS_KEPT:
                self._listings.clear()
            listing = _Listing(folder)
            self._listings[folder] = listing
        return listing


class _Listing:
    """What only the names of all files in a folder can tell."""

    def __init__(self, folder: str) -> None:
        started = time.monotonic()
        self._folder = folder
        self._names: set[str] = set()
        with suppress(OSError):  # A photo that is named directly may lie in a folder that cannot be listed.
            self._names = set(os.listdir(folder or "."))
        self.duplicates: dict[str, list[str]] = {}
        self.raw_extensions: dict[str, list[str]] = {}
        for name in sorted(self._names):
            stem, _, ending = name.rpartition(".")
            if ending.lower() in RAW_EXTENSIONS:
                self.raw_extensions.setdefault(stem.casefold(), []).append(ending.lower())
            elif ending in ("xmp", "XMP") and stem not in self._names:
                duplicate = _DUPLICATE.fullmatch(name)
                if duplicate:
                    self.duplicates.setdefault(duplicate["stem"] + duplicate["ending"], []).append(name)
        self._expiry = time.monotonic() + max(1, _RELISTING_PAUSE * (time.monotonic() - started))

    def is_old(self) -> bool:
        return time.monotonic() > self._expiry

    @cached_property
    def votes(self) -> Votes:
        """A name that aia chose by default shows no custom."""
        votes = Votes(Counter(), Counter())
        by_stem = []
        of_others = []
        for name in sorted(self._names):
            photo, _, ending = name.rpartition(".")
            if ending.lower() != "xmp":
                continue
            if extension(photo) in RAW_EXTENSIONS:
                votes.of_raw["full"] += 1
            elif photo.casefold() in self.raw_extensions:
                by_stem.append(name)
            elif extension(photo) in EXTENSIONS:
                of_others.append(name)

        sample = self._sample(by_stem)
        chosen = [each for each in sample if not each.is_made_by_aia or "Adobe" in each.xmp.toolkit]
        if chosen:
            votes.of_raw["stem"] = len(by_stem) * len(chosen) // len(sample)
        if not votes.of_raw:
            for sidecar in self._sample(of_others):
                if programs.ever_saved_by_darktable(sidecar.xmp) or TAGS in sidecar.lists:
                    votes.of_others["full"] += 1
        return votes

    def _sample(self, names: list[str]) -> list[Sidecar]:
        sidecars = []
        for name in names[:: len(names) // _SAMPLE + 1]:
            with suppress(ImageError):  # It is reported when its photo's turn comes.
                sidecars.append(read_sidecar(os.path.join(self._folder, name)))
        return sidecars


def existing_as(stem: str, ending: str) -> list[str]:
    """Return the path with this ending, in lower or else in upper case, if there is such a file."""
    for path in (f"{stem}.{ending}", f"{stem}.{ending.upper()}"):
        if os.path.lexists(path):
            return [path]
    return []

"""The keywords of an XMP document, and the record of which ones are the machine's.

A keyword is a path such as ``Animals|Birds|Falcon``, often of one level. XMP holds it up to three times: in a
flat list of names, in Lightroom's and darktable's list of paths, and in digiKam's. A program that finds a
list of paths may read no other, so new keywords go into every list that is there.
"""

from collections.abc import Iterable

from aia._base.words import fold
from aia.errors import InputError
from aia.xmp.document import Xmp, storable

FLAT, PATHS, DIGIKAM = "dc:subject", "lr:hierarchicalSubject", "digiKam:TagsList"
# Items of ADDED are "extension:keyword", since photos with one stem can share a sidecar.
ADDED, REJECTED, CREATED, VERSION = "aia:Added", "aia:Rejected", "aia:Created", "aia:RecordVersion"
RECORD_VERSION = "1"
_BOOKKEEPING = ("darktable|", "_digikam_internal_tags_|")


def by_key(words: Iterable[str]) -> dict[str, str]:
    """Each word in its first spelling, under the key that all its spellings share."""
    found: dict[str, str] = {}
    for word in words:
        found.setdefault(fold(word), word)
    return found


def _leaf(path: str) -> str:
    return path.rpartition("|")[2].strip() or path


def _levels(paths: Iterable[str]) -> set[str]:
    return {fold(level) for path in paths for level in path.split("|")}


def _slashed(path: str) -> str:
    return path.replace("|", "/")


class Tags:
    def __init__(self, xmp: Xmp) -> None:
        self.xmp = xmp
        if xmp.get(VERSION) not in ([], [RECORD_VERSION]):
            raise InputError("its keywords were written by a newer aia; upgrade aia")

    def keywords(self) -> dict[str, str]:
        """All of them. A name in the flat list that is a level of some path is not one of its own."""
        paths = self._paths()
        levels = _levels(paths)
        return by_key([*paths, *(word for word in self.xmp.get(FLAT) if fold(word) not in levels)])

    def machines(self) -> dict[str, str]:
        return by_key(entry.partition(":")[2] for entry in self.xmp.get(ADDED))

    def owners(self) -> set[str]:
        return {entry.partition(":")[0] for entry in self.xmp.get(ADDED)}

    def users(self) -> dict[str, str]:
        machines = self.machines()
        return {
            key: word
            for key, word in self.keywords().items()
            if key not in machines and not key.startswith(_BOOKKEEPING)
        }

    def rejected(self) -> dict[str, str]:
        """The machine's keywords that the user has deleted, now or earlier."""
        flat, paths = by_key(self.xmp.get(FLAT)), by_key(self._paths())
        deleted = [
            word
            for key, word in self.machines().items()
            if fold(_leaf(word)) not in flat or ("|" in key and key not in paths)
        ]
        return by_key([*self.xmp.get(REJECTED), *deleted])

    def replace(self, owner: str | None, words: Iterable[str], refused: Iterable[str] = ()) -> None:
        """Make `words` the machine's keywords for the photo with the extension `owner`, or for all photos.

        Those that the user has given or deleted are left out. `refused` were deleted in another file.
        """
        before = self.machines()
        rejected = self.rejected() | by_key(word for word in refused if fold(word) in before)
        users = self.users()
        barred = {*rejected, *map(fold, refused), *users, *_levels(users)}
        wanted = [
            word
            for key, word in by_key(map(storable, words)).items()
            if key not in barred and fold(_leaf(word)) not in users
        ]
        entries = [
            entry
            for entry in self.xmp.get(ADDED)
            if owner not in (None, entry.partition(":")[0]) and fold(entry.partition(":")[2]) not in rejected
        ]
        self.xmp.set(ADDED, [*entries, *(f"{owner}:{word}" for word in wanted)])
        self.xmp.set(REJECTED, list(rejected.values()))
        after = self.machines()
        self._remove([word for key, word in before.items() if key not in after], after.values())
        self.add(word for key, word in after.items() if key not in before)
        recorded = bool(after or rejected)
        self.xmp.set(VERSION, [RECORD_VERSION] if recorded else [], simple=True)
        if not recorded:
            self.xmp.set(CREATED, [])

    def add(self, words: Iterable[str]) -> None:
        for word in map(storable, words):
            if "|" in word:
                # Names without a path must not be hidden by the first path, nor taken for levels of this one.
                first, levels = not self.xmp.get(PATHS), _levels([word])
                self._extend(PATHS, [w for key, w in self.keywords().items() if first or key in levels])
                if first:
                    self._extend(CREATED, [PATHS])
            if "|" in word or self.xmp.get(PATHS):
                self._extend(PATHS, [word])
            if self.xmp.get(DIGIKAM):
                self._extend(DIGIKAM, [_slashed(word)])
            self._extend(FLAT, [_leaf(word)])

    def _remove(self, words: list[str], staying: Iterable[str]) -> None:
        if not words:
            return
        self._drop(PATHS, set(map(fold, words)))
        self._drop(DIGIKAM, {fold(_slashed(word)) for word in words})
        # darktable lists every level of a path as a name.
        self._drop(FLAT, _levels(words) - _levels([*self._paths(), *staying]))
        elsewhere = by_key(self.xmp.get(FLAT) + self.xmp.get(DIGIKAM))
        needless = all(fold(_slashed(path)) in elsewhere for path in self.xmp.get(PATHS))
        if needless and PATHS in self.xmp.get(CREATED):
            self.xmp.set(PATHS, [])
            self._drop(CREATED, {fold(PATHS)})

    def _paths(self) -> list[str]:
        flat = self.xmp.get(FLAT)
        paths = self.xmp.get(PATHS) + [word for word in flat if "|" in word]
        spelled = {fold(_slashed(word)): word for word in flat + paths}  # a name may hold a slash
        digikam = (item.removeprefix("_Digikam_root_tag_/") for item in self.xmp.get(DIGIKAM))
        return paths + [spelled.get(fold(item)) or item.replace("/", "|") for item in digikam]

    def _extend(self, name: str, words: list[str]) -> None:
        items = self.xmp.get(name)
        known = by_key(items)
        self.xmp.set(name, items + [word for word in words if fold(word) not in known])

    def _drop(self, name: str, keys: set[str]) -> None:
        self.xmp.set(name, [item for item in self.xmp.get(name) if fold(item) not in keys])

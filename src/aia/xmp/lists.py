"""The lists in which a photo or a sidecar holds its keywords.

Each keyword stands in a flat list of names, and again in each program's list of paths. A program reads only
the first list that it finds: Immich and digiKam look for TAGS, PATHS and FLAT, and darktable for the last
two. Lightroom reads PATHS and FLAT together.
"""

from typing import Self

from aia._base.words import fold
from aia.xmp import acdsee
from aia.xmp.document import Xmp
from aia.xmp.words import Words, among, by_key, leaf, levels, without

TAGS = "digiKam:TagsList"
PATHS = "lr:hierarchicalSubject"
FLAT = "dc:subject"
IPTC = "IPTC"  # A photo's older flat list. Only its changes count, since it is often stale or cut short.
BY_PRECEDENCE = (TAGS, PATHS, FLAT)
CATALOG_SETS = "mediapro:CatalogSets"

DIGIKAM_ROOT = "_Digikam_root_tag_/"
_BOOKKEEPING = ("darktable|", "_digikam_internal_tags_|")
_SWAP_SEPARATORS = str.maketrans("/|", "|/")


class Lists:
    """The entries of each list that a file has, with ``|`` between levels. They are never changed.

    Attributes
    ----------
    entries : dict
        The entries by the name of their list. A list that the file lacks is missing, and not empty.
    paths : Words
        All that stands in a list of paths.
    names : Words
        The names in the flat list that are no level of a path.
    keywords : Words
        The paths and the names, without the bookkeeping of darktable and digiKam.
    """

    def __init__(self, entries: dict[str, Words]) -> None:
        self.entries = entries
        flat = self[FLAT]
        self.paths = self[PATHS] | {key: word for key, word in flat.items() if "|" in key}
        self.paths |= without(self[TAGS], self.paths)
        self.names = without(flat, self.paths, levels(self.paths)) if flat else {}
        self.keywords = {
            key: word for key, word in (self.paths | self.names).items() if not key.startswith(_BOOKKEEPING)
        }

    @classmethod
    def read(cls, xmp: Xmp) -> Self:
        entries = {name: by_key(xmp.get(name)) for name in (FLAT, PATHS) if name in xmp}
        if TAGS in xmp:
            entries[TAGS] = _tags(xmp)
        elif PATHS not in xmp:
            # digiKam falls back on these, so a new list of paths must not hide them.
            categories = by_key(xmp.get(CATALOG_SETS) or acdsee.read(xmp))
            if categories:
                entries[PATHS] = categories
        return cls(entries)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Lists) and self.entries == other.entries

    def __contains__(self, name: str) -> bool:
        return name in self.entries

    def __getitem__(self, name: str) -> Words:
        return self.entries.get(name, {})

    def holds(self, name: str, key: str) -> bool:
        """Tell whether a list has a keyword. A flat list has only its last level."""
        entries = self[name]
        if key in entries:
            return True
        return name in (FLAT, IPTC) and leaf(key) in entries

    def held_in(self, name: str, words: Words) -> Words:
        return {key: word for key, word in words.items() if self.holds(name, key)}

    def showing_through(self, sidecar: Lists) -> Words:
        """Return those of a photo's keywords that its sidecar does not hide.

        A sidecar's list hides the same list of the photo, and those that go after it, even if it is empty.
        """
        shown: Words = {}
        for name in BY_PRECEDENCE:
            if name in sidecar:
                return among(self.keywords, shown)
            shown |= self[name]
        return self.keywords

    def only(self, names: set[str]) -> Lists:
        return Lists({name: entries for name, entries in self.entries.items() if name in names})


NO_LISTS = Lists({})


def _tags(xmp: Xmp) -> Words:
    """Read digiKam's list. A slash separates levels there, unless another list shows it inside a name."""
    spellings = {fold(word.replace("|", "/")): word for word in xmp.get(FLAT) + xmp.get(PATHS)}
    items = [item.removeprefix(DIGIKAM_ROOT) for item in xmp.get(TAGS)]
    return by_key(spellings.get(fold(item)) or item.translate(_SWAP_SEPARATORS) for item in items)

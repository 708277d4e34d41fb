"""What is known of each training image and keyword: present, absent or unknown."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from aia._base.arrays import Array
from aia._base.options import check_choice
from aia._base.words import fold, word_matrix
from aia.errors import InputError

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True)
class PartlyTagged:
    """Stands for an image's list of keywords, where it is not known of every keyword whether it applies.

    Parameters
    ----------
    present, absent, unknown : lists of str
        A word in several lists counts in the first.
    others : {"unknown", "absent"}
        The state of the keywords that are in no list.

    Examples
    --------
    >>> from aia import PartlyTagged
    >>> PartlyTagged(["dog"], absent=["cat"]).others
    'unknown'
    """

    present: Collection[str] = ()
    absent: Collection[str] = ()
    unknown: Collection[str] = ()
    others: str = "unknown"

    def __post_init__(self) -> None:
        check_choice("others", self.others, ("unknown", "absent"))
        for name in "present", "absent", "unknown":
            object.__setattr__(self, name, texts(name, getattr(self, name)))

    @property
    def is_complete(self) -> bool:
        return self.others == "absent" and not self.unknown


type Tagging = list[str] | PartlyTagged


def texts(name: str, words: Any) -> list[str]:
    if isinstance(words, Iterable) and not isinstance(words, str):
        listed = list(words)
        if all(isinstance(word, str) for word in listed):
            return listed
    raise InputError(f"{name} must be a list of strings, got {words!r}")


def checked(keywords: Any) -> list[Tagging | None]:
    """Return one entry for each image, which is None where nobody has tagged it."""
    if not isinstance(keywords, Iterable):
        raise InputError(f"keywords must hold a list of strings for each image, got {keywords!r}")
    return [_checked_entry(f"keywords[{number}]", entry) for number, entry in enumerate(keywords)]


def _checked_entry(name: str, entry: Any) -> Tagging | None:
    if entry is None or isinstance(entry, PartlyTagged):
        return entry
    return texts(name, entry)


def present_words(tagging: Tagging | None) -> Collection[str]:
    if isinstance(tagging, PartlyTagged):
        return tagging.present
    return tagging or ()


def is_complete(tagging: Tagging) -> bool:
    return not isinstance(tagging, PartlyTagged) or tagging.is_complete


@dataclass
class Known:
    """Says which entries of an (images, words) matrix are known, by rows' usual states and exceptions."""

    usually: Array  # bool
    exceptions: csr_array

    @classmethod
    def of(cls, taggings: Sequence[Tagging], vocabulary: Sequence[str]) -> Known:
        usually = np.ones(len(taggings), bool)
        exceptions: list[Iterable[str]] = [()] * len(taggings)
        for row, tagging in enumerate(taggings):
            if not isinstance(tagging, PartlyTagged):
                continue
            decided = {*map(fold, tagging.present), *map(fold, tagging.absent)}
            if tagging.others == "absent":
                exceptions[row] = set(map(fold, tagging.unknown)) - decided
            else:
                usually[row] = False
                exceptions[row] = decided
        return cls(usually, word_matrix(exceptions, vocabulary))

    @property
    def everything(self) -> bool:
        return bool(self.usually.all()) and not self.exceptions.nnz

    def __getitem__(self, rows: slice | Array) -> Known:
        return Known(self.usually[rows], self.exceptions[rows])

    def dense(self) -> Array:
        return self.usually[:, None] != (self.exceptions.toarray() > 0)

    def counts(self) -> Array:
        """Count, for each word, the images of which it is known."""
        return self.usually.sum() + np.where(self.usually, -1, 1) @ self.exceptions

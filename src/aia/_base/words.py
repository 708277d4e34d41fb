"""Keywords as text: which spellings are one word, and the image × word matrix."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from aia._base.arrays import Array
from aia.errors import InputError

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def tidy(word: str) -> str:
    return unicodedata.normalize("NFC", word.strip())


@lru_cache(1 << 16)
def fold(word: str) -> str:
    """Return a key that is the same for every letter case and Unicode form of a word."""
    return tidy(unicodedata.normalize("NFD", word).casefold())


def vocabulary_of(keywords: Iterable[Iterable[str]]) -> list[str]:
    """Return the distinct words in order, each in its commonest spelling."""
    spellings: Counter[str] = Counter()
    for word, count in Counter(word for words in keywords for word in words).items():
        spellings[tidy(word)] += count
    rarest_first = sorted(spellings, key=lambda word: (spellings[word], word))
    commonest = {fold(word): word for word in rarest_first}
    return [commonest[key] for key in sorted(commonest) if key]


def word_matrix(keywords: Sequence[Iterable[str]], vocabulary: Sequence[str]) -> csr_array:
    """Return a matrix with ones where an image has a word. Words outside the vocabulary are passed over."""
    from scipy.sparse import csr_array

    column = {fold(word): number for number, word in enumerate(vocabulary)}
    rows = [sorted({column[key] for key in map(fold, words) if key in column}) for words in keywords]
    index = np.fromiter((number for row in rows for number in row), np.int32)
    starts = np.cumsum([0, *map(len, rows)])
    return csr_array((np.ones(len(index), np.float32), index, starts), (len(rows), len(vocabulary)))


def column_of(word: str, vocabulary: Sequence[str]) -> int:
    """Return the place of a word that a user typed. An unknown one is refused with the nearest spellings."""
    keys = [fold(known) for known in vocabulary]
    if fold(word) in keys:
        return keys.index(fold(word))
    from difflib import get_close_matches

    near = [vocabulary[keys.index(key)] for key in get_close_matches(fold(word), keys, n=3, cutoff=0)]
    raise InputError(f"the model has no keyword {word!r}; the nearest are {', '.join(map(repr, near))}")


def columns_under(word: str, vocabulary: Sequence[str]) -> list[int]:
    """Return the places of a word. A level of a hierarchy stands for every keyword that has it."""
    level = f"|{fold(word)}|"
    columns = [column for column, known in enumerate(vocabulary) if level in f"|{fold(known)}|"]
    return columns or [column_of(word, vocabulary)]


def excluded_words(vocabulary: Sequence[str], only: Sequence[str], exclude: Sequence[str]) -> Array:
    """Mark the keywords under `exclude`, and those that are not under `only`, if it has any."""
    excluded = np.full(len(vocabulary), bool(only))
    for word in only:
        excluded[columns_under(word, vocabulary)] = False
    for word in exclude:
        excluded[columns_under(word, vocabulary)] = True
    if excluded.all():
        raise InputError("every keyword is excluded")
    return excluded

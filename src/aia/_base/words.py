"""Keywords as text: which spellings are one word, and the image × word matrix."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from aia.errors import InputError

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def tidy(word: str) -> str:
    return unicodedata.normalize("NFC", word.strip())


@lru_cache(1 << 16)
def fold(word: str) -> str:
    """The same for every letter case and Unicode form of a word."""
    return tidy(unicodedata.normalize("NFD", word).casefold())


def checked(keywords: Iterable[Iterable[str]]) -> list[list[str]]:
    lists = []
    for number, words in enumerate(keywords):
        found = list(words) if isinstance(words, Iterable) and not isinstance(words, str) else None
        if found is None or not all(isinstance(word, str) for word in found):
            raise InputError(f"keywords[{number}] must be a list of strings, got {words!r}")
        lists.append(found)
    return lists


def vocabulary_of(keywords: Iterable[Iterable[str]]) -> list[str]:
    """The distinct words in order, each in its commonest spelling."""
    spellings: Counter[str] = Counter()
    for word, count in Counter(word for words in keywords for word in words).items():
        spellings[tidy(word)] += count
    best = {fold(word): word for word in sorted(spellings, key=lambda word: (spellings[word], word))}
    return [best[key] for key in sorted(best) if key]


def word_matrix(keywords: Sequence[Iterable[str]], vocabulary: Sequence[str]) -> "csr_array":
    """Ones where an image has a word. Words outside the vocabulary are passed over."""
    from scipy.sparse import csr_array

    column = {fold(word): number for number, word in enumerate(vocabulary)}
    rows = [sorted({column[key] for key in map(fold, words) if key in column}) for words in keywords]
    index = np.fromiter((number for row in rows for number in row), np.int32)
    starts = np.cumsum([0, *map(len, rows)])
    return csr_array((np.ones(len(index), np.float32), index, starts), (len(rows), len(vocabulary)))


def column_of(word: str, vocabulary: Sequence[str]) -> int:
    """The place of a word that a user typed; an unknown one is refused with the nearest spellings."""
    keys = [fold(known) for known in vocabulary]
    if fold(word) not in keys:
        from difflib import get_close_matches

        near = [vocabulary[keys.index(key)] for key in get_close_matches(fold(word), keys, 3, 0)]
        raise InputError(f"the model has no keyword {word!r}; the nearest are {', '.join(map(repr, near))}")
    return keys.index(fold(word))

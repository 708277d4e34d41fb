"""What to look for in a picture, for each keyword: starter words, or phrases of its own."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from aia._base.words import fold
from aia.pretrained.keyword_phrases import phrase_of
from aia.pretrained.starter import kinds_of, recognised_rows


class Senses(NamedTuple):
    """A keyword applies where any of these does."""

    starters: list[int]  # places among the starter words
    phrases: list[str]


def senses_of(
    vocabulary: Sequence[str], language: str, synonyms: Mapping[str, Sequence[str]]
) -> list[Senses]:
    others_of = {fold(word): others for word, others in synonyms.items()}
    leaves = Counter(_levels(word)[-1] for word in vocabulary if "|" in word)
    rows = recognised_rows(language)
    found = []
    for word in vocabulary:
        *branches, leaf = _levels(word)
        senses = Senses([], [])
        is_ambiguous = bool(branches) and leaves[leaf] > 1
        for name in (leaf, *map(fold, others_of.get(fold(word), ()))):
            if name in rows and not (name == leaf and is_ambiguous):
                senses.starters.extend(kinds_of(rows[name]))
            else:  # the level above tells a boxer among dogs from one in sports
                senses.phrases.append(" ".join(map(phrase_of, [*branches[-1:], name])))
        found.append(senses)
    return found


def _levels(word: str) -> list[str]:
    return re.split(r"\s*\|\s*", fold(word).strip("| "))

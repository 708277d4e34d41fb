"""The starter words: everyday keywords in several languages, with what each is a kind of.

None of them names a person's origin, faith or health.
"""

import csv
from collections import defaultdict
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from aia._base.words import fold
from aia.errors import InputError

ENGLISH = "en"
LANGUAGES = ENGLISH, "de", "fr", "es", "it", "pt", "ja", "zh"
_OTHER_ENGLISH_NAMES = {
    "people": "person",
    "children": "child",
    "cloud": "clouds",
    "flower": "flowers",
    "aeroplane": "airplane",
    "harbour": "harbor",
    "motorbike": "motorcycle",
}


class StarterWord(NamedTuple):
    names: dict[str, str]  # by language
    kind_of: str  # the English name of the word that it implies, or ""
    rivals: str  # words that share this compete for one subject; "" if it has none


@cache
def starter_table() -> list[StarterWord]:
    lines = files("aia.pretrained").joinpath("starter_words.csv").read_text("utf-8").splitlines()
    return [
        StarterWord({language: row[language] for language in LANGUAGES}, row["kind of"], row["rivals"])
        for row in csv.DictReader(lines)
    ]


def starter_words(language: str = ENGLISH) -> list[str]:
    """List a few hundred everyday scenes, things and activities, for the `words` of an `Annotator`.

    Parameters
    ----------
    language : {"en", "de", "fr", "es", "it", "pt", "ja", "zh"}
        Give the `Annotator` the same one.

    Returns
    -------
    list of str

    Examples
    --------
    >>> import aia
    >>> "beach" in aia.starter_words()
    True
    >>> "Strand" in aia.starter_words("de")
    True
    """
    code = language_code(language)
    return [word.names[code] for word in starter_table()]


def language_code(language: str) -> str:
    """Return the code of a language that may be written with its country, as in pt-BR."""
    code = str(language).strip().lower().replace("_", "-").partition("-")[0]
    if code not in LANGUAGES:
        raise InputError(
            f"language must be one of {', '.join(LANGUAGES)}, got {language!r}; "
            "words of any other language need none"
        )
    return code


@cache
def starter_rows(language: str) -> dict[str, int]:
    """Return the place in the table of each folded name. Those of the language go before the English ones."""
    english = {fold(name): row for row, name in enumerate(starter_words())}
    plurals = {f"{name}s": row for name, row in english.items()}
    others = {name: english[usual] for name, usual in _OTHER_ENGLISH_NAMES.items()}
    own = {fold(name): row for row, name in enumerate(starter_words(language))}
    return plurals | others | english | own


@cache
def recognised_rows(language: str) -> dict[str, int]:
    """Add to `starter_rows` the names of the other languages, except those that can mean something else."""
    homographs = files("aia.pretrained").joinpath("starter_homographs.txt").read_text("utf-8").split()
    rows = defaultdict(set)
    for row, word in enumerate(starter_table()):
        for name in word.names.values():
            rows[fold(name)].add(row)
    plain = {name: min(found) for name, found in rows.items() if len(found) == 1 and name not in homographs}
    return plain | starter_rows(language)


def kinds_of(row: int) -> list[int]:
    """Return the place of a starter word, and those of the words that imply it."""
    table = starter_table()
    name = table[row].names[ENGLISH]
    return [row, *(place for place, word in enumerate(table) if word.kind_of == name)]

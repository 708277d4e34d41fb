"""What separates the keywords within a cell. Unless that is plain, the user chooses."""

import re
import shlex
from collections.abc import Collection
from itertools import pairwise
from typing import NamedTuple

from aia._base.words import fold
from aia.errors import InputError

# Chinese, Japanese and Arabic have marks of their own. The enumeration commas serve as either kind.
ENUMERATION_COMMAS = "、､﹑"
OTHER_SEMICOLONS = "；﹔؛"
OTHER_COMMAS = "，﹐،"
OTHER_MARKS = ENUMERATION_COMMAS + OTHER_SEMICOLONS + OTHER_COMMAS
# These values of --separator stand for more than themselves.
_PATTERNS = {
    ";": f"[;{OTHER_SEMICOLONS}{ENUMERATION_COMMAS}]",
    ",": f"[,{OTHER_COMMAS}{ENUMERATION_COMMAS}]",
    ";,": f"[;,{OTHER_MARKS}]",
    " ": r"\s",
}
# Each of these may separate keywords, or be part of one. The space is last, as it may surround another.
_DOUBTFUL_MARKS = "|/+&・ "


class Separator(NamedTuple):
    """A line break separates keywords under every separator."""

    pattern: re.Pattern[str]
    shown: str  # for the user

    def split(self, text: str) -> list[str]:
        return [word.strip() for word in self.pattern.split(text)]


def named_separator(name: str) -> Separator:
    """Return the separator for a value of --separator."""
    pattern = _PATTERNS.get(name, re.escape(name))
    return Separator(re.compile(rf"{pattern}|[\r\n]"), repr(name))


def plain_separator(texts: Collection[str], several_meant: bool) -> Separator:
    """Find what separates the keywords in a column's distinct texts, or raise an error that asks.

    `several_meant` says that the column's heading promises several keywords in a cell.
    """
    all_text = "".join(texts)
    other_marks = [mark for mark in OTHER_MARKS if mark in all_text]
    marks = [*_ascii_marks(texts), *other_marks]
    if not marks:
        _check_doubtful_marks(texts, several_meant)
        return named_separator(";")
    pattern = re.compile(rf"[{''.join(marks)}\r\n]")
    return Separator(pattern, " and ".join(map(repr, marks)))


def _ascii_marks(texts: Collection[str]) -> list[str]:
    """Return the semicolon or the comma, whichever separates, or nothing if the texts have neither."""
    semicolon = named_separator(";")
    listed_words = {word for text in texts if ";" in text for word in semicolon.split(text)}
    # A text such as "Paris, TX" is one keyword if it also stands between semicolons.
    with_commas = [text for text in texts if "," in text and ";" not in text and text not in listed_words]
    if listed_words and with_commas:
        raise _question(min(with_commas), ";,")
    if listed_words:
        return [";"]
    return [","] if with_commas else []


def _check_doubtful_marks(texts: Collection[str], several_meant: bool) -> None:
    """Ask if the texts look like lists with some other mark between their keywords."""
    lines = {line.strip() for text in texts for line in text.splitlines()}
    all_text = "".join(lines)
    for mark in _DOUBTFUL_MARKS:
        separator = named_separator(mark)
        if not separator.pattern.search(all_text):
            continue
        phrases = {line: [fold(word) for word in separator.split(line) if word] for line in lines}
        if _are_shuffled(phrases.values(), several_meant) or _repeat_single_words(phrases.values()):
            example = max(sorted(lines), key=lambda line: len(phrases[line]))
            raise _question(example, mark)


def _are_shuffled(phrases: Collection[list[str]], several_meant: bool) -> bool:
    """Tell whether most phrases have a word that follows different words.

    In lists of keywords that is usual. In names and hierarchies it is rare.
    """
    predecessors: dict[str, set[str]] = {}
    for words in phrases:
        for previous, word in pairwise(["", *words]):
            predecessors.setdefault(word, set()).add(previous)
    long_phrases = [words for words in phrases if len(words) > 1]
    shuffled = sum(any(len(predecessors[word]) > 1 for word in words) for words in long_phrases)
    has_few_words = len(predecessors) < len(phrases)
    return 2 * shuffled >= len(phrases) and (several_meant or has_few_words)


def _repeat_single_words(phrases: Collection[list[str]]) -> bool:
    """Tell whether half of the longer phrases consist of words that also fill a cell alone."""
    single_words = {words[0] for words in phrases if len(words) == 1}
    long_phrases = [words for words in phrases if len(words) > 1]
    repeating = sum(single_words.issuperset(words) for words in long_phrases)
    return repeating > 0 and 2 * repeating >= len(long_phrases)


def _question(example: str, separator: str) -> InputError:
    return InputError(
        f"it is not plain whether {example[:60]!r} is one keyword; choose with  --separator ';'  if it is, "
        f"or  --separator {shlex.quote(separator)}  if not"
    )

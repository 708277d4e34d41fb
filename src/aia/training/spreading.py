"""Which of a library's own keywords may spread to its untagged photos.

People tag by occasion, and often with what no picture shows. So a keyword must have been seen to hold on
occasions other than those it was learned from, and must not be a date, a name or a place.
"""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from aia._base.arrays import Array
from aia._base.words import fold
from aia.pretrained.starter import starter_rows
from aia.training.corpus import Corpus
from aia.training.fit import Fit, Validation
from aia.training.held_back import (
    DATE,
    FEW_OCCASIONS,
    LEAST_OCCASIONS,
    NAME,
    NO_COUNTEREXAMPLES,
    NOT_RECOGNISED,
)
from aia.training.held_out import HeldOut
from aia.training.labels import LibraryLabels

# By this many standard errors, held-out examples must rank above the counterexamples. A library has many
# keywords that no picture shows, and one that passes by chance goes to many photos.
LEAST_LEAD = 3
# The occasions' spread is estimated as if there were this many more, ranked by chance.
CHANCE_OCCASIONS = 3
_CHANCE_VARIANCE = 1 / 12

_DATE = re.compile(
    r"(?<![\d.,])(19|20)\d\d(?:[01]\d(?:[0-3]\d)?)?(?!\d)|(?<!\d)\d\d?([./-])\d\d?\2\d\d(?!\d)|^'?\d0'?s$"
)
_NAME_BRANCHES = frozenset(
    fold(branch)
    for branches in (
        "people, persons, person, names, family, friends, faces, who, pets",
        "places, place, locations, location, countries, cities, where",
        "personen, leute, familie, freunde, orte, personnes, famille, amis, lieux",
        "personas, gente, familia, amigos, lugares, persone, famiglia, amici, luoghi, pessoas, locais",
        "人物, 家族, 場所, 家人, 地点",
    )
    for branch in branches.split(", ")
)
# These starter words are also what people and pets are called.
_ALSO_NAMES = frozenset({"bear", "bee", "blossom", "fox", "river", "rosa", "rose", "sky", "tiger", "wolf"})


def with_doubts_held_back(fit: Fit, corpus: Corpus, language: str, read_well: Array) -> Fit:
    """Hold back a library's doubtful keywords. Those that are `read_well` need no proof from examples."""
    labels = corpus.selection.labels
    if not isinstance(labels, LibraryLabels):
        return fit
    named = set(map(fold, labels.words))
    things = starter_rows(language).keys() - _ALSO_NAMES
    doubts = unproven(fit.validation)
    reasons = {}
    for column, word in enumerate(corpus.vocabulary):
        # A whole list of keywords may be named, with its branches of people, places and years.
        if fold(word) in labels.forced or (fold(word) in named and "|" not in word):
            continue
        reason = _date_or_name(word, labels.names, things)
        if not (reason or read_well[column]):
            reason = doubts.get(column, NO_COUNTEREXAMPLES)
        if reason:
            reasons[word] = reason
    return holding_back(fit, reasons)


def holding_back(fit: Fit, reasons: dict[str, str]) -> Fit:
    return replace(fit, held_back=reasons, by_text=[word for word in fit.by_text if word not in reasons])


def _date_or_name(keyword: str, names: Collection[str], things: Collection[str]) -> str | None:
    """`names` and `things` are folded words. Under People, "child" is a thing and "Rose" a name."""
    *branches, leaf = [fold(level) for level in keyword.split("|")]
    if leaf in things:
        return None
    if leaf in names or fold(keyword) in names or not _NAME_BRANCHES.isdisjoint(branches):
        return NAME
    return DATE if _DATE.search(leaf) else None


def unproven(validation: Validation) -> dict[int, str | None]:
    """Return, by its column, why each validated keyword may not spread, or None if it may."""
    evidence = validation.evidence
    doubts: dict[int, str | None] = {}
    for place, column in enumerate(validation.columns.tolist()):
        if evidence.independent[place] < LEAST_OCCASIONS:
            doubts[column] = FEW_OCCASIONS
        elif evidence.independent_without[place] < LEAST_OCCASIONS:
            doubts[column] = NO_COUNTEREXAMPLES
        elif lead(validation.held_out, place) < LEAST_LEAD:
            doubts[column] = NOT_RECOGNISED
        else:
            doubts[column] = None
    return doubts


def lead(held_out: HeldOut, place: int) -> float:
    """Return the standard errors by which a word's examples outrank its counterexamples more than by chance.

    It is DeLong's test of the area under the ROC curve, in which each occasion counts once.
    """
    scores = held_out.scores[:, place]
    present = held_out.present[:, place]
    absent = held_out.known[:, place] & ~present
    if not (present.any() and absent.any()):
        return 0
    beaten = _by_occasion(_share_below(scores[present], scores[absent]), held_out.groups[present])
    beating = _by_occasion(1 - _share_below(scores[absent], scores[present]), held_out.groups[absent])
    area = min(beaten.mean(), beating.mean())
    return float((area - 0.5) / np.sqrt(_variance_of_mean(beaten) + _variance_of_mean(beating)))


def _share_below(scores: Array, others: Array) -> Array:
    """Return the share of `others` that lies below each score. Equal ones count half."""
    ordered = np.sort(others)
    return (
        (np.searchsorted(ordered, scores, "left") + np.searchsorted(ordered, scores, "right"))
        / 2
        / len(others)
    )


def _by_occasion(values: Array, occasions: Array) -> Array:
    _, numbers = np.unique(occasions, return_inverse=True)
    return np.bincount(numbers, values) / np.bincount(numbers)


def _variance_of_mean(values: Array) -> float:
    squares = ((values - values.mean()) ** 2).sum() + CHANCE_OCCASIONS * _CHANCE_VARIANCE
    return squares / (len(values) - 1 + CHANCE_OCCASIONS) / len(values)

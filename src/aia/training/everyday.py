"""What a keyword's text says of a picture to SigLIP 2, whatever else the user's library shows."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

import aia_core
from aia._base.arrays import Array
from aia._base.saved import Stage
from aia.pretrained.starter import ENGLISH, starter_rows, starter_table
from aia.pretrained.starter_calibration import starter_calibration
from aia.training.meanings import likeness
from aia.training.senses import Senses

NO_RIVALS = -1
GREATEST_LEAD = 3  # of a rival, in log odds; a picture may show both
KINDRED = 0.5  # the cosine at which a phrase is of the same sort as a starter word

# Networks have called people apes. So such words are barred wherever there may be a person.
MAYBE_PERSON = -2.5  # log odds
BARRED = -20  # is added to their log odds there
LEAST_FOR_PRIMATES = 0.1  # below this confidence they are not given, even to fill a number of keywords
_PRIMATE = re.compile(r"\b(ape|baboon|chimp(anzee)?|gorilla|monkey|orang ?utan|primate|simian)s?\b(?! bars)")


@dataclass(frozen=True, eq=False)
class EverydayMeanings(Stage):
    """There is a row for each sense. Those of starter words come first, and `person` is the very first."""

    kind = "everyday"
    directions: aia_core.Gallery
    usual: Array  # their products with an ordinary photo
    rivals: Array  # rows with the same number compete for one subject
    rival_weight: float
    probes: aia_core.Gallery  # of the starter words
    offsets: Array
    primates: Array  # the rows that are barred on people
    senses: Array  # the rows of each keyword, one keyword after another
    starts: Array  # of the keywords in `senses`

    def log_odds(self, views: Array) -> Array:
        alone = likeness(self.directions, views) - self.usual
        by_row = alone - self.rival_weight * rivals_lead(alone, self.rivals) + self.offsets
        from_examples = self.probes.pairwise(views[:, 0])
        by_row[:, : from_examples.shape[1]] += from_examples
        by_row[np.ix_(by_row[:, 0] > MAYBE_PERSON, self.primates)] += BARRED
        return np.maximum.reduceat(by_row[:, self.senses], self.starts, axis=1)

    def floors(self) -> Array:
        has_primate = np.maximum.reduceat(np.isin(self.senses, self.primates), self.starts)
        return LEAST_FOR_PRIMATES * has_primate


def rivals_lead(log_odds: Array, rivals: Array) -> Array:
    """Return by how much each column lies below the best of its rivals."""
    lead = np.zeros_like(log_odds)
    for number in np.unique(rivals[rivals != NO_RIVALS]):
        competing = log_odds[:, rivals == number]
        lead[:, rivals == number] = competing.max(1, keepdims=True) - competing
    return np.minimum(lead, GREATEST_LEAD)


def starter_rivals() -> Array:
    names = [word.rivals for word in starter_table()]
    return np.array([names.index(name) if name else NO_RIVALS for name in names])


def names_primate(phrase: str, direction: Array) -> bool:
    """The direction tells in any language, and the letters within a longer English phrase."""
    return bool(_PRIMATE.search(phrase)) or (starter_calibration().primates @ direction).max() > KINDRED


def everyday_meanings(
    keywords: Sequence[Senses], directions_of: Callable[[list[str]], Array]
) -> EverydayMeanings:
    """`directions_of` gives phrases their unit directions."""
    shipped = starter_calibration()
    starters = _starters_needed(keywords)
    phrases = list(dict.fromkeys(phrase for senses in keywords for phrase in senses.phrases))
    own_directions = directions_of(phrases)
    directions = shipped.slope * np.vstack([shipped.directions[starters], own_directions])
    probes = shipped.probes[starters]
    own_offsets = shipped.offsets[starters] - probes @ shipped.usual

    row_of = {sense: row for row, sense in enumerate([*starters, *phrases])}
    rows = [[row_of[sense] for sense in (*senses.starters, *senses.phrases)] for senses in keywords]
    primates = [
        phrase for phrase, each in zip(phrases, own_directions, strict=True) if names_primate(phrase, each)
    ]
    monkey = starter_rows(ENGLISH)["monkey"]
    return EverydayMeanings(
        directions=aia_core.Gallery(directions, "dot", dtype=np.float16),
        usual=directions @ shipped.usual,
        rivals=np.concatenate([starter_rivals()[starters], _own_rivals(own_directions)]),
        rival_weight=float(shipped.rival_weight),
        probes=aia_core.Gallery(probes, "dot", dtype=np.float16),
        offsets=shipped.intercept + np.pad(own_offsets, (0, len(phrases))),
        primates=np.array([row_of[sense] for sense in (monkey, *primates) if sense in row_of], int),
        senses=np.concatenate(rows),
        starts=np.cumsum([0, *map(len, rows[:-1])]),
    )


def _starters_needed(keywords: Sequence[Senses]) -> list[int]:
    """A starter word meets all its rivals, so that it scores the same in any vocabulary."""
    person = starter_rows(ENGLISH)["person"]
    used = sorted({person}.union(*(senses.starters for senses in keywords)))
    rivals = starter_rivals()
    competing = np.flatnonzero(np.isin(rivals, rivals[used]) & (rivals != NO_RIVALS))
    return list(dict.fromkeys([person, *used, *competing.tolist()]))


def _own_rivals(directions: Array) -> Array:
    """Phrases compete with each other if the starter words that are nearest to them do."""
    cosines = directions @ starter_calibration().directions.T
    rivals = starter_rivals()[cosines.argmax(1)]
    competes = (cosines.max(1) > KINDRED) & (rivals != NO_RIVALS)
    return np.where(competes, rivals + len(starter_table()), NO_RIVALS)

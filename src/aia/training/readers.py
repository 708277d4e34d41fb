"""How each text tower's embeddings become confidences."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from aia._base.arrays import Array, unit
from aia._base.phrase_match import Linear, PhraseMatch
from aia._base.workers import Workers
from aia.errors import InputError
from aia.presets import Settings
from aia.pretrained.keyword_phrases import phrase_of
from aia.pretrained.networks import SIGLIP2_TEXT, SIGLIP_TEXT
from aia.pretrained.phrases import TextTower
from aia.pretrained.starter import ENGLISH, starter_rows, starter_words
from aia.pretrained.starter_calibration import starter_calibration
from aia.training.everyday import MAYBE_PERSON, EverydayMeanings, everyday_meanings, names_primate
from aia.training.meanings import INTERCEPT, LIKENESS, SMALLNESS, Meanings
from aia.training.scorers import AnyMeanings
from aia.training.senses import senses_of

WORDINGS = "{}", "a photo of {}"
NEUTRAL_STEP = 5  # this part of the starter words shows what all everyday phrases share
BEST_VIEW_GAIN = 1  # in log odds, over the whole picture, which is all that an embedding shows


@dataclass(frozen=True)
class Reader(ABC):
    tower: TextTower
    workers: Workers
    use_cache: bool

    @abstractmethod
    def directions(self, keywords: Sequence[str]) -> Array:
        """Return what sets each keyword apart from everyday words at large, as (keywords, values)."""

    @abstractmethod
    def meanings(self, vocabulary: Sequence[str], settings: Settings, views: Array) -> AnyMeanings:
        """`views` are those of the training images."""

    @abstractmethod
    def is_calibrated(self, vocabulary: Sequence[str], settings: Settings) -> Array:
        """Mark the keywords that are known to be things in a picture, and to be found by their text."""

    @abstractmethod
    def match(self, phrase: str, language: str) -> PhraseMatch: ...

    def _embeddings(self, texts: Sequence[str]) -> Array:
        return self.tower.embeddings(texts, self.workers, self.use_cache)


class EverydayReader(Reader):
    """SigLIP 2's, with the calibration that aia ships. A phrase goes in bare, as its language is unknown."""

    def directions(self, keywords: Sequence[str]) -> Array:
        neutral = starter_calibration().neutral
        embeddings = self._embeddings([phrase_of(word) for word in keywords]).reshape(-1, len(neutral))
        return unit(unit(embeddings) - neutral)

    def meanings(self, vocabulary: Sequence[str], settings: Settings, views: Array) -> EverydayMeanings:
        return everyday_meanings(senses_of(vocabulary, settings.language, settings.synonyms), self.directions)

    def is_calibrated(self, vocabulary: Sequence[str], settings: Settings) -> Array:
        return np.array([not senses.phrases for senses in senses_of(vocabulary, settings.language, {})])

    def match(self, phrase: str, language: str) -> PhraseMatch:
        shipped = starter_calibration()
        (senses,) = senses_of([phrase], language, {})
        if senses.starters:
            wanted = _starter_log_odds(senses.starters[0])
            is_primate = senses.starters[0] == starter_rows(ENGLISH)["monkey"]
        else:
            (direction,) = self.directions([phrase])
            wanted = _log_odds(shipped.slope * direction, 0)
            is_primate = names_primate(phrase_of(phrase), direction)
        if not is_primate:
            return PhraseMatch(wanted)
        person = _starter_log_odds(starter_rows(ENGLISH)["person"])
        return PhraseMatch(wanted, (person._replace(offset=person.offset - MAYBE_PERSON),))


def _starter_log_odds(row: int) -> Linear:
    shipped = starter_calibration()
    return _log_odds(shipped.slope * shipped.directions[row] + shipped.probes[row], shipped.offsets[row])


def _log_odds(direction: Array, offset: float) -> Linear:
    shipped = starter_calibration()
    return Linear(direction, float(shipped.intercept + BEST_VIEW_GAIN + offset - direction @ shipped.usual))


class EnglishReader(Reader):
    """The first SigLIP's. It takes a word's usual level from the training images."""

    def directions(self, keywords: Sequence[str]) -> Array:
        phrases = [*map(phrase_of, keywords), *_neutral_words()]
        texts = [wording.format(phrase) for phrase in phrases for wording in WORDINGS]
        by_wording = self._embeddings(texts).reshape(len(phrases), len(WORDINGS), -1)
        own, neutral = np.split(unit(by_wording.sum(1)), [len(keywords)])
        return own - neutral.mean(0)

    def meanings(self, vocabulary: Sequence[str], settings: Settings, views: Array) -> Meanings:
        if not len(views):
            raise InputError("there are no images, and with this backbone words are learned from some")
        return Meanings.fit(self.directions(vocabulary), views)

    def is_calibrated(self, vocabulary: Sequence[str], settings: Settings) -> Array:
        return np.zeros(len(vocabulary), bool)

    def match(self, phrase: str, language: str) -> PhraseMatch:
        (direction,) = self.directions([phrase])
        return PhraseMatch(Linear(100 * LIKENESS * direction, SMALLNESS + INTERCEPT))


def _neutral_words() -> list[str]:
    """These have been the same since 0.2.0, so that stored models find the same photos."""
    return [word for word in starter_words() if word not in ("water", "building")][::NEUTRAL_STEP]


_READERS: dict[str, type[Reader]] = {
    SIGLIP2_TEXT.graph.key: EverydayReader,
    SIGLIP_TEXT.graph.key: EnglishReader,
}


def reader_of(tower: TextTower, workers: Workers, use_cache: bool) -> Reader:
    return _READERS[tower.model.graph.key](tower, workers, use_cache)

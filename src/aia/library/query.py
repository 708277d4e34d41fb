"""What a search asks for. A photo's relevance is the product of the query's factors."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple, Protocol

import numpy as np

from aia._base.arrays import Array
from aia._base.keywords import DEFAULT_CONFIDENCE
from aia._base.phrase_match import PhraseMatch
from aia._base.prediction import Prediction
from aia._base.words import columns_under
from aia.annotator import Annotator
from aia.errors import InputError
from aia.library.score_cache import lengths_of

LIKE_WORDS = 16


class Photos(Protocol):
    """Some photos' predictions. Each call gives a value for each photo."""

    def __len__(self) -> int: ...

    def scores(self, word: int) -> Array: ...

    def lengths(self) -> Array:
        """Return the length of each photo's scores, as a vector."""

    def products(self, direction: Array) -> Array:
        """Return the product of each photo's embedding with a direction."""


class Predicted:
    """Photos whose predictions are at hand. They are rounded as the cache rounds them."""

    def __init__(self, predictions: Sequence[Prediction]) -> None:
        self.predictions = predictions
        self.rows = np.array([each.scores for each in predictions], np.float32)

    def __len__(self) -> int:
        return len(self.rows)

    def scores(self, word: int) -> Array:
        return self.rows[:, word]

    def lengths(self) -> Array:
        return lengths_of(self.rows)

    def products(self, direction: Array) -> Array:
        embeddings = np.array([each.embedding for each in self.predictions], np.float16)
        return np.einsum("ij,j", embeddings.astype(np.float32), direction)


class Factor(Protocol):
    def __call__(self, photos: Photos) -> Array: ...


class Word(NamedTuple):
    """The confidence of a keyword, or the highest of those under a level of a hierarchy."""

    columns: list[int]

    def __call__(self, photos: Photos) -> Array:
        return reduce(np.maximum, map(photos.scores, self.columns))


class Phrase(NamedTuple):
    """The chance that a photo fits a phrase."""

    match: PhraseMatch

    def __call__(self, photos: Photos) -> Array:
        return self.match.by_products(photos.products)


class Without(NamedTuple):
    """Nothing for a photo that would be given the keyword, and less the nearer one comes to that."""

    unwanted: Factor

    def __call__(self, photos: Photos) -> Array:
        return np.maximum(1 - self.unwanted(photos) / DEFAULT_CONFIDENCE, 0)


class LikeEmbedding(NamedTuple):
    """The cosine with an example's embedding."""

    embedding: Array

    def __call__(self, photos: Photos) -> Array:
        return photos.products(self.embedding).clip(0, 1)


class LikeScores:
    """The cosine with an example's scores.

    Its strongest keywords each have an axis, and all others share one, so that few columns are read.
    """

    def __init__(self, scores: Array) -> None:
        self.words = np.argsort(-scores, kind="stable")[:LIKE_WORDS].tolist()
        example = Prediction(scores, embedding=np.zeros(0))
        self.direction = self._directions(Predicted([example]))[:, 0]

    def _directions(self, photos: Photos) -> Array:
        """Return unit vectors, as (axes, photos)."""
        own = np.array([photos.scores(word) for word in self.words]) / np.maximum(photos.lengths(), 1e-12)
        others = np.sqrt(np.maximum(1 - np.einsum("ij,ij->j", own, own), 0))
        return np.vstack([own, others])

    def __call__(self, photos: Photos) -> Array:
        return np.einsum("i,ij", self.direction, self._directions(photos)).clip(0, 1)


def term_of(model: Annotator, word: str) -> Word | Phrase:
    """A word that the model lacks is taken as a phrase, if the model reads text."""
    try:
        return Word(columns_under(word, model.vocabulary))
    except InputError:
        if not (model.reads_text and word.strip()):
            raise
    return Phrase(model.match_phrase(word))


def likeness_to(model: Annotator, scores: Array, embedding: Array) -> Factor:
    """Only a pretrained embedding says more of a picture than its scores do."""
    return LikeEmbedding(embedding) if model.info()["weights"] else LikeScores(scores)


def relevance(query: Sequence[Factor], photos: Photos) -> Array:
    product = np.ones(len(photos), np.float32)
    for factor in query:
        product *= factor(photos)
    return product

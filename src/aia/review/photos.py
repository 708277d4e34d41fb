"""A model's predictions for all photos under a folder, in memory."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np

from aia._base.arrays import Array
from aia._base.prediction import Prediction
from aia._base.workers import batches
from aia.annotator import Annotator
from aia.errors import ImageError
from aia.library.folders import Folder
from aia.library.score_cache import ScoreCache
from aia.library.scoring import Scored

LEAST_SCORE = 0.001  # lower ones are kept as 0, so that a large vocabulary takes little memory
_TOGETHER = 512  # photos


class Entries(NamedTuple):
    """The scores that are kept, in the order of the photos."""

    photos: Array
    words: Array
    scores: Array


class Photos:
    """It serves the factors of `aia.library.query`. A photo's number is its place in `paths`."""

    def __init__(self, predicted: Iterable[tuple[str, Prediction]], most: int, words: int) -> None:
        self.paths: list[str] = []
        self.words = words
        self.embeddings = np.zeros((0, 0), np.float32)
        parts = [Entries(np.zeros(0, np.int32), np.zeros(0, np.int32), np.zeros(0, np.float32))]
        for batch in batches(predicted, _TOGETHER):
            first = len(self.paths)
            paths, predictions = zip(*batch, strict=True)
            if not first:
                self.embeddings = np.empty((most, len(predictions[0].embedding)), np.float32)
            self.paths += paths
            self.embeddings[first : len(self.paths)] = [each.embedding for each in predictions]
            parts.append(_entries_of(np.array([each.scores for each in predictions]), first))
        self.embeddings = self.embeddings[: len(self.paths)]
        self.entries = Entries(*map(np.concatenate, zip(*parts, strict=True)))

    def __len__(self) -> int:
        return len(self.paths)

    def rescored(self, model: Annotator) -> Photos:
        """Return another model's predictions under the same numbers. A photo that is gone has zeros."""
        blank = model.predict([])
        gone = Prediction(np.zeros(blank.scores.shape[1]), np.zeros(blank.embedding.shape[1]))
        results = (gone if isinstance(each, ImageError) else each for each in model.predict_each(self.paths))
        return Photos(zip(self.paths, results, strict=True), len(self), len(model.vocabulary))

    def scores(self, word: int) -> Array:
        chosen = self.entries.words == word
        scores = np.zeros(len(self), np.float32)
        scores[self.entries.photos[chosen]] = self.entries.scores[chosen]
        return scores

    def scores_of(self, photo: int) -> Array:
        start, stop = np.searchsorted(self.entries.photos, np.array([photo, photo + 1], np.int32))
        scores = np.zeros(self.words)
        scores[self.entries.words[start:stop]] = self.entries.scores[start:stop]
        return scores

    @cached_property
    def _lengths(self) -> Array:
        return np.sqrt(np.bincount(self.entries.photos, self.entries.scores**2, len(self)))

    def lengths(self) -> Array:
        return self._lengths

    def products(self, direction: Array) -> Array:
        return self.embeddings @ direction.astype(np.float32)


def _entries_of(scores: Array, first: int) -> Entries:
    (places,) = (scores.ravel() >= LEAST_SCORE).nonzero()
    rows, words = np.divmod(places.astype(np.int32), scores.shape[1])
    return Entries(rows + first, words, scores.ravel()[places].astype(np.float32))


def predictions_of(
    folders: list[Folder],
    cache: ScoreCache,
    score: Callable[[list[Folder]], Iterable[Scored]],
    on_error: Callable[[ImageError], None],
) -> Iterator[tuple[str, Prediction]]:
    """Yield each readable photo. Those of unchanged folders come from the cache without a look at each."""
    unknown = []
    for folder in folders:
        known = folder.state and cache.folder(folder.state.key)
        if not (known and known.has_the_images_of(folder)):
            unknown.append(folder)
            continue
        ids = np.frombuffer(known.ids, np.int64).tolist()
        lacking = []
        for batch in batches(zip(folder.paths(), ids, strict=False), _TOGETHER):
            rows = cache.by_id([row for _, row in batch])
            yield from ((path, rows[row][1]) for path, row in batch if row in rows)
            lacking += [row not in rows for _, row in batch]
        unknown.append(replace(folder, images=list(compress(folder.images, lacking)), state=None))
    for scored in score(unknown):
        if isinstance(scored.result, ImageError):
            on_error(scored.result)
        else:
            yield scored.path, scored.result

"""Ranks the photos under a folder, opening only those that the cache does not know."""

# Paths are plain strings here: pathlib would cost more than the work for each file.
# ruff: noqa: PTH206
import heapq
import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from aia._base.arrays import Array
from aia._base.words import columns_under
from aia._base.workers import Workers, batches
from aia.errors import ImageError
from aia.library.folders import Folder, Walk, identity_of, list_folder, list_with_state, signature_of
from aia.library.score_cache import CHUNK, LENGTH, Known, ScoreCache, with_length
from aia.library.scoring import Scored
from aia.training.meanings import phrase_chance

LIKE_WORDS = 16


class Query:
    """Relevance is the product of the words' confidences, the likeness to an example, and a phrase's fit.

    Likeness is a cosine: of embeddings, where a row has one after its scores, or else of the scores. There
    the example's strongest keywords each have an axis, and all others share one, so that a search reads few
    columns of the cache.
    """

    def __init__(
        self,
        vocabulary: Sequence[str],
        words: Iterable[str],
        like: Array | None = None,
        phrase: Array | None = None,
    ) -> None:
        """`like` is the example's row, and `phrase` a direction among the embeddings."""
        self.terms = [columns_under(word, vocabulary) for word in words]
        self.words = list(dict.fromkeys(column for term in self.terms for column in term))
        self.example, self.phrase = None if like is None else like[len(vocabulary) :], phrase
        width = max(len(each) if each is not None else 0 for each in (self.example, phrase))
        self.axes = list(range(len(vocabulary), len(vocabulary) + width))
        if like is not None and not width:
            self.axes = [*np.argsort(-like, kind="stable")[:LIKE_WORDS].tolist(), LENGTH]
            self.example = _directions(with_length(like[None]).T[self.axes])[:, 0]
        self.columns = self.words + self.axes

    def relevance(self, values: Array) -> Array:
        """From (`columns`, images) scores."""
        result, vectors = np.ones(values.shape[1], np.float32), values[len(self.words) :]
        for term in self.terms:
            result *= values[[self.words.index(column) for column in term]].max(0)
        if self.example is not None:
            units = _directions(vectors) if self.axes[-1] == LENGTH else vectors
            result *= np.einsum("i,ij", self.example.astype(np.float32), units).clip(0, 1)
        if self.phrase is not None:
            result *= phrase_chance(np.einsum("i,ij", self.phrase, vectors))
        return result


def _directions(values: Array) -> Array:
    """Unit vectors, from some scores and the length of all."""
    result = values / np.maximum(values[-1], 1e-12)
    result[-1] = np.sqrt(np.maximum(1 - np.einsum("ij,ij->j", result[:-1], result[:-1]), 0))
    return result


class Hit(NamedTuple):
    path: str
    relevance: float
    scores: Array


class Search:
    def __init__(
        self,
        root: str,
        cache: ScoreCache,
        score: Callable[[list[Folder]], Iterable[Scored]],
        on_error: Callable[[ImageError], None],
        workers: Workers,
        rescan: bool = True,
    ) -> None:
        """`score` is given the folders that must be looked at file by file.

        Without `rescan`, a folder that has gained and lost no file is checked only if it holds a hit.
        """
        self.cache, self.score, self.on_error, self.workers, self.rescan = (
            cache,
            score,
            on_error,
            workers,
            rescan,
        )
        self.walk = Walk([root], on_error, self._list)
        self.known: dict[str, Known] = {}  # of the folders that seem unchanged
        self.checked: set[str] = set()
        self.count = 0  # of the photos that were ranked

    def best(self, query: Query, top: int) -> list[Hit]:
        folders = list(self.walk)
        if self.rescan:
            self._check(folders, range(len(folders)))
        hits: list[Hit] = []
        with self.cache.guarded():
            hits = self._best_known(query, top, folders)
        if not self.cache.usable:
            hits, self.count = [], 0
            folders = [
                self._list_again(folder) if folder.real in self.known else folder for folder in folders
            ]
        others = self._rated(query, [folder for folder in folders if folder.state or folder.images])
        ranked = heapq.nsmallest(top, others, _order)
        return sorted(hits + ranked, key=_order)[:top]

    def _list(self, path: str, real: str) -> Folder:
        """A changed folder whole; of an unchanged one, only the images that failed last time."""
        (key, changed), known = identity_of(real), None
        with self.cache.guarded():
            known = self.cache.folder(key)
        if known and known.changed == changed:
            self.known[real] = known
            return Folder(path, real, *json.loads(known.listing))
        folder = list_with_state(path, real)
        if not (known and folder.state and known.signature == folder.state.signature):
            return folder
        failed = json.loads(known.listing)[0]  # only other files or subfolders have changed
        listing = json.dumps([failed, folder.subfolders, folder.links, folder.passed_over])
        self.known[real] = known._replace(changed=changed, listing=listing)
        self.checked.add(real)
        with self.cache.guarded(), self.cache.db:
            self.cache.keep_folder(key, self.known[real])
        return replace(folder, images=failed, state=None)

    def _check(self, folders: list[Folder], places: Iterable[int]) -> list[int]:
        """Look at every file of those folders. The changed ones are listed again, and returned."""
        doubtful = [
            place
            for place in places
            if folders[place].real in self.known and folders[place].real not in self.checked
        ]
        parts = self.workers.map(
            lambda part: [signature_of(folders[place].real) for place in part], list(batches(doubtful, 16))
        )
        signatures = [signature for part in parts for signature in part]
        self.checked.update(folders[place].real for place in doubtful)
        changed = [
            place
            for place, now in zip(doubtful, signatures, strict=True)
            if now != self.known[folders[place].real].signature
        ]
        for place in changed:
            folders[place] = self._list_again(folders[place])
        return changed

    def _list_again(self, folder: Folder) -> Folder:
        del self.known[folder.real]
        try:
            return list_with_state(folder.path, folder.real)
        except OSError as error:
            self.on_error(ImageError(folder.path, error.strerror or str(error)))
            return Folder(folder.path, folder.real)

    def _best_known(self, query: Query, top: int, folders: list[Folder]) -> list[Hit]:
        """The best of the unchanged folders. One with a hit that turns out to have changed is left out."""
        blobs = [self.known[folder.real].ids if folder.real in self.known else b"" for folder in folders]
        ids, starts = np.frombuffer(b"".join(blobs), np.int64), np.cumsum([0, *map(len, blobs)]) // 8
        needed = np.bincount(ids // CHUNK)
        by_row = np.zeros((len(needed), CHUNK), np.float32)
        for chunk in np.flatnonzero(needed).tolist():
            by_row[chunk] = query.relevance(self.cache.columns(chunk, query.columns))
        relevance = np.where(ids > 0, by_row.ravel()[ids], -1)
        while True:
            self.count = int((relevance >= 0).sum())
            places = _highest(relevance, min(top, self.count))
            homes = (np.searchsorted(starts, places, "right") - 1).tolist()
            changed = self._check(folders, sorted(set(homes)))
            if not changed:
                break
            for home in changed:
                relevance[starts[home] : starts[home + 1]] = -1
        paths = {
            home: list(list_folder(folders[home].path, folders[home].real).paths()) for home in set(homes)
        }
        return [
            Hit(paths[home][place - starts[home]], float(relevance[place]), scores)
            for place, home in zip(places, homes, strict=True)
            # Either can fail only if a folder or the cache changes at this very moment.
            if len(paths[home]) == starts[home + 1] - starts[home]
            and (scores := self.cache.by_id(int(ids[place]))) is not None
        ]

    def _rated(self, query: Query, folders: list[Folder]) -> Iterator[Hit]:
        for batch in batches(self._readable(folders), 256):
            scores = with_length(np.array([scores for _, scores in batch]))
            self.count += len(batch)
            for (path, row), relevance in zip(batch, query.relevance(scores.T[query.columns]), strict=True):
                yield Hit(path, float(relevance), row)

    def _readable(self, folders: list[Folder]) -> Iterator[tuple[str, Array]]:
        for path, scores, _ in self.score(folders):
            if isinstance(scores, ImageError):
                self.on_error(scores)
            else:
                yield path, scores


def _order(hit: Hit) -> tuple[float, list[str], str]:
    """Ties go in the order of the walk."""
    *folders, name = hit.path.split(os.sep)
    return -hit.relevance, folders, name


def _highest(values: Array, count: int) -> Array:
    """Places, in no order; of equal values, the first."""
    if not count:
        return np.zeros(0, int)
    least = np.partition(values, -count)[-count]
    return np.concatenate([np.flatnonzero(values > least), np.flatnonzero(values == least)])[:count]

"""Ranks the photos under a folder, opening only those that the cache does not know."""

# Paths are plain strings here: pathlib would cost more than the work for each file.
# ruff: noqa: PTH114, PTH118, PTH206
import heapq
import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from aia._base.arrays import Array
from aia._base.words import column_of, fold
from aia._base.workers import batches
from aia.errors import ImageError
from aia.library.folders import Folder, Walk, changed_at, list_folder, stamp_of
from aia.library.score_cache import CHUNK, LENGTH, Known, ScoreCache, digest_of, with_length
from aia.library.scoring import Scored

CHECK_ALL_UP_TO = 50_000  # photos; checking more files one by one would take over a quarter of a second
LIKE_WORDS = 16


class Query:
    """Relevance is the product of the words' confidences and of the likeness to an example's scores.

    Likeness is a cosine. The example's strongest keywords each have an axis, and all others share one, so
    that a search reads few columns of the cache.
    """

    def __init__(self, vocabulary: Sequence[str], words: Iterable[str], like: Array | None = None) -> None:
        self.terms = [_columns_of(word, vocabulary) for word in words]
        self.words = list(dict.fromkeys(column for term in self.terms for column in term))
        self.axes = [] if like is None else [*np.argsort(-like, kind="stable")[:LIKE_WORDS].tolist(), LENGTH]
        self.columns = self.words + self.axes
        if like is not None:
            self.example = _directions(with_length(like[None]).T[self.axes])[:, 0]

    def relevance(self, values: Array) -> Array:
        """From (`columns`, images) scores."""
        result = np.ones(values.shape[1], np.float32)
        for term in self.terms:
            result *= values[[self.words.index(column) for column in term]].max(0)
        if self.axes:
            result *= np.minimum(np.einsum("i,ij", self.example, _directions(values[len(self.words) :])), 1)
        return result


def _directions(values: Array) -> Array:
    """Unit vectors, from some scores and the length of all."""
    result = values / np.maximum(values[-1], 1e-12)
    result[-1] = np.sqrt(np.maximum(1 - np.einsum("ij,ij->j", result[:-1], result[:-1]), 0))
    return result


def _columns_of(word: str, vocabulary: Sequence[str]) -> list[int]:
    """A level of a hierarchy stands for every keyword that has it."""
    part = f"|{fold(word)}|"
    found = [column for column, known in enumerate(vocabulary) if part in f"|{fold(known)}|"]
    return found or [column_of(word, vocabulary)]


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
        rescan: bool = False,
    ) -> None:
        """`score` is given the folders that must be looked at file by file."""
        self.cache, self.score, self.on_error = cache, score, on_error
        self.known: dict[str, Known] = {}
        with cache.guarded():
            self.known = cache.folders_under(os.path.realpath(root))
        self.trusts_folders = (
            not rescan and sum(len(k.ids) for k in self.known.values()) // 8 > CHECK_ALL_UP_TO
        )
        self.walk = Walk([root], on_error, self._list)
        self.count = 0  # of the photos that were ranked

    def best(self, query: Query, top: int) -> list[Hit]:
        folders = list(self.walk)
        hits: list[Hit] = []
        with self.cache.guarded():
            hits = self._best_known(query, top, folders)
        if not self.cache.usable:
            hits, self.count = [], 0
            folders = [folder if folder.whole else self._list_again(folder) for folder in folders]
        others = self._rated(query, [folder for folder in folders if folder.whole or folder.images])
        ranked = heapq.nsmallest(top, others, _order)
        return sorted(hits + ranked, key=_order)[:top]

    def _list(self, path: str, real: str) -> Folder:
        """A changed folder whole; of an unchanged one, only the images that failed last time."""
        if real not in self.known and os.path.islink(path):
            with self.cache.guarded():
                self.known |= self.cache.folders_under(real)
        known = self.known.get(real)
        if not (known and self.trusts_folders and known.changed == changed_at(real)):
            folder = list_folder(path, real)
            if not known or known.digest != digest_of(folder, stamps := folder.stamps()):
                return folder
            if known.changed != folder.changed:
                self.cache.put_folder(folder, stamps)
            return replace(folder, images=json.loads(known.listing)[0], whole=False)
        failed, subfolders, links, passed_over = json.loads(known.listing)
        return Folder(path, real, failed, subfolders, links, passed_over, whole=False)

    def _list_again(self, folder: Folder) -> Folder:
        try:
            return list_folder(folder.path, folder.real)
        except OSError as error:
            self.on_error(ImageError(folder.path, error.strerror or str(error)))
            return Folder(folder.path, folder.real)

    def _best_known(self, query: Query, top: int, folders: list[Folder]) -> list[Hit]:
        """The best of the unchanged folders. One whose hit turns out to have changed is listed again."""
        blobs = [b"" if folder.whole else self.known[folder.real].ids for folder in folders]
        ids, starts = np.frombuffer(b"".join(blobs), np.int64), np.cumsum([0, *map(len, blobs)]) // 8
        needed = np.bincount(ids // CHUNK)
        by_row = np.zeros((len(needed), CHUNK), np.float32)
        for chunk in np.flatnonzero(needed).tolist():
            by_row[chunk] = query.relevance(self.cache.columns(chunk, query.columns))
        relevance = by_row.ravel()[ids]
        while True:
            self.count = int((relevance >= 0).sum())
            hits, changed = [], set()
            places = _highest(relevance, min(top, self.count))
            for place, home in zip(places, np.searchsorted(starts, places, "right") - 1, strict=True):
                file = self.cache.file(int(ids[place]))
                if file and file[1] == stamp_of(os.path.join(folders[home].real, file[0])):
                    hits.append(
                        Hit(os.path.join(folders[home].path, file[0]), float(relevance[place]), file[2])
                    )
                else:
                    changed.add(home)
            if not changed:
                return hits
            for home in changed:
                folders[home] = self._list_again(folders[home])
                relevance[starts[home] : starts[home + 1]] = -1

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

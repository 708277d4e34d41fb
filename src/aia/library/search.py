"""Ranks the photos under a folder, opening only those that the cache does not know."""

# Paths are plain strings here: pathlib would cost more than the work for each file.
# ruff: noqa: PTH206
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from aia._base.arrays import Array
from aia._base.workers import Workers, batches
from aia.errors import ImageError
from aia.io.file_identity import digest_of
from aia.library.folders import Folder, Walk, identity_of, list_folder, list_with_state, signature_of
from aia.library.query import Factor, Predicted, relevance
from aia.library.score_cache import Chunk, KnownFolder, ScoreCache, listing_of
from aia.library.scoring import Scored

RANKED_TOGETHER = 128  # photos
UNRANKED = -1  # the relevance of what is no candidate


class Hit(NamedTuple):
    path: str
    relevance: float
    scores: Array
    digest: bytes | None  # of its content, if that has been read


class Search:
    def __init__(
        self,
        root: str,
        cache: ScoreCache,
        score: Callable[[list[Folder]], Iterable[Scored]],
        on_error: Callable[[ImageError], None],
        workers: Workers,
    ) -> None:
        """`score` is given the folders that must be looked at file by file."""
        self.cache = cache
        self.score = score
        self.on_error = on_error
        self.workers = workers
        self.known: dict[str, KnownFolder] = {}  # the folders that seem unchanged, by their real paths
        self.checked: set[str] = set()  # those of them whose every file has been looked at
        self.folders = list(Walk([root], on_error, self._list))

    def check_every_file(self) -> None:
        """Without this, a folder that has gained and lost no file is checked only if it holds a hit."""
        self._check(range(len(self.folders)))

    def best(self, query: Sequence[Factor], top: int) -> list[Hit]:
        """Return the best photos. Of identical files only the first is given."""
        hits = self._best_known(query, top)
        if not self.cache.database.usable:
            hits = []
            self.folders = [self._in_full(folder) for folder in self.folders]
        unranked = [folder for folder in self.folders if folder.state or folder.images]
        best: list[Hit] = []
        for batch in batches(chain(hits, self._ranked(query, unranked)), max(top, RANKED_TOGETHER)):
            best = _first_distinct(sorted(best + batch, key=_order), top)
        return best

    def _list(self, path: str, real: str) -> Folder:
        """List a changed folder whole. Of an unchanged one, give only the images that failed last time."""
        key, changed = identity_of(real)
        known = self.cache.folder(key)
        if known and known.changed == changed:
            self.known[real] = known
            return known.folder(path, real)
        folder = list_with_state(path, real)
        if not (known and known.has_the_images_of(folder)):
            return folder
        # Only other files or subfolders have changed.
        failed = known.folder(path, real).images
        self.known[real] = known._replace(changed=changed, listing=listing_of(folder, failed))
        self.checked.add(real)
        self.cache.keep_folder(key, self.known[real])
        return replace(folder, images=failed, state=None)

    def _check(self, places: Iterable[int]) -> list[int]:
        """Look at every file of those folders. List the changed ones again, and return their places."""
        unchecked = self.known.keys() - self.checked
        doubtful = [place for place in places if self.folders[place].real in unchecked]
        parts = self.workers.map(self._changed_among, list(batches(doubtful, 16)))
        changed = [place for part in parts for place in part]
        self.checked.update(self.folders[place].real for place in doubtful)
        for place in changed:
            self.folders[place] = self._in_full(self.folders[place])
        return changed

    def _changed_among(self, places: list[int]) -> list[int]:
        reals = {place: self.folders[place].real for place in places}
        return [place for place, real in reals.items() if signature_of(real) != self.known[real].signature]

    def _in_full(self, folder: Folder) -> Folder:
        """Forget what the cache said of a folder, and list all its images."""
        if self.known.pop(folder.real, None) is None:
            return folder
        try:
            return list_with_state(folder.path, folder.real)
        except OSError as error:
            self.on_error(ImageError(folder.path, error.strerror or str(error)))
            return Folder(folder.path, folder.real)

    def _known_ids(self, folder: Folder) -> bytes:
        return self.known[folder.real].ids if folder.real in self.known else b""

    def _best_known(self, query: Sequence[Factor], top: int) -> list[Hit]:
        """Rank the unchanged folders. One with a hit that turns out to have changed is left out."""
        blobs = [self._known_ids(folder) for folder in self.folders]
        ids = np.frombuffer(bytearray().join(blobs), np.int64)
        starts = np.cumsum([0, *map(len, blobs)]) // ids.itemsize
        by_id = self._relevance_by_id(query, ids)
        while True:
            places = _best_places(ids, by_id, top)
            homes = np.searchsorted(starts, places, "right") - 1
            changed = self._check(np.unique(homes).tolist())
            if not changed:
                break
            for home in changed:
                ids[starts[home] : starts[home + 1]] = 0

        paths = {home: _image_paths(self.folders[home]) for home in set(homes.tolist())}
        contents = self.cache.by_id(ids[places].tolist())
        hits = []
        for place, home in zip(places.tolist(), homes.tolist(), strict=True):
            row = int(ids[place])
            # Either can fail only if a folder or the cache changes at this very moment.
            if len(paths[home]) == starts[home + 1] - starts[home] and row in contents:
                digest, prediction = contents[row]
                hits.append(
                    Hit(paths[home][place - starts[home]], float(by_id[row]), prediction.scores, digest)
                )
        return hits

    def _relevance_by_id(self, query: Sequence[Factor], ids: Array) -> Array:
        photos_in_chunks = np.bincount(ids // self.cache.chunk_rows, minlength=1)
        by_chunk = np.zeros((len(photos_in_chunks), self.cache.chunk_rows), np.float32)
        for number in np.flatnonzero(photos_in_chunks).tolist():
            by_chunk[number] = relevance(query, Chunk(self.cache, number))
        by_id = by_chunk.ravel()
        by_id[0] = UNRANKED  # it stands for the images that failed
        return by_id

    def _ranked(self, query: Sequence[Factor], folders: list[Folder]) -> Iterator[Hit]:
        for batch in batches(self.score(folders), RANKED_TOGETHER):
            readable = []
            for path, result, digest, _ in batch:
                if isinstance(result, ImageError):
                    self.on_error(result)
                else:
                    readable.append((path, result, digest))
            if not readable:
                continue
            figures = relevance(query, Predicted([prediction for _, prediction, _ in readable])).tolist()
            for (path, prediction, digest), figure in zip(readable, figures, strict=True):
                yield Hit(path, figure, prediction.scores, digest)


def _image_paths(folder: Folder) -> list[str]:
    return list(list_folder(folder.path, folder.real).paths())


def _best_places(ids: Array, by_id: Array, top: int) -> Array:
    """Return the places of the best ids, in no order. Each id counts once, and ties go to the first."""
    places = np.arange(len(ids))
    first_place = np.full(len(by_id), len(ids))
    np.minimum.at(first_place, ids, places)
    values = np.where(first_place[ids] == places, by_id[ids], UNRANKED)
    count = min(top, int((values != UNRANKED).sum()))
    if not count:
        return np.zeros(0, int)
    least = np.partition(values, -count)[-count]
    return np.concatenate([np.flatnonzero(values > least), np.flatnonzero(values == least)])[:count]


def _order(hit: Hit) -> tuple[float, list[str], str]:
    """Ties go in the order of the walk."""
    *folders, name = hit.path.split(os.sep)
    return -hit.relevance, folders, name


def _first_distinct(hits: Iterable[Hit], count: int) -> list[Hit]:
    by_content: dict[bytes | str, Hit] = {}
    for hit in hits:
        if len(by_content) == count:
            break
        digest = hit.digest or digest_of(hit.path)
        by_content.setdefault(digest or hit.path, hit._replace(digest=digest))
    return list(by_content.values())

"""Scores the images of folders in order and in flat memory, taking from the cache what it has."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple, Protocol

from aia._base.prediction import Prediction
from aia._base.workers import batches
from aia.errors import ImageError
from aia.io.content_cache import Entry
from aia.io.file_identity import Status
from aia.library.folders import Folder
from aia.library.score_cache import ScoreCache, TriedFolder

FEW = 256  # photos, which are not worth starting processes for
_AHEAD_SCORES = 1 << 22  # of the photos that may wait for an earlier one
_MOST_AHEAD = 1024  # photos
_LOOKED_UP_TOGETHER = 64


class Predictor(Protocol):
    """Both calls yield a result for each path, as `Annotator.predict_each` does."""

    def few(self, paths: list[str]) -> Iterator[Prediction | ImageError]: ...

    def many(self, paths: Iterator[str]) -> Iterator[Prediction | ImageError]: ...


def predictions(predictor: Predictor, paths: Iterator[str]) -> Iterator[Prediction | ImageError]:
    """Read far enough ahead to tell whether there are few or many."""
    first = list(islice(paths, FEW))
    if len(first) < FEW:
        return predictor.few(first)
    return predictor.many(chain(first, paths))


class Scored(NamedTuple):
    path: str
    result: Prediction | ImageError
    digest: bytes | None  # of its content, if the cache has needed that
    fresh: bool  # whether it was scored in this run


class _Photo(NamedTuple):
    path: str
    entry: Entry[Prediction]
    completes: TriedFolder | None  # the folder whose last photo it is


def _looked_up(folders: Iterable[Folder], cache: ScoreCache) -> Iterator[_Photo]:
    for folder in folders:
        statuses: list[Status | None] = []
        tried = TriedFolder(folder, folder.state, statuses) if folder.state else None
        if tried and not folder.images:
            cache.put_folder(tried)
        parts = batches(folder.real_paths(), _LOOKED_UP_TOGETHER)
        entries = (entry for part in parts for entry in cache.look_up(part))
        for path, entry in zip(folder.paths(), entries, strict=True):
            statuses.append(entry.status)
            is_last = len(statuses) == len(folder.images)
            yield _Photo(path, entry, tried if is_last else None)


def score_folders(folders: Iterable[Folder], predictor: Predictor, cache: ScoreCache) -> Iterator[Scored]:
    photos = _looked_up(folders, cache)
    waiting: deque[_Photo] = deque()
    most_waiting = min(_MOST_AHEAD, _AHEAD_SCORES // cache.words)

    def unknown_paths() -> Iterator[str]:
        """It ends where the cache has a long run of answers, which would otherwise pile up."""
        for photo in photos:
            waiting.append(photo)
            if photo.entry.value is None:
                yield photo.entry.path
            elif len(waiting) >= most_waiting:
                return

    def known() -> Iterator[Scored]:
        while waiting and (value := waiting[0].entry.value) is not None:
            yield finished(waiting.popleft(), value, fresh=False)

    def finished(photo: _Photo, result: Prediction | ImageError, *, fresh: bool) -> Scored:
        if isinstance(result, ImageError):
            result = ImageError(photo.path, result.cause)
        elif fresh:
            cache.put(photo.entry, result)
        if photo.completes:
            cache.put_folder(photo.completes)
        return Scored(photo.path, result, photo.entry.digest, fresh)

    while True:
        results = predictions(predictor, unknown_paths())
        if not waiting:
            return
        for result in results:
            yield from known()
            yield finished(waiting.popleft(), result, fresh=True)
        yield from known()

"""Scores the images of folders in order and in flat memory, taking from the cache what it has."""

# Paths are plain strings here: pathlib would cost more than the work for each file.
# ruff: noqa: PTH118
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from aia._base.arrays import Array
from aia.errors import ImageError
from aia.io.file_identity import Status, digest_of, status_of
from aia.library.folders import Folder
from aia.library.score_cache import ScoreCache

Stream = Callable[[Iterable[str]], Iterator[Array | ImageError]]  # as `Annotator.stream`

_AHEAD = 1024  # files that may wait for an earlier one
_FEW = 256


class Scored(NamedTuple):
    path: str
    scores: Array | ImageError
    fresh: bool = False


class _Wanted(NamedTuple):
    folder: Folder
    name: str
    status: Status | None
    digest: bytes | None


class _Finished(NamedTuple):
    folder: Folder
    statuses: Sequence[Status | None]


def _looked_up(folders: Iterable[Folder], cache: ScoreCache) -> Iterator[Scored | _Wanted | _Finished]:
    for folder in folders:
        statuses, prefix = [], os.path.join(folder.real, "")
        for path, name in zip(folder.paths(), folder.images, strict=True):
            status = status_of(prefix + name, name) if cache.usable else None
            statuses.append(status)
            scores, digest = status and cache.by_status(status), None
            if status and scores is None and (digest := digest_of(prefix + name)):
                scores = cache.by_digest(digest)
                if scores is not None:
                    cache.put(status, digest)
            yield _Wanted(folder, name, status, digest) if scores is None else Scored(path, scores)
        if folder.state:
            yield _Finished(folder, statuses)


def score_folders(folders: Iterable[Folder], stream: Stream, cache: ScoreCache) -> Iterator[Scored]:
    steps = _looked_up(folders, cache)
    waiting: deque[Scored | _Wanted | _Finished] = deque()

    def wanted() -> Iterator[str]:
        """Ends where the cache has a long run of answers, which would otherwise pile up."""
        for step in steps:
            waiting.append(step)
            if isinstance(step, _Wanted):
                yield os.path.join(step.folder.real, step.name)
            elif len(waiting) >= _AHEAD:
                return

    while True:
        paths = wanted()
        first = list(islice(paths, _FEW))
        if not waiting:
            return
        # A list tells the model how few there are, so that it can share them among its threads.
        results = stream(first if len(first) < _FEW else chain(first, paths)) if first else iter(())
        for result in chain(results, [None]):
            while waiting and not isinstance(waiting[0], _Wanted):
                step = waiting.popleft()
                if isinstance(step, Scored):
                    yield step
                elif isinstance(step, _Finished):
                    cache.put_folder(*step)
            if result is not None and isinstance(step := waiting.popleft(), _Wanted):
                path = os.path.join(step.folder.path, step.name)
                if isinstance(result, ImageError):
                    yield Scored(path, ImageError(path, result.cause), True)
                else:
                    _keep(step, result, cache)
                    yield Scored(path, result, True)


def _keep(file: _Wanted, scores: Array, cache: ScoreCache) -> None:
    """Unless it was written to meanwhile: its scores may then be of other content than its digest."""
    if (
        file.status
        and file.digest
        and file.status == status_of(os.path.join(file.folder.real, file.name), file.name)
    ):
        cache.put(file.status, file.digest, scores)

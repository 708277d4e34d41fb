"""An extractor's work on many images."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from aia._base.arrays import Array
from aia._base.stages import Features
from aia._base.workers import Workers, batches, known_length
from aia.errors import ImageError
from aia.features.extractor import NOTHING, Described, Extractor, Reading
from aia.images.reading import ImageSource

BATCH = 16
EXECUTOR_BATCH = 64  # larger, to repay its journey


class Rows(NamedTuple):
    """The features of some images, and those images' places in a longer list."""

    features: Features
    places: Array


NO_ROWS = Rows(NOTHING, np.zeros(0, int))


def image_batches(images: Iterable[ImageSource], workers: Workers) -> Iterable[list[ImageSource]]:
    """Cut images into tasks. An executor gets absolute paths, since it may work in another folder."""
    total = known_length(images)
    size = BATCH
    if workers.executor is not None:
        size = EXECUTOR_BATCH
        images = map(_absolute, images)
    if total is None:
        return batches(images, size)
    if total == 1:
        return [list(images)]
    one_workers_share = max(total // workers.count, 1)
    return batches(images, min(one_workers_share, size))


def _absolute(image: ImageSource) -> ImageSource:
    return Path(image).absolute() if isinstance(image, str | Path) else image


def describe_all(
    extractor: Extractor,
    images: Sequence[ImageSource],
    workers: Workers,
    reading: Reading,
    on_error: Callable[[ImageError], None],
    known: Rows = NO_ROWS,
) -> Rows:
    """Return the features of the readable images, in order. The `known` ones are not described again."""
    places = np.setdiff1d(np.arange(len(images)), known.places)
    task = partial(type(extractor).describe_images, extractor, reading=reading)
    results = workers.spread(task, image_batches([images[place] for place in places.tolist()], workers))
    gathered = _Gathered(len(images))
    gathered.put(known)
    start = 0
    for features, errors in _tracked(results, workers, len(places)):
        for error in errors.values():
            on_error(error)
        stop = start + len(features) + len(errors)
        gathered.put(Rows(features, np.delete(places[start:stop], list(errors))))
        start = stop
    return gathered.rows()


def _tracked(results: Iterable[Described], workers: Workers, images: int) -> Iterator[Described]:
    """Pass batches on, under a progress bar that counts their images."""
    steps = workers.track(range(images), "Describing images")
    for described in results:
        for _ in range(len(described.features) + len(described.errors)):
            next(steps)
        yield described
    next(steps, None)  # ends the bar


class _Gathered:
    """Collects features by their places, without holding any of them twice."""

    def __init__(self, images: int) -> None:
        self.features = NOTHING
        self.filled = np.zeros(images, bool)

    def put(self, rows: Rows) -> None:
        if not len(rows.places):
            return
        if self.features is NOTHING:
            self.features = rows.features.map(self._room_for)
        for target, array in zip(self.features.all_arrays(), rows.features.all_arrays(), strict=True):
            target[rows.places] = array
        self.filled[rows.places] = True

    def _room_for(self, array: Array) -> Array:
        return np.empty((len(self.filled), *array.shape[1:]), array.dtype)

    def rows(self) -> Rows:
        places = np.flatnonzero(self.filled)
        if not self.filled.all():
            for array in self.features.all_arrays():
                for row, place in enumerate(places):  # in place, since a copy would double the memory
                    array[row] = array[place]
        return Rows(self.features[: len(places)], places)

"""The steps of training that are the same for every extractor and method."""

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from functools import partial
from pathlib import Path

import numpy as np

from aia.errors import ImageError, InputError
from aia.io.images import ImageSource, read_image
from aia.picture import Picture
from aia.stages import Array, Extractor, Features, LeftOut, Method, TrainingSet
from aia.workers import Workers, batches

BATCH = 16
LEFT_OUT_ROWS = 1000  # enough to calibrate a method that must be fitted again without them


def image_batches(images: Iterable[ImageSource], workers: Workers) -> Iterable[list[ImageSource]]:
    """Tasks for `workers`. An executor's are larger, to repay their journey, and its paths are absolute."""
    total = len(images) if isinstance(images, Sized) else None
    size = BATCH if workers.executor is None else 4 * BATCH
    if workers.executor is not None:
        images = (Path(image).absolute() if isinstance(image, str | Path) else image for image in images)
    if total == 1:
        return [list(images)]
    return batches(images, size if total is None else max(min(total // workers.count, size), 1))


def picture_of(extractor: Extractor, image: ImageSource) -> Picture | ImageError:
    try:
        return Picture(read_image(image, extractor.image_side))
    except ImageError as error:
        return error


def extract_batch(extractor: Extractor, images: Sequence[ImageSource]) -> list[dict[str, Array] | ImageError]:
    pictures = (picture_of(extractor, image) for image in images)
    return [found if isinstance(found, ImageError) else extractor.extract(found) for found in pictures]


def fit_extractor(
    extractor: Extractor, images: Sequence[ImageSource], workers: Workers, seed: int
) -> dict[int, dict[str, Array]]:
    """Fit on a sample. Returns the features that came as a by-product, by place in `images`."""
    order = np.random.default_rng(seed).permutation(len(images)).tolist()
    sample: dict[int, Picture] = {}
    # Further rounds make up for unreadable images, which are reported when features are extracted.
    while order and (wanted := max(extractor.sample_size, 1) - len(sample)):
        rows, order = order[:wanted], order[wanted:]
        parts = workers.map(
            lambda part: [picture_of(extractor, images[row]) for row in part],
            list(batches(rows, BATCH)),
            "Reading",
        )
        found = [picture for part in parts for picture in part]
        sample |= {
            row: picture for row, picture in zip(rows, found, strict=True) if isinstance(picture, Picture)
        }
    if not sample:
        raise InputError(f"none of the {len(images)} images can be read; {found[0]}")
    return dict(zip(sample, extractor.fit(list(sample.values()), workers, seed) or [], strict=False))


def extract_all(
    extractor: Extractor,
    images: Sequence[ImageSource],
    workers: Workers,
    on_error: Callable[[ImageError], None],
    known: Mapping[int, dict[str, Array]] | None = None,
) -> tuple[Features, list[int]]:
    """The features of the readable images, and their places in `images`."""
    kept, done = [], known or {}

    def readable() -> Iterator[dict[str, Array]]:
        rest = [image for row, image in enumerate(images) if row not in done]
        parts = workers.spread(partial(extract_batch, extractor), image_batches(rest, workers))
        results = workers.track((result for part in parts for result in part), "Describing images", len(rest))
        for row in range(len(images)):
            result = done[row] if row in done else next(results)
            if isinstance(result, ImageError):
                on_error(result)
            else:
                kept.append(row)
                yield result
        next(results, None)  # ends the threads and the progress bar

    return extractor.stack(readable(), len(images)), kept


def fit_method(method: Method, data: TrainingSet, workers: Workers, seed: int) -> LeftOut:
    unfitted = copy.deepcopy(method)
    left_out = method.fit(data, workers, seed)
    if left_out is not None:
        return left_out
    rows = data.some_groups(min(len(data) // 5, LEFT_OUT_ROWS), np.random.default_rng(seed))
    if len(rows) == len(data):  # one group: nothing can be said about unseen images
        return LeftOut(rows, np.zeros(data.labels.shape))
    unfitted.fit(data[np.setdiff1d(np.arange(len(data)), rows)], workers, seed)
    parts = workers.map(lambda part: unfitted.scores(data.features[np.array(part)]), batches(rows, 64))
    return LeftOut(rows, np.vstack(list(parts)))

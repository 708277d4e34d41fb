"""The steps of training that are the same for every extractor and method."""

import copy
from collections.abc import Sequence

import numpy as np

from aia._base.arrays import Array
from aia._base.stages import LeftOut, Method, TrainingSet
from aia._base.workers import Workers, batches
from aia.errors import InputError
from aia.features.extractor import BATCH, Extractor, picture_of
from aia.images.picture import Picture
from aia.images.reading import ImageSource

LEFT_OUT_ROWS = 1000  # enough to calibrate a method that must be fitted again without them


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

"""Fits an extractor, and describes the training images with it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from aia._base.arrays import Array
from aia._base.stages import Features
from aia._base.tagging import Tagging
from aia._base.workers import Workers, batches
from aia.errors import ImageError, InputError
from aia.features.extractor import BATCH, Extractor, extract_all, picture_of
from aia.images.picture import LONG_SIDE, Picture
from aia.images.reading import ImageSource
from aia.training.duplicates import duplicate_groups, originals

REFIT_BELOW = 0.5  # the share of a sample that is left once its bursts count as one picture each


class Described(NamedTuple):
    features: Features
    rows: Array  # their places among the images given; copies and unreadable images have none
    groups: Array
    gains: Array  # see `Extractor.left_out_gain`
    bursts: Array
    copies: int = 0


def describe_training_images(
    extractor: Extractor,
    images: Sequence[ImageSource],
    tags: Sequence[Tagging],
    workers: Workers,
    seed: int,
    on_error: Callable[[ImageError], None],
) -> Described:
    """A picture that is listed again with the same keywords counts once."""
    sample = fit_extractor(extractor, images, workers, seed)
    features, readable = extract_all(extractor, images, workers, on_error, sample)
    original = originals(features, [repr(tags[row]) for row in readable])
    distinct = np.unique(original)
    rows, copies = np.array(readable)[distinct], len(readable) - len(distinct)
    sampled = np.isin(distinct, original[np.isin(readable, list(sample))])
    features = features[distinct] if copies else features
    bursts, scenes = duplicate_groups(features, workers, of_pictures=True)
    independent = len(np.unique(bursts[sampled]))
    if extractor.left_out_gain(independent) > 1 and independent < REFIT_BELOW * len(sample):
        chosen = np.unique(bursts, return_index=True)[1]
        sample = fit_extractor(extractor, [images[row] for row in rows[chosen]], workers, seed)
        sample = {int(chosen[place]): found for place, found in sample.items()}
        features, still = extract_all(extractor, [images[row] for row in rows], workers, on_error, sample)
        rows, bursts, scenes = rows[still], bursts[still], scenes[still]
        sampled, independent = np.isin(still, list(sample)), len(sample)
    gains = np.where(np.isin(bursts, bursts[sampled]), extractor.left_out_gain(independent), 1)
    return Described(features, rows, scenes, gains, bursts, copies)


def fit_extractor(
    extractor: Extractor, images: Sequence[ImageSource], workers: Workers, seed: int
) -> dict[int, dict[str, Array] | None]:
    """Fit on a sample. Returns its places in `images`, with their features if those came as a by-product."""
    # Unlike a permutation, this order hardly changes when images are added, so neither does the model.
    order = np.argsort(np.random.default_rng(seed).random(len(images))).tolist()
    sample: dict[int, Picture] = {}
    # Further rounds make up for unreadable images, which are reported when features are extracted.
    while order and (wanted := max(extractor.sample_size, 1) - len(sample)):
        rows, order = order[:wanted], order[wanted:]
        parts = workers.map(
            lambda part: [picture_of(images[row], LONG_SIDE) for row in part],
            list(batches(rows, BATCH)),
            "Reading",
        )
        found = [picture for part in parts for picture in part]
        sample |= {
            row: picture for row, picture in zip(rows, found, strict=True) if isinstance(picture, Picture)
        }
    if not sample:
        raise InputError(f"none of the {len(images)} images can be read; {found[0]}")
    described = extractor.fit(list(sample.values()), workers, seed)
    return dict(zip(sample, described, strict=True)) if described else dict.fromkeys(sample)

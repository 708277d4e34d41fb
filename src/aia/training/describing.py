"""Fits an extractor, and describes the training images with it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from aia._base.arrays import Array
from aia._base.stages import Features
from aia._base.workers import Workers, batches
from aia.errors import ImageError, InputError
from aia.features.batches import BATCH, NO_ROWS, Rows, describe_all
from aia.features.extractor import Extractor, NoImages, readable_pictures
from aia.images.picture import LONG_SIDE, Picture, read_picture
from aia.images.reading import ImageSource
from aia.training.duplicates import Groups, first_equal_rows, near_duplicates
from aia.training.run import Run

REFIT_BELOW = 0.5  # the share of a sample that is left once its bursts count as one picture each


class Description(NamedTuple):
    extractor: Extractor
    features: Features
    rows: Array  # their places among the images given; copies and unreadable images have none
    groups: Groups
    gains: Array  # see `Extractor.left_out_gain`
    copies: int


class Sample(NamedTuple):
    """The images that an extractor was fitted on."""

    places: Array
    described: Rows  # those that the fit has described on its way


def describe_own_features(features: Features, workers: Workers) -> Description:
    """Nothing says how near the user's own rows may be by chance, so only equal ones form a group."""
    if features.traits is None:
        _, numbers = np.unique(first_equal_rows(features, [""] * len(features)), return_inverse=True)
        groups = Groups(numbers, numbers)
    else:  # they are aia's own, of pictures
        groups = near_duplicates(features, workers)
    return Description(
        NoImages(), features, np.arange(len(features)), groups, np.ones(len(features)), copies=0
    )


def describe_training_images(
    new_extractor: Callable[[], Extractor],
    images: Sequence[ImageSource],
    tags: Sequence[object],
    fitted: int,
    run: Run,
) -> Description:
    """The extractor learns from the first `fitted` images. A copy with the same keywords counts once."""
    extractor = new_extractor()
    if not images:  # a picture still shows the shapes of the features
        nothing = np.zeros(0, int)
        features = extractor.describe([Picture(np.zeros((8, 8, 3), np.uint8))])[:0]
        return Description(extractor, features, nothing, Groups(nothing, nothing), np.ones(0), copies=0)
    sample = fit_extractor(extractor, images[:fitted], run)
    features, readable = describe_all(
        extractor, images, run.workers, run.reading, run.on_error, sample.described
    )
    originals = first_equal_rows(features, [repr(tags[place]) for place in readable])
    distinct = np.unique(originals)
    copies = len(readable) - len(distinct)
    if copies:
        features = features[distinct]
    groups = near_duplicates(features, run.workers)
    sampled = np.isin(distinct, originals[np.isin(readable, sample.places)])
    gains = _gains(extractor, groups.bursts, sampled)
    description = Description(extractor, features, readable[distinct], groups, gains, copies)
    independent = len(np.unique(groups.bursts[sampled]))
    if gains.max() > 1 and independent < REFIT_BELOW * len(sample.places):
        return _refitted_on_bursts(new_extractor(), images, description, fitted, run)
    return description


def _refitted_on_bursts(
    extractor: Extractor, images: Sequence[ImageSource], first: Description, fitted: int, run: Run
) -> Description:
    """Fit a new extractor on one picture of each burst, and describe all of them again."""
    distinct = [images[place] for place in first.rows]
    _, leaders = np.unique(first.groups.bursts[first.rows < fitted], return_index=True)
    sample = fit_extractor(extractor, [distinct[row] for row in leaders], run)
    known = Rows(sample.described.features, leaders[sample.described.places])
    features, kept = describe_all(extractor, distinct, run.workers, run.reading, run.on_error, known)
    groups = Groups(first.groups.bursts[kept], first.groups.scenes[kept])
    gains = _gains(extractor, groups.bursts, np.isin(kept, leaders[sample.places]))
    return Description(extractor, features, first.rows[kept], groups, gains, first.copies)


def _gains(extractor: Extractor, bursts: Array, sampled: Array) -> Array:
    sampled_bursts = np.unique(bursts[sampled])
    return np.where(np.isin(bursts, sampled_bursts), extractor.left_out_gain(len(sampled_bursts)), 1)


def fit_extractor(extractor: Extractor, images: Sequence[ImageSource], run: Run) -> Sample:
    pictures = _draw_pictures(images, max(extractor.sample_size, 1), run)
    places = np.array(list(pictures))
    features = extractor.fit(list(pictures.values()), run.workers, run.seed)
    return Sample(places, NO_ROWS if features is None else Rows(features, places))


def _draw_pictures(images: Sequence[ImageSource], count: int, run: Run) -> dict[int, Picture]:
    """Read up to `count` random images. Unreadable ones are passed over here, and reported later."""
    # Unlike a permutation, this order hardly changes when images are added, so neither does the model.
    waiting = np.argsort(np.random.default_rng(run.seed).random(len(images))).tolist()
    pictures: dict[int, Picture] = {}
    errors: dict[int, ImageError] = {}

    def read(places: list[int]) -> dict[int, Picture]:
        chosen = [(place, images[place]) for place in places]
        return dict(readable_pictures(chosen, _at_working_size, run.reading, errors))

    while waiting and len(pictures) < count:
        wanted = count - len(pictures)
        for part in run.workers.map(read, list(batches(waiting[:wanted], BATCH)), "Reading"):
            pictures |= part
        del waiting[:wanted]
    if not pictures:
        raise InputError(f"none of the {len(images)} images can be read; {errors[min(errors)]}")
    return pictures


def _at_working_size(image: ImageSource, max_pixels: int) -> Picture:
    return read_picture(image, LONG_SIDE, max_pixels)

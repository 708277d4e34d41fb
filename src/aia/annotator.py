"""Joins the stages: images, features, method, confidence, keywords."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from concurrent.futures import Executor
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from aia import presets
from aia._base import tagging, words
from aia._base.arrays import Array, row_blocks
from aia._base.keywords import Keyword, best_keywords, cut_off
from aia._base.options import check_range, chosen_subset
from aia._base.own_features import are_features, as_features
from aia._base.saved import check_keys
from aia._base.stages import Features, Method, TrainingSet
from aia._base.tagging import PartlyTagged, Tagging
from aia._base.workers import Workers, one_blas_thread
from aia.errors import ImageError, InputError
from aia.features.extractor import Extractor, extract_all, extract_batch, image_batches
from aia.images.picture import REGIONS, read_picture
from aia.images.reading import ImageSource, is_one_image
from aia.io.model_file import read_model, write_model
from aia.training.calibration import PerWordCalibration, RankKeepingCalibration
from aia.training.ceilings import Ceilings

MOST_WORDS = 20_000


class Example(NamedTuple):
    image: str
    weight: float


class Annotator:
    """Learns keywords from tagged images, then scores and tags new ones.

    Parameters
    ----------
    preset : str
        The features, and the default method.
    method : str, optional
        Another method; see the manual's list.
    regions : sequence of {"whole", "roi", "bg"}
        The parts of an image to describe: all of it, its salient region, the rest.
    jobs : int, optional
        Threads for batches and training; by default the cores that the process may use.
    seed : int
        The same seed gives the same scores, whatever `jobs` is.
    progress : bool
        Show progress bars, if standard error is a terminal.
    **options
        Options of the features or the method. One that does not fit is refused with those that do.

    Attributes
    ----------
    vocabulary : list of str
        The keywords, in the order of the columns of `scores`.
    quality : dict
        How well the model did on training images that were left out of their own prediction.
    """

    def __init__(
        self,
        preset: str = presets.DEFAULT_PRESET,
        method: str | None = None,
        regions: Sequence[str] = REGIONS,
        *,
        jobs: int | None = None,
        seed: int = 0,
        progress: bool = False,
        **options: Any,
    ) -> None:
        self.preset, self.method = preset, presets.method_name(preset, method)
        all_regions = chosen_subset("regions", regions, REGIONS) == list(REGIONS)
        self.options = options if all_regions else {"regions": regions, **options}
        check_range("seed", seed, 0, whole=True)
        self.extractor: Extractor
        self.learner: Method
        self.seed, self.workers = seed, Workers(jobs, progress)
        self.extractor, self.learner = presets.build(preset, self.method, self.options)
        self.calibration = (
            PerWordCalibration() if self.learner.calibrate_per_word else RankKeepingCalibration()
        )
        self.ceilings = Ceilings()
        self.vocabulary: list[str] = []
        self.quality: dict[str, Any] = {}
        self.reads_images = True  # false for a model trained on the user's own features
        self.shapes: dict[str, list[int]] = {}  # of one image's features
        self.names = np.zeros(0, np.uint8)  # of the training images, as bytes with zeros between
        self.fingerprint: str | None = None  # of the file that holds exactly this model

    def fit(
        self,
        images: Any,
        keywords: Iterable[Iterable[str] | PartlyTagged | None],
        *,
        on_error: Callable[[ImageError], None] | None = None,
        executor: Executor | None = None,
    ) -> Self:
        """Learn from images and a list of keywords for each.

        Parameters
        ----------
        images : iterable of paths, bytes, PIL images or arrays; or features
            Features are an (images, values) array, a mapping of names to such arrays, or `aia.Features`.
        keywords : iterable of lists of str
            A list holds all that apply, so an empty one says that none does. None says that nobody has tagged
            the image, and `aia.PartlyTagged` that only some keywords are known.
        on_error : callable, optional
            Gets the `ImageError` of each unreadable image, which is left out. The default is a warning.
        executor : concurrent.futures.Executor, optional
            Describes the images, in place of this process's threads.
        """
        from aia.training.describing import Described, describe_training_images
        from aia.training.duplicates import duplicate_groups
        from aia.training.fitting import fit_stages
        from aia.training.quality import left_out_quality

        own = are_features(images)
        images, given = as_features(images) if own else list(_many(images)), tagging.checked(keywords)
        if len(images) != len(given):
            raise InputError(f"there are {len(images)} images but {len(given)} lists of keywords")
        usable = self._usable(given)
        places, tags = np.array(list(usable)), list(usable.values())
        # A failed fit must leave this model as it was.
        new = Annotator(self.preset, self.method, seed=self.seed, **self.options)
        new.workers = self.workers
        with one_blas_thread(), self.workers.for_one_call(executor) as workers:
            if own:
                features, new.reads_images = images[places] if len(places) < len(images) else images, False
                groups = duplicate_groups(features, workers, of_pictures=False).scenes
                found = Described(
                    features, np.arange(len(places)), groups, np.ones(len(places)), np.arange(len(places))
                )
            else:
                chosen = [images[place] for place in places]
                found = describe_training_images(
                    new.extractor, chosen, tags, workers, self.seed, on_error or _warn
                )
                tags = [tags[row] for row in found.rows]
                new.names = np.frombuffer(
                    b"\0".join(_name(images[p], p) for p in places[found.rows]), np.uint8
                )
            new.vocabulary = _vocabulary(tags)
            new.shapes = {name: list(array.shape[1:]) for name, array in found.features.arrays.items()}
            labels = words.word_matrix(list(map(tagging.present_words, tags)), new.vocabulary)
            known = None if all(map(tagging.is_complete, tags)) else tagging.Known.of(tags, new.vocabulary)
            data = TrainingSet(
                found.features, labels, found.groups, None if known and known.everything else known
            )
            stages = new.learner, new.calibration, new.ceilings
            if (data.labels.sum(0) == data.known_counts()).all():
                raise InputError(
                    f"every image has {', '.join(map(repr, new.vocabulary[:5]))}, so nothing shows where a "
                    "keyword does not apply; add images with other keywords, or with none"
                )
            trial, evidence = fit_stages(*stages, data, found.bursts, found.gains, workers, self.seed)
        partly_tagged = len(given) - given.count(None) - len(usable)
        new.quality = {
            "training_images": len(data) + found.copies,
            "copies": found.copies,
            "groups": len(np.unique(data.groups)),
            "partly_tagged_left_out": partly_tagged,
            **left_out_quality(trial, evidence, new.vocabulary),
            **new.learner.report(),
        }
        vars(self).update(vars(new))
        return self

    def _usable(self, given: list[Tagging | None]) -> dict[int, Tagging]:
        """The tags that the method can learn from, by place."""
        tagged = {place: tags for place, tags in enumerate(given) if tags is not None}
        _vocabulary(tagged.values())
        if self.learner.takes_unknown:
            return tagged
        complete = {place: tags for place, tags in tagged.items() if tagging.is_complete(tags)}
        if not any(map(tagging.present_words, complete.values())):
            raise InputError(
                f"method {self.method} needs completely tagged images; ridge takes partly tagged ones"
            )
        return complete

    def features(self, images: Iterable[ImageSource]) -> Features:
        """Describe images as the model sees them. An unreadable one raises `ImageError`."""
        listed = list(_many(images))
        self._require_images()
        with self.workers.for_one_call() as workers:
            return extract_all(self.extractor, listed, workers, _raise)[0]

    def scores(self, images: Any, *, executor: Executor | None = None) -> Array:
        """The confidence, from 0 to 1, of every keyword for each image: (images, words).

        `images` may be features, as in `fit`. An unreadable image raises `ImageError`; `stream` goes on.
        """
        self._require_fitted()
        with self.workers.for_one_call(executor) as workers:
            if are_features(images):
                features = as_features(images, self.shapes, self.learner.metrics())
                rows = list(
                    workers.map(lambda part: self.confidences(features[part]), row_blocks(len(features), 64))
                )
            else:
                rows = [
                    _raise(row) if isinstance(row, ImageError) else row
                    for row in self._stream(images, workers)
                ]
        return np.vstack([np.empty((0, len(self.vocabulary))), *rows])

    def stream(
        self, images: Iterable[ImageSource], *, executor: Executor | None = None
    ) -> Iterator[Array | ImageError]:
        """Yield each image's row of `scores`, or its `ImageError`, in order and in flat memory."""
        return self._stream(images, Workers(self.workers.jobs, self.workers.progress, executor))

    def _stream(self, images: Iterable[ImageSource], workers: Workers) -> Iterator[Array | ImageError]:
        self._require_images()
        total = len(images) if isinstance(images, Sized) else None
        parts = workers.spread(partial(Annotator.score_batch, self), image_batches(_many(images), workers))
        return workers.track((row for part in parts for row in part), "Scoring images", total)

    def score_batch(self, images: Sequence[ImageSource]) -> list[Array | ImageError]:
        """As `stream`, on the calling thread."""
        results = extract_batch(self.extractor, images)
        readable = [result for result in results if not isinstance(result, ImageError)]
        rows: Iterator[Array] = iter(
            self.confidences(self.extractor.stack(readable, len(readable))) if readable else ()
        )
        return [result if isinstance(result, ImageError) else next(rows) for result in results]

    def confidences(self, features: Features) -> Array:
        """As `scores`, for features that are known to fit the model."""
        scores, closeness = self.learner.scores_and_closeness(features)
        return self.ceilings(self.calibration(scores), closeness, features.traits)

    def annotate(
        self, image: ImageSource, top: int | None = None, min_confidence: float | None = None
    ) -> list[Keyword]:
        """The keywords of one image, best first.

        With no options, those with a confidence of at least 0.35, which may be none. `top` alone gives
        exactly that many (or the whole vocabulary); with `min_confidence`, both limits hold.
        """
        return self.keywords(self.confidences(self._describe(image))[0], top, min_confidence)

    def keywords(
        self, scores: Array, top: int | None = None, min_confidence: float | None = None
    ) -> list[Keyword]:
        """Pick keywords from one row of `scores`, as `annotate` does."""
        return best_keywords(scores, self.vocabulary, top, cut_off(top, min_confidence))

    def training_names(self) -> list[str]:
        """Each training image's path as it was given to `fit`, or else its position there."""
        return [os.fsdecode(name) for name in self.names.tobytes().split(b"\0") if name]

    def explain(self, image: ImageSource, keyword: str, top: int = 5) -> list[Example]:
        """The training images that did most for a keyword, each with its share of all that spoke for it.

        An image is named by its path as given to `fit`, or else by its position.
        """
        features = self._describe(image)
        weights = np.maximum(self.learner.influence(features, words.column_of(keyword, self.vocabulary)), 0)
        names = self.training_names()
        best = [row for row in np.argsort(-weights, kind="stable")[:top] if weights[row] > 0]
        return [Example(names[row], float(weights[row] / weights.sum())) for row in best]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, atomically."""
        self._require_fitted()
        state = {key: getattr(self, name) for key, name in _SAVED.items()}
        state["extractor"] = self.extractor.state() if self.reads_images else None
        state |= {key: getattr(self, name).state() for key, name in _STAGES.items()}
        self.fingerprint = write_model(path, state)

    def _describe(self, image: ImageSource) -> Features:
        self._require_images()
        return self.extractor.stack(
            self.extractor.describe([read_picture(image, self.extractor.image_side)]), 1
        )

    def _require_fitted(self) -> None:
        if not self.vocabulary:
            raise InputError("the model is not trained yet; call fit first")

    def _require_images(self) -> None:
        self._require_fitted()
        if not self.reads_images:
            raise InputError("the model was trained on features, not images, so it needs features to score")


# The keys of the file, and their attributes. A model of users' own features has no extractor.
_STAGES = {"learner": "learner", "calibration": "calibration", "ceilings": "ceilings"}
_SAVED = {
    "preset": "preset",
    "method": "method",
    "options": "options",
    "seed": "seed",
    "vocabulary": "vocabulary",
    "quality": "quality",
    "shapes": "shapes",
    "image_names": "names",
}


def load(
    path: str | os.PathLike[str], *, jobs: int | None = None, progress: bool = False, mmap: bool = False
) -> Annotator:
    """Read a model that `Annotator.save` wrote. The file holds only data, and no code runs from it.

    With `mmap`, processes share the file's memory; it must then be replaced by renaming, never overwritten.
    """
    workers = Workers(jobs, progress)
    with read_model(path, mmap) as (state, origin):
        check_keys("the model", state, [*_SAVED, "extractor", *_STAGES])
        model = Annotator(state["preset"], state["method"], **state["options"])
        for key, name in _SAVED.items():
            setattr(model, name, state[key])
        model.reads_images = state["extractor"] is not None
        if model.reads_images:
            model.extractor.restore(state["extractor"])
        for key, name in _STAGES.items():
            getattr(model, name).restore(state[key])
    if "warning" in model.quality:
        warnings.warn(f"{path}: {model.quality['warning']}", stacklevel=2)
    model.workers, model.fingerprint = workers, origin.fingerprint
    return model


def _many(images: Any) -> Iterable[ImageSource]:
    if isinstance(images, np.ndarray) and images.ndim == 3 and not is_one_image(images):
        raise InputError(
            f"an array of shape {images.shape} may be grey pictures or segments; pass list(array) for "
            "pictures, or {'segments': array} for features"
        )
    if is_one_image(images) or not isinstance(images, Iterable):
        raise InputError("images must be a list of images; put a single one in a list")
    return images


def _name(image: ImageSource, place: int) -> bytes:
    return os.fsencode(image) if isinstance(image, str | os.PathLike) else b"%d" % place


def _vocabulary(tags: Iterable[Tagging]) -> list[str]:
    vocabulary = words.vocabulary_of(map(tagging.present_words, tags))
    if not vocabulary:
        raise InputError("no training image has a keyword")
    if len(vocabulary) > MOST_WORDS:
        raise InputError(f"there are {len(vocabulary):,} different keywords; the limit is {MOST_WORDS:,}")
    return vocabulary


def _warn(error: ImageError) -> None:
    warnings.warn(f"left out {error}", stacklevel=2)


def _raise(error: ImageError) -> Any:
    raise error

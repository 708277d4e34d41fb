"""Joins the stages: images, features, method, confidence, keywords."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from concurrent.futures import Executor
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from aia import presets
from aia._base import words
from aia._base.arrays import Array, row_blocks
from aia._base.keywords import Keyword, best_keywords, cut_off
from aia._base.options import check_range, chosen_subset
from aia._base.own_features import are_features, as_features
from aia._base.saved import check_keys
from aia._base.stages import Features, Method, TrainingSet
from aia._base.workers import Workers, one_blas_thread
from aia.errors import ImageError, InputError
from aia.features.extractor import Extractor, extract_all, extract_batch, image_batches
from aia.images.picture import REGIONS, read_picture
from aia.images.reading import ImageSource, is_one_image
from aia.io.model_file import read_model, write_model
from aia.training import fitting
from aia.training.calibration import PerWordCalibration, RankKeepingCalibration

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
        self.vocabulary: list[str] = []
        self.quality: dict[str, Any] = {}
        self.reads_images = True  # false for a model trained on the user's own features
        self.shapes: dict[str, list[int]] = {}  # of one image's features
        self.names = np.zeros(0, np.uint8)  # of the training images, as bytes with zeros between
        self.fingerprint: str | None = None  # of the file that holds exactly this model

    def fit(
        self,
        images: Any,
        keywords: Iterable[Iterable[str]],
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
        on_error : callable, optional
            Gets the `ImageError` of each unreadable image, which is left out. The default is a warning.
        executor : concurrent.futures.Executor, optional
            Describes the images, in place of this process's threads.
        """
        from aia.training.duplicates import duplicate_groups
        from aia.training.quality import left_out_quality

        own = are_features(images)
        images, keywords = as_features(images) if own else list(_many(images)), words.checked(keywords)
        if len(images) != len(keywords):
            raise InputError(f"there are {len(images)} images but {len(keywords)} lists of keywords")
        _vocabulary(keywords)
        # A failed fit must leave this model as it was.
        new = Annotator(self.preset, self.method, seed=self.seed, **self.options)
        new.workers, workers = self.workers, Workers(self.workers.jobs, self.workers.progress, executor)
        with one_blas_thread():
            if own:
                features, new.reads_images = images, False
            else:
                known = fitting.fit_extractor(new.extractor, images, workers, self.seed)
                features, kept = extract_all(new.extractor, images, workers, on_error or _warn, known)
                keywords = [keywords[row] for row in kept]
                names = (
                    os.fsencode(images[r]) if isinstance(images[r], str | os.PathLike) else b"%d" % r
                    for r in kept
                )
                new.names = np.frombuffer(b"\0".join(names), np.uint8)
            new.vocabulary = _vocabulary(keywords)
            new.shapes = {name: list(array.shape[1:]) for name, array in features.arrays.items()}
            labels = words.word_matrix(keywords, new.vocabulary)
            data = TrainingSet(features, labels, duplicate_groups(features, labels, workers))
            rows, scores = fitting.fit_method(new.learner, data, workers, self.seed)
            present, counts = labels[rows].toarray() > 0, labels.sum(0)
            confidences = new.calibration.fit(scores, present, counts / len(data), self.seed)
            new.quality = left_out_quality(confidences, present, new.vocabulary, counts, data.groups)
            new.quality |= new.learner.report()
        vars(self).update(vars(new))
        return self

    def features(self, images: Iterable[ImageSource]) -> Features:
        """Describe images as the model sees them. An unreadable one raises `ImageError`."""
        listed = list(_many(images))
        self._require_images()
        return extract_all(self.extractor, listed, self.workers, _raise)[0]

    def scores(self, images: Any, *, executor: Executor | None = None) -> Array:
        """The confidence, from 0 to 1, of every keyword for each image: (images, words).

        `images` may be features, as in `fit`. An unreadable image raises `ImageError`; `stream` goes on.
        """
        self._require_fitted()
        if are_features(images):
            features = as_features(images, self.shapes)
            rows = list(
                self.workers.map(lambda part: self.confidences(features[part]), row_blocks(len(features), 64))
            )
        else:
            rows = [
                _raise(row) if isinstance(row, ImageError) else row
                for row in self.stream(images, executor=executor)
            ]
        return np.vstack([np.empty((0, len(self.vocabulary))), *rows])

    def stream(
        self, images: Iterable[ImageSource], *, executor: Executor | None = None
    ) -> Iterator[Array | ImageError]:
        """Yield each image's row of `scores`, or its `ImageError`, in order and in flat memory."""
        self._require_images()
        workers = Workers(self.workers.jobs, self.workers.progress, executor)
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
        return self.calibration(self.learner.scores(features))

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

    def explain(self, image: ImageSource, keyword: str, top: int = 5) -> list[Example]:
        """The training images that did most for a keyword, each with its share of all that spoke for it.

        An image is named by its path as given to `fit`, or else by its position.
        """
        features = self._describe(image)
        weights = np.maximum(self.learner.influence(features, words.column_of(keyword, self.vocabulary)), 0)
        names = self.names.tobytes().split(b"\0")
        best = [row for row in np.argsort(-weights, kind="stable")[:top] if weights[row] > 0]
        return [Example(os.fsdecode(names[row]), float(weights[row] / weights.sum())) for row in best]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, atomically."""
        self._require_fitted()
        state = {key: getattr(self, name) for key, name in _SAVED.items()}
        state["extractor"] = self.extractor.state() if self.reads_images else None
        state["learner"], state["calibration"] = self.learner.state(), self.calibration.state()
        self.fingerprint = write_model(path, state)

    def _describe(self, image: ImageSource) -> Features:
        self._require_images()
        vectors = self.extractor.extract(read_picture(image, self.extractor.image_side))
        return Features({name: vector[None] for name, vector in vectors.items()})

    def _require_fitted(self) -> None:
        if not self.vocabulary:
            raise InputError("the model is not trained yet; call fit first")

    def _require_images(self) -> None:
        self._require_fitted()
        if not self.reads_images:
            raise InputError("the model was trained on features, not images, so it needs features to score")


# The keys of the file, and their attributes. The three stages follow them.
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
        check_keys("the model", state, [*_SAVED, "extractor", "learner", "calibration"])
        model = Annotator(state["preset"], state["method"], **state["options"])
        for key, name in _SAVED.items():
            setattr(model, name, state[key])
        model.reads_images = state["extractor"] is not None
        if model.reads_images:
            model.extractor.restore(state["extractor"])
        model.learner.restore(state["learner"])
        model.calibration.restore(state["calibration"])
    model.workers, model.fingerprint = workers, origin.fingerprint
    return model


def _many(images: Any) -> Iterable[ImageSource]:
    if is_one_image(images) or not isinstance(images, Iterable):
        raise InputError("images must be a list of images; put a single one in a list")
    return images


def _vocabulary(keywords: list[list[str]]) -> list[str]:
    vocabulary = words.vocabulary_of(keywords)
    if not vocabulary:
        raise InputError("no training image has a keyword")
    if len(vocabulary) > MOST_WORDS:
        raise InputError(f"there are {len(vocabulary):,} different keywords; the limit is {MOST_WORDS:,}")
    return vocabulary


def _warn(error: ImageError) -> None:
    warnings.warn(f"left out {error}", stacklevel=2)


def _raise(error: ImageError) -> Any:
    raise error

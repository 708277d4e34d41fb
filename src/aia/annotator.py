"""Joins the stages: images, features, method, confidence, keywords."""

import copy
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from concurrent.futures import Executor
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from aia import presets
from aia._base import tagging
from aia._base.arrays import Array, row_blocks
from aia._base.keywords import Keyword, best_keywords, cut_off
from aia._base.options import check_range, chosen_subset
from aia._base.own_features import are_features, as_features
from aia._base.saved import check_keys
from aia._base.stages import Features
from aia._base.tagging import PartlyTagged
from aia._base.words import column_of, vocabulary_of
from aia._base.workers import Workers, one_blas_thread
from aia.errors import ImageError, InputError
from aia.features.extractor import Extractor, extract_all, image_batches
from aia.images.picture import REGIONS, read_picture
from aia.images.reading import ImageSource, is_one_image
from aia.io.model_file import Origin, read_model, write_model
from aia.training.scorer import Scorer


class Example(NamedTuple):
    image: str
    weight: float


class Annotator:
    """Learns keywords from tagged images, then scores and tags new ones.

    Parameters
    ----------
    preset : {"fast", "balanced", "accurate", "paper"}, optional
        The features, and the default method. It is "fast", or with `words` "accurate".
    method : str, optional
        Another method; see the manual's list.
    regions : sequence of {"whole", "roi", "bg"}
        The parts of an image to describe: all of it, its salient region, the rest.
    words : sequence of str
        Keywords that need no example: their text says what to look for.
    jobs : int, optional
        Threads for batches and training; by default the cores that the process may use.
    seed : int
        The same seed gives the same scores, whatever `jobs` is.
    progress : bool
        Show progress bars, if standard error is a terminal.
    cache : bool
        Keep the pretrained embeddings of image files, and use those that are kept. `annotate` never does.
    **options
        Options of the features or the method. The error for an unknown one lists them.

    Attributes
    ----------
    vocabulary : list of str
        The keywords, in the order of the columns of `scores`.
    quality : dict
        How well the model did on training images that were left out of their own prediction.
    """

    def __init__(
        self,
        preset: str | None = None,
        method: str | None = None,
        regions: Sequence[str] = REGIONS,
        *,
        words: Iterable[str] = (),
        jobs: int | None = None,
        seed: int = 0,
        progress: bool = False,
        cache: bool = True,
        **options: Any,
    ) -> None:
        self.words = vocabulary_of([tagging.texts("words", words)])
        self.preset, self.method = presets.chosen(preset, method, bool(self.words))
        all_regions = chosen_subset("regions", regions, REGIONS) == list(REGIONS)
        self.options = options if all_regions else {"regions": regions, **options}
        check_range("seed", seed, 0, whole=True)
        self.extractor: Extractor
        self.seed, self.workers = seed, Workers(jobs, progress)
        self.extractor, learner = presets.build(self.preset, self.method, self.options)
        self.extractor.cached, self.scorer = cache, Scorer(learner)
        self.vocabulary: list[str] = []
        self.quality: dict[str, Any] = {}
        self.reads_images = True  # false for a model trained on the user's own features
        self.shapes: dict[str, list[int]] = {}  # of one image's features
        self.names = np.zeros(0, np.uint8)  # of the training images, as bytes with zeros between
        self.origin: Origin | None = None  # once it is in a file

    def fit(
        self,
        images: Any,
        keywords: Iterable[Iterable[str] | PartlyTagged | None] | None = None,
        *,
        on_error: Callable[[ImageError], None] | None = None,
        executor: Executor | None = None,
    ) -> Self:
        """Learn from images and a list of keywords for each.

        Parameters
        ----------
        images : iterable of paths, bytes, PIL images or arrays; or features
            Features are an (images, values) array, a mapping of names to such arrays, or `aia.Features`.
        keywords : iterable of lists of str, optional
            A list holds all that apply, so an empty one says that none does. None says that nobody has tagged
            the image, and `aia.PartlyTagged` that only some keywords are known. A model with `words` needs
            none.
        on_error : callable, optional
            Gets the `ImageError` of each unreadable image, which is left out. The default is a warning.
        executor : concurrent.futures.Executor, optional
            Describes the images, in place of this process's threads.
        """
        from aia.training.course import Course

        own = are_features(images)
        images = as_features(images) if own else list(_many(images))
        given = [None] * len(images) if keywords is None and self.words else tagging.checked(keywords)
        if len(images) != len(given):
            raise InputError(f"there are {len(images)} images but {len(given)} lists of keywords")
        # A failed fit must leave this model as it was.
        settings = {"words": self.words, "seed": self.seed, "cache": self.extractor.cached, **self.options}
        new = Annotator(self.preset, self.method, **settings)
        new.workers, new.reads_images = self.workers, not own
        with one_blas_thread(), self.workers.for_one_call(executor) as workers:
            course = Course(new.extractor, new.scorer, self.words, workers, self.seed, on_error or _warn)
            new.vocabulary, new.quality, features, places = course.run(images, given, self.method)
        new.shapes = {name: list(array.shape[1:]) for name, array in features.arrays.items()}
        if not own:
            new.names = np.frombuffer(b"\0".join(_name(images[p], p) for p in places), np.uint8)
        vars(self).update(vars(new))
        return self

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
                features = self._checked(images)
                rows = list(
                    workers.map(lambda part: self.scorer(features[part]), row_blocks(len(features), 64))
                )
            else:
                rows = [
                    _raise(row) if isinstance(row, ImageError) else row
                    for row in self._stream(images, workers)
                ]
        return np.vstack([np.empty((0, len(self.vocabulary))), *rows])

    def _checked(self, given: Any) -> Features:
        features = as_features(
            given, self.shapes, self.scorer.learner.metrics() if self.scorer.learner else {}
        )
        if self.scorer.reads_text and features.views is None:
            raise InputError(
                "this model also needs the views of its features; pass what `features` gave, whole"
            )
        return features

    def stream(
        self, images: Iterable[ImageSource], *, executor: Executor | None = None, with_embedding: bool = False
    ) -> Iterator[Array | ImageError]:
        """Yield each image's row of `scores`, or its `ImageError`, in order and in flat memory.

        `with_embedding` adds the image's vector, as `embed` gives it, to the end of its row.
        """
        return self._stream(
            images, Workers(self.workers.jobs, self.workers.progress, executor), with_embedding
        )

    def _stream(
        self, images: Iterable[ImageSource], workers: Workers, with_embedding: bool = False
    ) -> Iterator[Array | ImageError]:
        self._require_images()
        total = len(images) if isinstance(images, Sized) else None
        task = partial(Annotator.score_batch, self, with_embedding=with_embedding)
        parts = workers.spread(task, image_batches(_many(images), workers))
        return workers.track((row for part in parts for row in part), "Scoring images", total)

    def score_batch(
        self, images: Sequence[ImageSource], with_embedding: bool = False
    ) -> list[Array | ImageError]:
        """As `stream`, on the calling thread."""
        results = self.extractor.describe_images(images)
        rows: Array = np.zeros((0, 0))
        if readable := [result for result in results if not isinstance(result, ImageError)]:
            rows = self.scorer(features := self.extractor.stack(readable, len(readable)))
            rows = np.hstack([rows, self.extractor.embedding(features)]) if with_embedding else rows
        remaining: Iterator[Array] = iter(rows)
        return [result if isinstance(result, ImageError) else next(remaining) for result in results]

    def embed(self, images: Iterable[ImageSource]) -> Array:
        """A unit vector for each image, as (images, values) float32. An unreadable one raises `ImageError`.

        It is the pretrained embedding where the model has one, and is then the same for all models on that
        backbone. Those of `fast` compare only within one model.
        """
        if not (listed := list(_many(images))):
            return self.embed([np.zeros((8, 8, 3), np.uint8)])[:0]
        return self.extractor.embedding(self.features(listed))

    def annotate(
        self,
        image: ImageSource,
        top: int | None = None,
        min_confidence: float | None = None,
        precision: float | None = None,
    ) -> list[Keyword]:
        """The keywords of one image, best first.

        With no options, those with a confidence of at least 0.35, which may be none. `top` alone gives
        exactly that many (or the whole vocabulary); with `min_confidence`, both limits hold.
        `precision` gives each keyword its own cut-off; see `cut_offs`.
        """
        return self.keywords(self.scorer(self._describe(image))[0], top, min_confidence, precision)

    def keywords(
        self,
        scores: Array,
        top: int | None = None,
        min_confidence: float | None = None,
        precision: float | None = None,
    ) -> list[Keyword]:
        """Pick keywords from one row of `scores`, as `annotate` does."""
        least = cut_off(top, min_confidence, precision)
        return best_keywords(
            scores,
            self.vocabulary,
            top,
            least if precision is None else np.maximum(self.cut_offs(precision), least),
        )

    def cut_offs(self, precision: float) -> Array:
        """For each keyword, the least confidence at which it was that often right on left-out images.

        It is above 1 for a keyword that cannot reach the share, or that has no examples to show it.
        """
        self._require_fitted()
        return self.scorer.cut_offs(precision).copy()

    def info(self) -> dict[str, Any]:
        """What `aia info` gives, as plain values. It names no training image."""
        self._require_fitted()
        extractor, origin = self.extractor if self.reads_images else None, self.origin
        return {
            "preset": self.preset,
            "method": self.method,
            "fingerprint": self.fingerprint,
            "format_version": origin and origin.format,
            "aia_version": origin and origin.aia_version,
            "date": origin and origin.date,
            "weights": extractor.backbone.needs() if extractor and extractor.backbone else None,
            "embedding_space": extractor and extractor.embedding_space(self.fingerprint),
            "vocabulary": list(self.vocabulary),
            "quality": copy.deepcopy(self.quality),
        }

    @property
    def fingerprint(self) -> str | None:
        """Of the file that holds exactly this model."""
        return self.origin and self.origin.fingerprint

    def training_names(self) -> list[str]:
        """Each training image's path as it was given to `fit`, or else its position there."""
        return [os.fsdecode(name) for name in self.names.tobytes().split(b"\0") if name]

    def explain(self, image: ImageSource, keyword: str, top: int = 5) -> list[Example]:
        """The training images that did most for a keyword, each with its share of all that spoke for it.

        An image is named by its path as given to `fit`, or else by its position.
        """
        features = self._describe(image)
        (columns,) = np.nonzero(self.scorer.learned_ == column_of(keyword, self.vocabulary))
        if not (self.scorer.learner and len(columns)):
            raise InputError(f"{keyword!r} is given by its text, so no training image explains it")
        weights = np.maximum(self.scorer.learner.influence(features, columns[0]), 0)
        names = self.training_names()
        best = [row for row in np.argsort(-weights, kind="stable")[:top] if weights[row] > 0]
        return [Example(names[row], float(weights[row] / weights.sum())) for row in best]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, atomically."""
        self._require_fitted()
        state = {key: getattr(self, name) for key, name in _SAVED.items()}
        state["extractor"] = self.extractor.state() if self.reads_images else None
        state["scorer"] = self.scorer.state()
        self.origin = write_model(path, state)

    def _describe(self, image: ImageSource) -> Features:
        self._require_images()
        return self.extractor.features_of([read_picture(image, self.extractor.image_side)])

    def _require_fitted(self) -> None:
        if not self.vocabulary:
            raise InputError("the model is not trained yet; call fit first")

    def _require_images(self) -> None:
        self._require_fitted()
        if not self.reads_images:
            raise InputError("the model was trained on features, not images, so it needs features to score")


# The keys of the file, and their attributes. A model of users' own features has no extractor.
_SAVED = {
    "preset": "preset",
    "method": "method",
    "options": "options",
    "words": "words",
    "seed": "seed",
    "vocabulary": "vocabulary",
    "quality": "quality",
    "shapes": "shapes",
    "image_names": "names",
}


def load(
    path: str | os.PathLike[str],
    *,
    jobs: int | None = None,
    progress: bool = False,
    mmap: bool = False,
    cache: bool = True,
    lazy: bool = False,
) -> Annotator:
    """Read a model that `Annotator.save` wrote. The file holds only data, and no code runs from it.

    With `mmap`, processes share the file's memory; it must then be replaced by renaming, never overwritten.
    With `lazy`, a pretrained network is found, or built, only once an image needs it.
    """
    workers = Workers(jobs, progress)
    with read_model(path, mmap) as (state, origin):
        check_keys("the model", state, [*_SAVED, "extractor", "scorer"])
        model = Annotator(state["preset"], state["method"], cache=cache, **state["options"])
        for key, name in _SAVED.items():
            setattr(model, name, state[key])
        model.reads_images = state["extractor"] is not None
        if model.reads_images:
            model.extractor.restore(state["extractor"])
        model.scorer.restore(state["scorer"])
    if "warning" in model.quality:
        warnings.warn(f"{path}: {model.quality['warning']}", stacklevel=2)
    if model.reads_images and model.extractor.backbone and not lazy:
        model.extractor.backbone.open()
    model.workers, model.origin = workers, origin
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


def _warn(error: ImageError) -> None:
    warnings.warn(f"left out {error}", stacklevel=2)


def _raise(error: ImageError) -> Any:
    raise error

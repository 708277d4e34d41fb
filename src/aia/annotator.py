"""The model as users see it. It joins the stages: images, features, scores, keywords."""

import copy
import os
import warnings
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from aia import presets
from aia._base import tagging
from aia._base.arrays import Array, row_blocks
from aia._base.keywords import Keyword, KeywordChoice, cut_off
from aia._base.options import check_range, chosen_subset
from aia._base.own_features import are_features, as_features, as_features_of_model
from aia._base.prediction import Prediction
from aia._base.stages import Features
from aia._base.tagging import PartlyTagged
from aia._base.words import column_of, excluded_words, vocabulary_of
from aia._base.workers import Workers, known_length, one_blas_thread
from aia.errors import ImageError, InputError
from aia.features.batches import describe_all, image_batches
from aia.features.extractor import ONLY_FEATURES, Extractor, Reading
from aia.images.formats import MAX_PIXELS
from aia.images.picture import REGIONS
from aia.images.reading import ImageSource, is_one_image
from aia.io.model_file import Origin, read_model, write_model
from aia.pretrained.starter import ENGLISH, language_code
from aia.training.trained import Trained

if TYPE_CHECKING:
    from aia._base.phrase_match import PhraseMatch
    from aia.training.readers import Reader

_BLANK = np.zeros((8, 8, 3), np.uint8)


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
    words : sequence of str, or mapping
        Keywords that need no example: their text says what to look for. They may be in any language. A
        mapping gives each its synonyms, which help to find it.
    language : {"en", "de", "fr", "es", "it", "pt", "ja", "zh"}
        A keyword that equals a starter word gets its calibration. This settles those that can mean two
        things, such as "Boot".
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

    Examples
    --------
    >>> import aia
    >>> from aia.scenes import draw_scenes
    >>> images, keywords = draw_scenes(81)
    >>> model = aia.Annotator().fit(images[1:], keywords[1:])
    >>> sorted(word for word, confidence in model.annotate(images[0], top=3))
    ['night', 'sand', 'tree']
    """

    def __init__(
        self,
        preset: str | None = None,
        method: str | None = None,
        regions: Sequence[str] = REGIONS,
        *,
        words: Iterable[str] | Mapping[str, Iterable[str]] = (),
        language: str = ENGLISH,
        jobs: int | None = None,
        seed: int = 0,
        progress: bool = False,
        cache: bool = True,
        **options: Any,
    ) -> None:
        named = vocabulary_of([tagging.texts("words", words)])
        if preset is None:
            preset = presets.default_preset(bool(named))
        if method is None:
            method = presets.default_method(preset)
        if chosen_subset("regions", regions, REGIONS) != list(REGIONS):
            options = {"regions": regions, **options}
        check_range("seed", seed, 0, whole=True)
        self._settings = presets.Settings(
            preset, method, options, named, seed, language_code(language), _synonyms_in(words)
        )
        self._workers = Workers(jobs, progress)
        self._reading = Reading(use_cache=cache)
        self._trained: Trained | None = None
        self._origin: Origin | None = None  # once it is in a file

    @property
    def trained(self) -> Trained:
        """The fitted stages. They are aia's own, and may change with any release."""
        if self._trained is None:
            raise InputError("the model is not trained yet; call fit first")
        return self._trained

    @property
    def preset(self) -> str:
        """The name of the preset."""
        return self._settings.preset

    @property
    def method(self) -> str:
        """The name of the method."""
        return self._settings.method

    @property
    def vocabulary(self) -> list[str]:
        """The keywords, in the order of the columns of `scores`. An untrained model has none."""
        return self._trained.vocabulary if self._trained else []

    @property
    def quality(self) -> dict[str, Any]:
        """How well the model did on training images that were left out of their own prediction."""
        return self._trained.quality if self._trained else {}

    @property
    def fingerprint(self) -> str | None:
        """The identity of the file that holds exactly this model, or None if there is no such file."""
        return self._origin.fingerprint if self._origin else None

    @property
    def reads_images(self) -> bool:
        """Whether it was trained on images. One that was trained on features scores only features."""
        return self.trained.reads_images

    @property
    def reads_text(self) -> bool:
        """Whether its network can compare phrases with images, as `embed_text` needs."""
        return self.trained.extractor.text_tower() is not None

    @property
    def image_side(self) -> int:
        """The pixels to which it shrinks an image's long side. A larger image tells it no more."""
        return self._extractor().image_side

    @property
    def releases_gil(self) -> bool:
        """Whether images are scored without the GIL. If not, many go faster on processes than on threads."""
        return self.trained.extractor.releases_gil

    def fit(
        self,
        images: Any,
        keywords: Iterable[Iterable[str] | PartlyTagged | None] | None = None,
        *,
        groups: Iterable[Hashable] | None = None,
        occasions: Iterable[Hashable] | None = None,
        answers: Iterable[Mapping[str, bool] | None] | None = None,
        learn: Iterable[str] = (),
        ignore: Iterable[str] = (),
        names: Iterable[str] = (),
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
            none, and with the preset "accurate" no images either.
        groups : iterable, optional
            A name or number for each image, or None. Images that share one are left out together when the
            model measures itself. Near-duplicate pictures, and equal rows of features, always are.
        occasions : iterable, optional
            For each image of a photo library, the day or event on which it was taken, or None for one that
            stands alone. A keyword is then held back unless it holds on occasions other than those it was
            learned from, and is no date, name or place. The same goes for `words` beside untagged images.
        answers : iterable, optional
            For each image None, or a mapping from keywords to whether they apply. Unlike `keywords`, these
            may be about images that were picked for being doubtful, so nothing is measured on them.
        learn, ignore : iterable of str
            Keywords, or levels of a hierarchy, never to hold back, and to leave out altogether.
        names : iterable of str
            Keywords that are known to be names of people or places.
        on_error : callable, optional
            Gets the `ImageError` of each unreadable image, which is left out. The default is a warning.
        executor : concurrent.futures.Executor, optional
            Describes the images, in place of this process's threads.

        Returns
        -------
        Annotator
            This model. If training fails, it stays as it was.
        """
        from aia.training.labels import Choices, checked_labels
        from aia.training.run import Run
        from aia.training.trainer import train_on_features, train_on_images

        inputs = as_features(images) if are_features(images) else list(_many(images))
        choices = Choices(groups, occasions, answers, learn, ignore, names)
        labels = checked_labels(len(inputs), keywords, self._settings.words, choices)
        with one_blas_thread(), self._workers.for_one_call(executor) as workers:
            run = Run(workers, self._settings.seed, self._reading, on_error or _warn)
            if isinstance(inputs, Features):
                self._trained = train_on_features(self._settings, inputs, labels, run)
            else:
                self._trained = train_on_images(self._settings, inputs, labels, run)
        self._origin = None
        return self

    def read(self, image: ImageSource, *, max_pixels: int = MAX_PIXELS) -> Array:
        """Decode an image as the model does. Its pixels then get the same scores as the image.

        Returns
        -------
        ndarray of uint8, shape (height, width, 3)
        """
        return self._extractor().read(image, max_pixels).source

    def features(self, images: Iterable[ImageSource]) -> Features:
        """Describe images as the model sees them. An unreadable one raises `ImageError`.

        Returns
        -------
        aia.Features
        """
        listed = list(_many(images))
        if not listed:
            return self.features([_BLANK])[:0]
        with self._workers.for_one_call() as workers:
            return describe_all(self._extractor(), listed, workers, self._reading, _raise).features

    def predict(self, images: Any, *, executor: Executor | None = None) -> Prediction:
        """Score images, and embed them in the same pass. An unreadable one raises `ImageError`.

        Parameters
        ----------
        images : iterable of paths, bytes, PIL images or arrays; or features
        executor : concurrent.futures.Executor, optional
            Does the work, in place of this process's threads.

        Returns
        -------
        aia.Prediction
            Its `scores` are those of `scores`, and its `embedding` is that of `embed`.
        """
        if are_features(images):
            features = self._checked(images)
            return Prediction(self._feature_scores(features), self.trained.extractor.embedding(features))
        with self._workers.for_one_call(executor) as workers:
            results = list(map(_or_raise, self._predictions(images, workers)))
        if not results:
            return self.predict(self.features([]))
        return Prediction(
            scores=np.array([result.scores for result in results]),
            embedding=np.array([result.embedding for result in results]),
        )

    def scores(self, images: Any, *, executor: Executor | None = None) -> Array:
        """Give every keyword a confidence for each image. The arguments are those of `predict`.

        Returns
        -------
        ndarray of shape (images, words)
            Confidences from 0 to 1.
        """
        if are_features(images):
            return self._feature_scores(self._checked(images))
        with self._workers.for_one_call(executor) as workers:
            rows = [_or_raise(result).scores for result in self._predictions(images, workers)]
        return np.array(rows).reshape(len(rows), len(self.vocabulary))

    def embed(self, images: Iterable[ImageSource]) -> Array:
        """Give each image a vector of length 1. An unreadable one raises `ImageError`.

        It is the pretrained embedding where the model has one, and is then the same for all models on that
        backbone. Those of `fast` compare only within one model.

        Returns
        -------
        ndarray of float32, shape (images, values)
        """
        self.check_embeds()
        return self._extractor().embedding(self.features(images))

    def check_embeds(self) -> None:
        """Raise `InputError` if the model gives no vector for an image."""
        if not self._extractor().embeds:
            raise InputError("only the presets fast, balanced and accurate give one vector for an image")

    def embed_text(self, phrases: Sequence[str]) -> Array:
        """Give each phrase a direction, whose product with an image's embedding says how well it fits.

        Returns
        -------
        ndarray of float32, shape (phrases, values)
        """
        texts = [phrase.replace("|", " ") for phrase in tagging.texts("phrases", phrases)]
        with self._workers.for_one_call() as workers:
            return self._reader(workers).directions(texts)

    def match_phrase(self, phrase: str) -> PhraseMatch:
        """Prepare to look for a phrase, in any language.

        Returns
        -------
        callable
            It takes rows of `embed`, and gives the chance that each image fits the phrase.
        """
        with self._workers.for_one_call() as workers:
            return self._reader(workers).match(phrase.replace("|", " "), self._settings.language)

    def stream(
        self, images: Iterable[ImageSource], *, executor: Executor | None = None
    ) -> Iterator[Array | ImageError]:
        """Yield each image's row of `scores`, or its `ImageError`, in order and in flat memory."""
        results = self.predict_each(images, executor=executor)
        return (result if isinstance(result, ImageError) else result.scores for result in results)

    def predict_each(
        self, images: Iterable[ImageSource], *, executor: Executor | None = None
    ) -> Iterator[Prediction | ImageError]:
        """Yield each image's `Prediction`, or its `ImageError`, in order and in flat memory."""
        return self._predictions(images, Workers(self._workers.jobs, self._workers.progress, executor))

    def predict_batch(
        self, images: Sequence[ImageSource], *, max_pixels: int = MAX_PIXELS
    ) -> list[Prediction | ImageError]:
        """As `predict_each`, for a few images together on the calling thread.

        An image with more than `max_pixels` pixels is refused before it is decoded.
        """
        extractor = self._extractor()
        features, errors = extractor.describe_images(images, Reading(self._reading.use_cache, max_pixels))
        if len(errors) == len(images):
            return [errors[place] for place in range(len(images))]
        predictions = map(
            Prediction, self.trained.scorer(features), extractor.embedding(features), strict=True
        )
        return [errors[place] if place in errors else next(predictions) for place in range(len(images))]

    def annotate(
        self,
        image: ImageSource,
        top: int | None = None,
        min_confidence: float | None = None,
        precision: float | None = None,
    ) -> list[Keyword]:
        """Give one image its keywords, on the calling thread. The options are those of `choice`.

        Returns
        -------
        list of aia.Keyword
            The best comes first. By default they are those with a confidence of at least 0.35, if any.
        """
        (scores,) = self.trained.scorer(self._describe(image))
        return self.keywords(scores, top, min_confidence, precision)

    def keywords(
        self,
        scores: Array,
        top: int | None = None,
        min_confidence: float | None = None,
        precision: float | None = None,
    ) -> list[Keyword]:
        """Pick keywords from one row of `scores`, as `annotate` does."""
        row = np.asarray(scores)
        if row.shape != (len(self.trained.vocabulary),):
            raise InputError(f"scores must be one row of {len(self.vocabulary)} values, got {row.shape}")
        return self.choice(top, min_confidence, precision)(row)

    def choice(
        self,
        top: int | None = None,
        min_confidence: float | None = None,
        precision: float | None = None,
        *,
        only: Sequence[str] = (),
        exclude: Sequence[str] = (),
    ) -> KeywordChoice:
        """Settle how keywords are picked, for many rows of scores.

        Parameters
        ----------
        top : int, optional
            Give at most that many. Alone, it gives exactly that many, or all that can be given.
        min_confidence : float, optional
            The cut-off. It is 0.35 unless `top` or `precision` is given.
        precision : float, optional
            Give each keyword its own cut-off; see `cut_offs`.
        only, exclude : sequence of str
            Keywords, or levels of a hierarchy, to look for and to pass over.

        Returns
        -------
        aia.KeywordChoice
        """
        vocabulary = self.trained.vocabulary
        least = cut_off(top, min_confidence, precision)
        own = np.zeros(len(vocabulary)) if precision is None else self.cut_offs(precision)
        own = np.maximum(own, self.trained.scorer.floors())
        if only or exclude:
            excluded = excluded_words(
                vocabulary, tagging.texts("only", only), tagging.texts("exclude", exclude)
            )
            own[excluded] = np.inf
        return KeywordChoice(vocabulary, top, least, own)

    def cut_offs(self, precision: float) -> Array:
        """Find each keyword's least confidence at which it was that often right on left-out images.

        Returns
        -------
        ndarray of shape (words,)
            It is above 1 for a keyword that cannot reach the share, or that has no examples to show it.
        """
        check_range("precision", precision, 0, 1)
        return self.trained.cut_offs(precision).copy()

    def explain(self, image: ImageSource, keyword: str, top: int = 5) -> list[Example]:
        """List the training images that did most for a keyword.

        Returns
        -------
        list of (image, weight)
            An image is named as in `training_names`. Its weight is its share of all that spoke for the word.
        """
        check_range("top", top, 1, whole=True)
        features = self._describe(image)
        column = column_of(keyword, self.vocabulary)
        weights = np.maximum(self.trained.scorer.influence(features, column, keyword), 0)
        best = np.argsort(-weights, kind="stable")[:top]
        names = self.training_names()
        return [Example(names[row], float(weights[row] / weights.sum())) for row in best if weights[row] > 0]

    def training_names(self) -> list[str]:
        """List each training image's path as it was given to `fit`, or else its position there."""
        return self.trained.training_names()

    def info(self) -> dict[str, Any]:
        """Return what `aia info` gives, as plain values. It names no training image."""
        extractor = self.trained.extractor
        origin = self._origin
        return {
            "preset": self.preset,
            "method": self.method,
            "fingerprint": self.fingerprint,
            "format_version": origin and origin.format,
            "aia_version": origin and origin.aia_version,
            "date": origin and origin.date,
            "weights": extractor.weights(),
            "embedding_space": extractor.embedding_space(self.fingerprint),
            "vocabulary": list(self.vocabulary),
            "quality": copy.deepcopy(self.quality),
        }

    def network_files(self, *, text: bool = False) -> Sequence[tuple[str, bytes]]:
        """Download and build what the model needs to run, and with `text` what reading phrases does.

        Returns
        -------
        list of (name, content)
            A folder with these files serves as ``AIA_BACKBONE`` on a machine without a network.
        """
        extractor = self.trained.extractor
        if not text:
            return extractor.files()
        from aia.pretrained.phrases import DEFAULT_TOWER

        return extractor.files() + (extractor.text_tower() or DEFAULT_TOWER).files()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, atomically."""
        self._origin = write_model(path, self.trained.state())

    def _extractor(self) -> Extractor:
        if not self.reads_images:
            raise InputError(ONLY_FEATURES)
        return self.trained.extractor

    def _reader(self, workers: Workers) -> Reader:
        from aia.training.readers import reader_of

        tower = self._extractor().text_tower()
        if tower is None:
            raise InputError("reading text needs a model of the preset accurate, on SigLIP or SigLIP 2")
        return reader_of(tower, workers, self._reading.use_cache)

    def _describe(self, image: ImageSource) -> Features:
        extractor = self._extractor()
        return extractor.describe([extractor.read(image)])

    def _checked(self, given: Any) -> Features:
        return as_features_of_model(given, self.trained.shapes, self.trained.scorer.metrics())

    def _feature_scores(self, features: Features) -> Array:
        def score(rows: slice) -> Array:
            return self.trained.scorer(features[rows])

        with self._workers.for_one_call() as workers:
            parts = list(workers.map(score, row_blocks(len(features), 64)))
        return np.vstack([np.empty((0, len(self.vocabulary))), *parts])

    def _predictions(self, images: Any, workers: Workers) -> Iterator[Prediction | ImageError]:
        self._extractor()
        task = partial(Annotator.predict_batch, self)
        parts = workers.spread(task, image_batches(_many(images), workers))
        results = (result for part in parts for result in part)
        return workers.track(results, "Scoring images", known_length(images))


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

    Parameters
    ----------
    path : path
    jobs, progress, cache
        These are as for `Annotator`.
    mmap : bool
        Let processes share the file's memory. It must then be replaced by renaming, never overwritten.
    lazy : bool
        Find or build a pretrained network only once an image needs it.

    Returns
    -------
    Annotator
    """
    with read_model(path, mmap) as (state, origin):
        trained = Trained.restore(state)
    if "warning" in trained.quality:
        warnings.warn(f"{path}: {trained.quality['warning']}", stacklevel=2)
    if not lazy:
        trained.extractor.open()
    model = Annotator(jobs=jobs, progress=progress, cache=cache)
    model._settings = trained.settings
    model._trained = trained
    model._origin = origin
    return model


def _synonyms_in(words: Any) -> dict[str, list[str]]:
    if not isinstance(words, Mapping):
        return {}
    synonyms = {word: tagging.texts(f"words[{word!r}]", others) for word, others in words.items()}
    return {word: others for word, others in synonyms.items() if others}


def _many(images: Any) -> Iterable[ImageSource]:
    if isinstance(images, np.ndarray) and images.ndim == 3 and not is_one_image(images):
        raise InputError(
            f"an array of shape {images.shape} may be grey pictures or segments; pass list(array) for "
            "pictures, or {'segments': array} for features"
        )
    if is_one_image(images) or not isinstance(images, Iterable):
        raise InputError("images must be a list of images; put a single one in a list")
    return images


def _warn(error: ImageError) -> None:
    warnings.warn(f"left out {error}", stacklevel=2)


def _raise(error: ImageError) -> None:
    raise error


def _or_raise(result: Prediction | ImageError) -> Prediction:
    if isinstance(result, ImageError):
        raise result
    return result

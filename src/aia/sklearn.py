"""aia's models as scikit-learn estimators. They need the extra `sklearn`."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from aia._base.arrays import Array, sum_to_one
from aia._base.extras import require
from aia._base.keywords import cut_off
from aia._base.stages import FOR_SHARES, Features
from aia.annotator import Annotator
from aia.errors import InputError
from aia.features.dense import DenseEncoder
from aia.images.reading import is_one_image

require("sklearn", "sklearn")

from scipy.sparse import issparse  # noqa: E402
from sklearn.base import BaseEstimator, ClassifierMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin  # noqa: E402
from sklearn.utils.multiclass import check_classification_targets, type_of_target  # noqa: E402
from sklearn.utils.validation import assert_all_finite, check_is_fitted, column_or_1d, validate_data  # noqa: E402

__all__ = ["DenseFeatures", "ImageClassifier", "TagPropClassifier"]


def _image_list(given: Any) -> list[Any]:
    if is_one_image(given):
        raise InputError("X must be a list of images; put a single one in a list")
    if not hasattr(given, "columns") and getattr(given, "ndim", None) != 2:
        return list(given)
    # A DataFrame, or the array that a ColumnTransformer makes of one.
    table = np.asarray(given)
    if table.shape[1] != 1:
        raise InputError(f"X must have one column, of images; it has {table.shape[1]}")
    return table[:, 0].tolist()


class _TakesImages(BaseEstimator):
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        tags.input_tags.string = True
        return tags


class DenseFeatures(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _TakesImages):
    """Turns images, as paths, bytes, PIL images or arrays, into vectors of length 1 for a linear classifier.

    Parameters
    ----------
    encoding : {"bow", "vlad", "fisher"}
        "bow" gives the roots of a histogram of words. The others reduce RootSIFT and the patch's contrast to
        64 values, and give their VLAD or Fisher vector, scaled centroid by centroid.
    size : int, optional
        The number of words or Gaussians: by default 1,024 for "bow", 64 for "vlad" and 128 for "fisher".
    step, bin_sizes, space
        These are passed to `aia_core.phow`. Flat patches are dropped.
    grids : sequence
        For "bow", these are passed to `aia_core.spatial_pyramid`.
    symmetric : bool
        A patch counts as its mirror image does, and except for "bow" nearly as when turned by a quarter.
        Switch it off where that changes the class, as with letters.
    side : int or None
        Larger images are shrunk to this long side.
    seed : int
    jobs : int, optional
        The number of threads. By default there is one for each core that the process may use.

    Examples
    --------
    >>> from aia.scenes import draw_scenes
    >>> from aia.sklearn import DenseFeatures
    >>> DenseFeatures("vlad", size=8).fit_transform(draw_scenes(5)[0]).shape
    (5, 512)
    """

    def __init__(
        self,
        encoding: str = "fisher",
        size: int | None = None,
        *,
        step: int = 4,
        bin_sizes: Sequence[int] = (4, 6, 8),
        space: str = "grey",
        grids: Sequence[Any] = (1,),
        symmetric: bool = True,
        side: int | None = 320,
        seed: int = 0,
        jobs: int | None = None,
    ) -> None:
        self.encoding = encoding
        self.size = size
        self.step = step
        self.bin_sizes = bin_sizes
        self.space = space
        self.grids = grids
        self.symmetric = symmetric
        self.side = side
        self.seed = seed
        self.jobs = jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the words or Gaussians.

        Parameters
        ----------
        X : list of images, or a DataFrame with one column of them
        y : ignored

        Returns
        -------
        DenseFeatures
            This transformer, fitted.
        """
        self.encoder_ = DenseEncoder(**self.get_params()).fit(_image_list(X))
        self._n_features_out = self.encoder_.transform([]).shape[1]
        return self

    def transform(self, X: Any) -> Array:
        """Describe each image by one vector.

        Parameters
        ----------
        X : list of images, or a DataFrame with one column of them

        Returns
        -------
        ndarray, shape (images, values)
            An image whose patches are all flat gets zeros.
        """
        check_is_fitted(self)
        return self.encoder_.transform(_image_list(X))


class _Classes:
    """A target that gives each row one class."""

    def __init__(self, y: Array) -> None:
        self.classes = np.unique(column_or_1d(y, warn=True))
        if len(self.classes) < 2:
            raise InputError("y has one class only, so there is nothing to tell apart")

    def keywords(self, y: Array) -> list[list[str]]:
        return [[str(number)] for number in np.searchsorted(self.classes, y.ravel())]

    def probabilities(self, confidences: Array) -> Array:
        return sum_to_one(confidences + 1e-12)

    def choose(self, probabilities: Array, min_confidence: float | None) -> Array:
        return self.classes[probabilities.argmax(1)]


class _WordMatrix:
    """A target that is a 0/1 matrix, with a column for each word."""

    def __init__(self, y: Array) -> None:
        self.classes = np.arange(y.shape[1])
        self.dtype = y.dtype
        self.always_present = (y > 0).all(0)

    def keywords(self, y: Array) -> list[list[str]]:
        return [[str(column) for column in np.flatnonzero(row > 0)] for row in y]

    def probabilities(self, confidences: Array) -> Array:
        # An annotator holds such a keyword back, as it tells no image from another. A label is still owed.
        return np.where(self.always_present, 1.0, confidences)

    def choose(self, probabilities: Array, min_confidence: float | None) -> Array:
        chosen = probabilities >= cut_off(None, min_confidence)
        return chosen.astype(self.dtype)


class _Classifier(ClassifierMixin, BaseEstimator):
    """Wraps an `Annotator` whose keywords are the numbers of the classes, or of a 0/1 matrix's columns."""

    min_confidence: float | None

    @abstractmethod
    def _annotator(self) -> Annotator:
        """Return the model that `fit` trains."""

    @abstractmethod
    def _inputs(self, X: Any, fitting: bool) -> Any:
        """Check `X`, and return it as the model takes it."""

    def fit(self, X: Any, y: Any) -> Self:
        """Train the model.

        Parameters
        ----------
        X : array_like or list of images
        y : array_like, shape (rows,) or (rows, words)
            It holds a class for each row, or is a 0/1 matrix with a column for each word.

        Returns
        -------
        self
            This classifier, fitted.
        """
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        inputs = self._inputs(X, fitting=True)
        y = y.toarray() if issparse(y) else np.asarray(y)
        assert_all_finite(y, input_name="y")
        check_classification_targets(y)
        is_matrix = type_of_target(y) == "multilabel-indicator"
        self.target_ = _WordMatrix(y) if is_matrix else _Classes(y)
        self.classes_ = self.target_.classes
        self.model_ = self._annotator().fit(inputs, self.target_.keywords(y))
        return self

    def predict_proba(self, X: Any) -> Array:
        """Estimate how likely each class or word is.

        Parameters
        ----------
        X : array_like or list of images

        Returns
        -------
        ndarray, shape (rows, classes)
            For classes, each row sums to 1. For a 0/1 matrix, each word has its own confidence, and one
            that every training row had gets 1.
        """
        check_is_fitted(self, "model_")
        scores = self.model_.scores(self._inputs(X, fitting=False))
        confidences = np.zeros((len(scores), len(self.classes_)))
        columns = [int(keyword) for keyword in self.model_.vocabulary]
        confidences[:, columns] = scores
        return self.target_.probabilities(confidences)

    def predict(self, X: Any) -> Array:
        """Choose each row's class or words.

        Parameters
        ----------
        X : array_like or list of images

        Returns
        -------
        ndarray, shape (rows,) or (rows, words)
            The likeliest class, or a 0/1 matrix of the words that `Annotator.annotate` would give.
        """
        probabilities = self.predict_proba(X)
        return self.target_.choose(probabilities, self.min_confidence)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


class TagPropClassifier(_Classifier):
    """Classifies vectors by TagProp. It also takes distances of your own.

    Parameters
    ----------
    metric : str
        A distance of `aia_core.pairwise`, or "precomputed". Then X holds the distances to the training rows,
        as (rows, training rows), or as (rows, training rows, kinds) to learn a weight for each kind.
    neighbours, sigmoids, hubness, roots
        These are the options of the method `tagprop`.
    min_confidence : float, optional
        For a 0/1 matrix, this is the cut-off of `predict`.
    seed, jobs
        These are passed to `aia.Annotator`.

    Attributes
    ----------
    classes_ : ndarray
        The classes, or the numbers of a 0/1 matrix's columns.
    model_ : aia.Annotator
        The fitted model. Its keywords are places in `classes_`.

    Examples
    --------
    >>> from aia.sklearn import TagPropClassifier
    >>> rows, classes = [[n % 2 * 5 + n / 20] for n in range(40)], ["low", "high"] * 20
    >>> TagPropClassifier("l1").fit(rows, classes).predict([[1], [6]]).tolist()
    ['low', 'high']
    """

    def __init__(
        self,
        metric: str = "l2",
        *,
        neighbours: int = 200,
        sigmoids: bool = True,
        hubness: float = 0.5,
        roots: bool = True,
        min_confidence: float | None = None,
        seed: int = 0,
        jobs: int | None = None,
    ) -> None:
        self.metric = metric
        self.neighbours = neighbours
        self.sigmoids = sigmoids
        self.hubness = hubness
        self.roots = roots
        self.min_confidence = min_confidence
        self.seed = seed
        self.jobs = jobs

    def _annotator(self) -> Annotator:
        return Annotator(
            method="tagprop",
            neighbours=self.neighbours,
            sigmoids=self.sigmoids,
            hubness=self.hubness,
            roots=self.roots,
            seed=self.seed,
            jobs=self.jobs,
        )

    def _inputs(self, X: Any, fitting: bool) -> Features:
        rows = validate_data(
            self,
            X,
            reset=fitting,
            allow_nd=self.metric == "precomputed",
            ensure_non_negative=self.metric in FOR_SHARES,
        )
        # Each kind of distance becomes a feature. Vectors are of one kind.
        by_kind = rows.reshape(*rows.shape[:2], -1)
        arrays = {str(kind): by_kind[..., kind] for kind in range(by_kind.shape[2])}
        return Features(arrays, dict.fromkeys(arrays, self.metric))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.metric == "precomputed"
        tags.input_tags.positive_only = self.metric in FOR_SHARES
        return tags


class ImageClassifier(_Classifier, _TakesImages):
    """Classifies images, as paths, bytes, PIL images or arrays, with an `aia.Annotator`.

    Parameters
    ----------
    preset, method, seed, jobs
        These are passed to `aia.Annotator`.
    options : mapping, optional
        It holds the annotator's other options.
    min_confidence : float, optional
        For a 0/1 matrix, this is the cut-off of `predict`.

    Attributes
    ----------
    classes_ : ndarray
        The classes, or the numbers of a 0/1 matrix's columns.
    model_ : aia.Annotator
        The fitted model. Its keywords are places in `classes_`.

    Examples
    --------
    >>> from aia.scenes import draw_scenes
    >>> from aia.sklearn import ImageClassifier
    >>> images, keywords = draw_scenes(60)
    >>> at_night = ["night" in words for words in keywords]
    >>> ImageClassifier().fit(images[:50], at_night[:50]).score(images[50:], at_night[50:])
    1.0
    """

    def __init__(
        self,
        preset: str = "fast",
        method: str | None = None,
        *,
        options: Mapping[str, Any] | None = None,
        min_confidence: float | None = None,
        seed: int = 0,
        jobs: int | None = None,
    ) -> None:
        self.preset = preset
        self.method = method
        self.options = options
        self.min_confidence = min_confidence
        self.seed = seed
        self.jobs = jobs

    def _annotator(self) -> Annotator:
        options = self.options or {}
        return Annotator(self.preset, self.method, seed=self.seed, jobs=self.jobs, **options)

    def _inputs(self, X: Any, fitting: bool) -> list[Any]:
        return _image_list(X)

"""aia's models as scikit-learn estimators. They need the extra `sklearn`."""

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
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin  # noqa: E402
from sklearn.utils.multiclass import check_classification_targets, type_of_target  # noqa: E402
from sklearn.utils.validation import assert_all_finite, check_is_fitted, column_or_1d, validate_data  # noqa: E402

__all__ = ["DenseFeatures", "ImageClassifier", "TagPropClassifier"]


def _images(given: Any) -> list[Any]:
    if is_one_image(given):
        raise InputError("X must be a list of images; put a single one in a list")
    return list(given)


class _TakesImages(BaseEstimator):
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array, tags.input_tags.string = False, True, True
        return tags


class DenseFeatures(TransformerMixin, _TakesImages):
    """Turns images, as paths, bytes, PIL images or arrays, into vectors of length 1 for a linear classifier.

    Parameters
    ----------
    encoding : {"bow", "vlad", "fisher"}
        The roots of a histogram of words; or VLAD or the Fisher vector, scaled centroid by centroid, of
        RootSIFT and the patch's contrast, reduced to 64 values.
    size : int, optional
        Words or Gaussians: by default 1,024 for "bow", 64 for "vlad" and 128 for "fisher".
    step, bin_sizes, space
        As in `aia_core.phow`. Flat patches are dropped.
    grids : sequence
        For "bow", as in `aia_core.spatial_pyramid`.
    symmetric : bool
        A patch counts as its mirror image does, and except for "bow" nearly as when turned by a quarter.
        Switch it off where that changes the class, as with letters.
    side : int or None
        Larger images are shrunk to this long side.
    seed : int
    jobs : int, optional
        Threads; by default the cores that the process may use.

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
        self.encoding, self.size, self.step, self.bin_sizes = encoding, size, step, bin_sizes
        self.symmetric = symmetric
        self.space, self.grids, self.side, self.seed, self.jobs = space, grids, side, seed, jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        self.encoder_ = DenseEncoder(**self.get_params()).fit(_images(X))
        return self

    def transform(self, X: Any) -> Array:
        check_is_fitted(self)
        return self.encoder_.transform(_images(X))


class _Classifier(ClassifierMixin, BaseEstimator):
    """An `Annotator` whose keywords are the numbers of the classes, or of the columns of a 0/1 matrix."""

    min_confidence: float | None

    def annotator(self) -> Annotator:
        raise NotImplementedError

    def inputs(self, X: Any, fitting: bool) -> Any:
        raise NotImplementedError

    def fit(self, X: Any, y: Any) -> Self:
        """`y` holds a class for each row, or is a 0/1 matrix with a column for each word."""
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        inputs, y = self.inputs(X, fitting=True), y.toarray() if issparse(y) else np.asarray(y)
        assert_all_finite(y, input_name="y")
        check_classification_targets(y)
        self.multilabel_ = type_of_target(y) == "multilabel-indicator"
        if self.multilabel_:
            self.classes_, self.label_type_ = np.arange(y.shape[1]), y.dtype
            numbers = [np.flatnonzero(row > 0) for row in y]
        else:
            self.classes_, inverse = np.unique(column_or_1d(y, warn=True), return_inverse=True)
            numbers = list(inverse[:, None])
            if len(self.classes_) < 2:
                raise InputError("y has one class only, so there is nothing to tell apart")
        self.model_ = self.annotator().fit(inputs, [list(map(str, row)) for row in numbers])
        return self

    def predict_proba(self, X: Any) -> Array:
        """(rows, classes). They sum to 1 for classes; for a 0/1 matrix, each word has its own confidence."""
        check_is_fitted(self, "model_")
        scores = self.model_.scores(self.inputs(X, fitting=False))
        chances = np.zeros((len(scores), len(self.classes_)))
        chances[:, list(map(int, self.model_.vocabulary))] = scores
        return chances if self.multilabel_ else sum_to_one(chances + 1e-12)

    def predict(self, X: Any) -> Array:
        """The likeliest class; or for a 0/1 matrix, the words that `Annotator.annotate` would give."""
        chances = self.predict_proba(X)
        if self.multilabel_:
            return (chances >= cut_off(None, self.min_confidence)).astype(self.label_type_)
        return self.classes_[chances.argmax(1)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


class TagPropClassifier(_Classifier):
    """TagProp on vectors, or on distances of your own.

    Parameters
    ----------
    metric : str
        A distance of `aia_core.pairwise`, or "precomputed". Then X holds the distances to the training rows,
        as (rows, training rows), or as (rows, training rows, kinds) to learn a weight for each kind.
    neighbours, sigmoids, hubness, roots
        The options of the method `tagprop`.
    min_confidence : float, optional
        For a 0/1 matrix, the cut-off of `predict`.
    seed : int
    jobs : int, optional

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
        self.metric, self.neighbours, self.sigmoids, self.hubness = metric, neighbours, sigmoids, hubness
        self.roots, self.min_confidence, self.seed, self.jobs = roots, min_confidence, seed, jobs

    def annotator(self) -> Annotator:
        settings = {
            name: value
            for name, value in self.get_params().items()
            if name not in ("metric", "min_confidence")
        }
        return Annotator(method="tagprop", **settings)

    def inputs(self, X: Any, fitting: bool) -> Features:
        checks = {"allow_nd": self.metric == "precomputed", "ensure_non_negative": self.metric in FOR_SHARES}
        rows = validate_data(self, X, reset=fitting, **checks)
        kinds = rows.reshape(*rows.shape[:2], -1)
        arrays = {str(kind): kinds[..., kind] for kind in range(kinds.shape[2])}
        return Features(arrays, dict.fromkeys(arrays, self.metric))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise, tags.input_tags.positive_only = (
            self.metric == "precomputed",
            self.metric in FOR_SHARES,
        )
        return tags


class ImageClassifier(_Classifier, _TakesImages):
    """An `aia.Annotator` on images, as paths, bytes, PIL images or arrays. It is `model_` after `fit`.

    Parameters
    ----------
    preset, method, seed, jobs
        As for `aia.Annotator`.
    options : mapping, optional
        Its other options.
    min_confidence : float, optional
        For a 0/1 matrix, the cut-off of `predict`.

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
        self.preset, self.method, self.options = preset, method, options
        self.min_confidence, self.seed, self.jobs = min_confidence, seed, jobs

    def annotator(self) -> Annotator:
        return Annotator(self.preset, self.method, seed=self.seed, jobs=self.jobs, **(self.options or {}))

    def inputs(self, X: Any, fitting: bool) -> list[Any]:
        return _images(X)

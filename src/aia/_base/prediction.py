"""What a model makes of images."""

from typing import NamedTuple

from aia._base.arrays import Array


class Prediction(NamedTuple):
    """The result of `Annotator.predict`. For a single image, both fields lack the first axis.

    Parameters
    ----------
    scores : ndarray of shape (images, words)
        The confidence of every keyword, from 0 to 1.
    embedding : ndarray of float32, shape (images, values)
        A vector of length 1 for each image. It has no values if the model gives no such vector.

    Examples
    --------
    >>> import aia
    >>> from aia.scenes import draw_scenes
    >>> images, keywords = draw_scenes(30)
    >>> prediction = aia.Annotator().fit(images, keywords).predict(images[:2])
    >>> len(prediction.scores), round(float(prediction.embedding[0] @ prediction.embedding[0]), 4)
    (2, 1.0)
    """

    scores: Array
    embedding: Array

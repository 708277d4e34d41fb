"""The work on one image, from its bytes to its part of the reply."""

import base64
import io
import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from PIL import Image

from aia._base.arrays import Array
from aia._base.keywords import keywords_as_json
from aia._base.prediction import Prediction
from aia.annotator import Annotator
from aia.errors import ImageError, InputError
from aia.images.picture import read_picture
from aia.images.reading import ImageTooLarge
from aia.server.messages import refusal_for
from aia.server.options import EmbeddingOptions, Options


class Task(NamedTuple):
    """An image, and what is asked about it."""

    image: bytes
    options: Options


class Outcome(NamedTuple):
    """The answer for one image."""

    status: int
    content: bytes  # A JSON object, which still lacks the image's name.


def failed(status: int, reason: str) -> Outcome:
    """Return the outcome for an image that gets no result."""
    return Outcome(status, json.dumps({"error": reason}).encode())


def label(model: Annotator, tasks: Sequence[Task], max_pixels: int) -> list[Outcome]:
    """Return the outcome of each task. This never raises, since one image must not cost the others."""
    try:
        results = model.predict_batch([task.image for task in tasks], max_pixels=max_pixels)
        return [
            _outcome(model, task, result, max_pixels) for task, result in zip(tasks, results, strict=True)
        ]
    except Exception as error:
        if len(tasks) == 1:
            return [_failure(error)]
    outcomes = []
    for task in tasks:  # Only the task that was the cause fails again.
        outcomes += label(model, [task], max_pixels)
    return outcomes


def warm_up(model: Annotator) -> None:
    """Pay for lazy imports and tables before the first request, and refuse a model that reads no images."""
    image = Image.radial_gradient("L").convert("RGB")
    model.annotate(_encode(image, "JPEG"))


def _outcome(model: Annotator, task: Task, result: Prediction | ImageError, max_pixels: int) -> Outcome:
    if isinstance(result, ImageError):
        return _failure(result)
    options = task.options
    content: dict[str, Any] = {}
    if isinstance(options, EmbeddingOptions):
        model.check_embeds()
        content["embedding"] = result.embedding.astype(float).round(8).tolist()
    else:
        keywords = model.keywords(result.scores, options.top, options.min_confidence, options.precision)
        content["keywords"] = keywords_as_json(keywords)
        if options.region:
            picture = read_picture(task.image, max_pixels=max_pixels)
            content["region"] = _data_url(picture.roi())
    return Outcome(200, json.dumps(content).encode())


def _failure(error: Exception) -> Outcome:
    if isinstance(error, ImageTooLarge):
        return failed(413, error.cause)
    if isinstance(error, ImageError):
        return failed(422, error.cause)
    if isinstance(error, InputError):  # This model cannot do what is asked.
        return failed(400, str(error))
    refusal = refusal_for(error)
    return failed(refusal.status, refusal.reason)


def _data_url(mask: Array) -> str:
    png = _encode(Image.fromarray(mask), "PNG")
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"


def _encode(image: Image.Image, file_format: str) -> bytes:
    file = io.BytesIO()
    image.save(file, file_format)
    return file.getvalue()

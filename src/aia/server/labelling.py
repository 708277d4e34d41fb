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
from aia.images.picture import Picture
from aia.images.reading import ImageTooLarge
from aia.server.messages import refusal_for
from aia.server.options import EmbeddingOptions, KeywordOptions, Options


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
        return _label_together(model, tasks, max_pixels)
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


def _label_together(model: Annotator, tasks: Sequence[Task], max_pixels: int) -> list[Outcome]:
    # An image whose region is wanted is decoded here, once for both its keywords and its region.
    decoded = {
        place: model.read(task.image, max_pixels=max_pixels)
        for place, task in enumerate(tasks)
        if isinstance(task.options, KeywordOptions) and task.options.region
    }
    images = [decoded.get(place, task.image) for place, task in enumerate(tasks)]
    outcomes = []
    for place, result in enumerate(model.predict_batch(images, max_pixels=max_pixels)):
        if isinstance(result, ImageError):
            outcomes.append(_failure(result))
            continue
        content = _content(model, result, tasks[place].options)
        if place in decoded:
            content["region"] = _data_url(Picture(decoded[place]).roi())
        outcomes.append(Outcome(200, json.dumps(content).encode()))
    return outcomes


def _content(model: Annotator, prediction: Prediction, options: Options) -> dict[str, Any]:
    if isinstance(options, EmbeddingOptions):
        model.check_embeds()
        return {"embedding": prediction.embedding.astype(float).round(8).tolist()}
    keywords = model.keywords(prediction.scores, options.top, options.min_confidence, options.precision)
    return {"keywords": keywords_as_json(keywords)}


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

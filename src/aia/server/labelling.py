"""The work on one image, from its bytes to its part of the reply."""

import base64
import io
import json
import logging
from collections.abc import Sequence
from typing import Any

from PIL import Image

from aia._base.keywords import keywords_as_json
from aia._base.prediction import Prediction
from aia.annotator import Annotator
from aia.errors import ImageError, InputError
from aia.images.picture import read_picture
from aia.images.reading import ImageTooLarge
from aia.server.options import Options

Outcome = tuple[int, bytes]  # a status, and a JSON object


def failed(status: int, reason: str) -> Outcome:
    return status, json.dumps({"error": reason}).encode()


def label(model: Annotator, jobs: Sequence[tuple[bytes, Options]], max_pixels: int) -> list[Outcome]:
    """Never raises: one image must end neither its worker nor the rest of its request."""
    try:
        results = model.predict_batch([image for image, _ in jobs], max_pixels=max_pixels)
        return [_outcome(model, result, *job) for result, job in zip(results, jobs, strict=True)]
    except Exception as error:
        if len(jobs) == 1:
            return [_failure(error)]
    return [outcome for job in jobs for outcome in label(model, [job], max_pixels)]


def _outcome(model: Annotator, result: Prediction | ImageError, image: bytes, options: Options) -> Outcome:
    if isinstance(result, ImageError):
        return _failure(result)
    return 200, json.dumps(_fields(model, result, image, options)).encode()


def _fields(model: Annotator, prediction: Prediction, image: bytes, options: Options) -> dict[str, Any]:
    if options.embed:
        model.check_embeds()
        return {"embedding": prediction.embedding.astype(float).round(8).tolist()}
    keywords = model.keywords(prediction.scores, options.top, options.min_confidence, options.precision)
    fields: dict[str, Any] = {"keywords": keywords_as_json(keywords)}
    if options.region:
        mask = _encoded(Image.fromarray(read_picture(image).roi()), "PNG")
        fields["region"] = f"data:image/png;base64,{base64.b64encode(mask).decode()}"
    return fields


def _failure(error: Exception) -> Outcome:
    if isinstance(error, ImageError):
        return failed(413 if isinstance(error, ImageTooLarge) else 422, error.cause)
    if isinstance(error, InputError):  # this model cannot do what is asked
        return failed(400, str(error))
    if isinstance(error, MemoryError):
        return failed(503, "the server is out of memory")
    logging.getLogger("aia.server").exception("aia: failed on an image")
    return failed(500, "a fault in aia; the server's log has the details")


def warm_up(model: Annotator) -> None:
    """Pay for lazy imports and tables before the first request, and refuse a model that reads no images."""
    model.annotate(_encoded(Image.radial_gradient("L").convert("RGB"), "JPEG"))


def _encoded(image: Image.Image, kind: str) -> bytes:
    file = io.BytesIO()
    image.save(file, kind)
    return file.getvalue()

"""The work on one image, from its bytes to its part of the reply."""

import base64
import io
import json
import logging
from collections.abc import Sequence
from typing import Any

from PIL import Image

from aia._base.arrays import Array
from aia._base.keywords import keywords_as_json
from aia._base.stages import Features
from aia.annotator import Annotator
from aia.errors import ImageError, InputError
from aia.images.picture import Picture, read_picture
from aia.images.reading import ImageTooLarge
from aia.server.options import Options

Outcome = tuple[int, bytes]  # a status, and a JSON object


def failed(status: int, reason: str) -> Outcome:
    return status, json.dumps({"error": reason}).encode()


def label(model: Annotator, jobs: Sequence[tuple[bytes, Options]], max_pixels: int) -> list[Outcome]:
    """Never raises: one image must end neither its worker nor the rest of its request."""
    try:
        pictures = [read_picture(image, model.extractor.image_side, max_pixels) for image, _ in jobs]
        features = model.extractor.features_of(pictures)
        scores = model.scorer(features)
        return [
            (200, json.dumps(_fields(model, features, scores, pictures, row, options)).encode())
            for row, (_, options) in enumerate(jobs)
        ]
    except Exception as error:
        if len(jobs) == 1:
            return [_failure(error)]
    return [outcome for job in jobs for outcome in label(model, [job], max_pixels)]


def _fields(
    model: Annotator, features: Features, scores: Array, pictures: list[Picture], row: int, options: Options
) -> dict[str, Any]:
    if options.embed:
        vector = model.extractor.embedding(features[row : row + 1])[0]
        return {"embedding": vector.astype(float).round(8).tolist()}
    keywords = model.keywords(scores[row], options.top, options.min_confidence, options.precision)
    fields: dict[str, Any] = {"keywords": keywords_as_json(keywords)}
    if options.region:
        mask = _encoded(Image.fromarray(pictures[row].roi()), "PNG")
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

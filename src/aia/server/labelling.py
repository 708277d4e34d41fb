"""The work on one image, from its bytes to its part of the reply."""

import base64
import io
import json
import logging
from typing import Any

from PIL import Image

from aia._base.keywords import keywords_as_json
from aia.annotator import Annotator
from aia.errors import ImageError, InputError
from aia.images.picture import read_picture
from aia.images.reading import ImageTooLarge
from aia.server.options import Options

Outcome = tuple[int, bytes]  # a status, and a JSON object


def failed(status: int, reason: str) -> Outcome:
    return status, json.dumps({"error": reason}).encode()


def label(model: Annotator, image: bytes, options: Options, max_pixels: int) -> Outcome:
    """Never raises: one image must end neither its worker nor the rest of its request."""
    try:
        picture = read_picture(image, model.extractor.image_side, max_pixels)
        features = model.extractor.features_of(picture)
        if options.embed:
            vector = model.extractor.embedding(features)[0]
            return 200, json.dumps({"embedding": vector.astype(float).round(8).tolist()}).encode()
        keywords = model.keywords(
            model.scorer(features)[0], options.top, options.min_confidence, options.precision
        )
        fields: dict[str, Any] = {"keywords": keywords_as_json(keywords)}
        if options.region:
            mask = _encoded(Image.fromarray(picture.roi()), "PNG")
            fields["region"] = f"data:image/png;base64,{base64.b64encode(mask).decode()}"
        return 200, json.dumps(fields).encode()
    except ImageError as error:
        return failed(413 if isinstance(error, ImageTooLarge) else 422, error.cause)
    except InputError as error:  # this model cannot do what is asked
        return failed(400, str(error))
    except MemoryError:
        return failed(503, "the server is out of memory")
    except Exception:
        logging.getLogger("aia.server").exception("aia: failed on an image")
        return failed(500, "a fault in aia; the server's log has the details")


def warm_up(model: Annotator) -> None:
    """Pay for lazy imports and tables before the first request, and refuse a model that reads no images."""
    model.annotate(_encoded(Image.radial_gradient("L").convert("RGB"), "JPEG"))


def _encoded(image: Image.Image, kind: str) -> bytes:
    file = io.BytesIO()
    image.save(file, kind)
    return file.getvalue()

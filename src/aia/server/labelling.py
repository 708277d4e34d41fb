"""The work on one image, from its bytes to its part of the reply."""

import base64
import io
import logging
from typing import Any, NamedTuple

from PIL import Image

from aia._base.keywords import keywords_as_json
from aia.annotator import Annotator
from aia.errors import ImageError
from aia.images.picture import read_picture
from aia.images.reading import ImageTooLarge


class Options(NamedTuple):
    top: int | None = None
    min_confidence: float | None = None
    region: bool = False


class Outcome(NamedTuple):
    status: int
    fields: dict[str, Any]

    @classmethod
    def failed(cls, status: int, reason: str) -> "Outcome":
        return cls(status, {"error": reason})


def label(model: Annotator, image: bytes, options: Options, max_pixels: int) -> Outcome:
    """Never raises: one image must end neither its worker nor the rest of its request."""
    try:
        picture = read_picture(image, model.extractor.image_side, max_pixels)
        keywords = model.annotate(picture.source, options.top, options.min_confidence)
        fields: dict[str, Any] = {"keywords": keywords_as_json(keywords)}
        if options.region:
            mask = _encoded(Image.fromarray(picture.roi()), "PNG")
            fields["region"] = f"data:image/png;base64,{base64.b64encode(mask).decode()}"
        return Outcome(200, fields)
    except ImageError as error:
        return Outcome.failed(413 if isinstance(error, ImageTooLarge) else 422, error.cause)
    except MemoryError:
        return Outcome.failed(503, "the server is out of memory")
    except Exception:
        logging.getLogger("aia.server").exception("aia: failed on an image")
        return Outcome.failed(500, "a fault in aia; the server's log has the details")


def warm_up(model: Annotator) -> None:
    """Pay for lazy imports and tables before the first request, and refuse a model that reads no images."""
    model.annotate(_encoded(Image.radial_gradient("L").convert("RGB"), "JPEG"))


def _encoded(image: Image.Image, kind: str) -> bytes:
    file = io.BytesIO()
    image.save(file, kind)
    return file.getvalue()

"""An image and its salient region, as text for a page."""

import base64
import io
from typing import Any

import numpy as np
from PIL import Image

from aia.errors import ImageError
from aia.images.picture import read_picture
from aia.images.reading import ImageSource


def thumbnail(image: ImageSource) -> dict[str, Any]:
    """Return the fields ``thumbnail`` and ``shade`` of a photo on the page.

    An image that can no longer be read gets neither, since its keywords are still worth showing.
    """
    try:
        picture = read_picture(image)
    except ImageError:
        return {}
    jpeg = io.BytesIO()
    Image.fromarray(picture.rgb).save(jpeg, "jpeg", quality=70)
    # The shade covers what is not salient. Its edges are the pixels, counted along the rows, at which it
    # ends or begins again.
    changes = np.diff(picture.roi().ravel(), prepend=False)
    edges = np.flatnonzero(changes).astype("<u2")
    height, width = picture.shape
    return {
        "thumbnail": "data:image/jpeg;base64," + _base64(jpeg.getvalue()),
        "shade": {"height": height, "width": width, "edges": _base64(edges.tobytes())},
    }


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()

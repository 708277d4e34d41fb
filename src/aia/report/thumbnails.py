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
    """Empty if the image can no longer be read; its keywords are still worth showing."""
    try:
        picture = read_picture(image)
    except ImageError:
        return {}
    Image.fromarray(picture.rgb).save(file := io.BytesIO(), "jpeg", quality=70)
    # The pixels, counted along the rows, at which the shade ends or begins again.
    edges = np.flatnonzero(np.diff(picture.roi().ravel(), prepend=False)).astype("<u2")
    return {
        "thumbnail": "data:image/jpeg;base64," + base64.b64encode(file.getbuffer()).decode(),
        "shade": [*picture.shape, base64.b64encode(edges.tobytes()).decode()],
    }

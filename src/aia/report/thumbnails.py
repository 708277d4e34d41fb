"""An image and its salient region, as data URLs."""

import base64
import io
from typing import Any

from PIL import Image

from aia.errors import ImageError
from aia.io.images import ImageSource, read_image
from aia.picture import LONG_SIDE, Picture


def thumbnail(image: ImageSource) -> dict[str, str]:
    """Empty if the image can no longer be read; its keywords are still worth showing."""
    try:
        picture = Picture(read_image(image, LONG_SIDE))
    except ImageError:
        return {}
    shade = Image.fromarray(picture.roi().view("u1"), "P")
    shade.putpalette([0, 0, 0, 200, 0, 0, 0, 0], "RGBA")
    return {
        "thumbnail": _data_url(Image.fromarray(picture.rgb), "jpeg", quality=70, optimize=True),
        "shade": _data_url(shade, "png", bits=1),
    }


def _data_url(image: Image.Image, kind: str, **options: Any) -> str:
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return f"data:image/{kind};base64,{base64.b64encode(buffer.getbuffer()).decode()}"

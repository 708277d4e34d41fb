"""An image and its salient region, as data URLs."""

import base64
import io
from typing import Any

from PIL import Image

from aia.errors import ImageError
from aia.images.picture import read_picture
from aia.images.reading import ImageSource


def thumbnail(image: ImageSource) -> dict[str, str]:
    """Empty if the image can no longer be read; its keywords are still worth showing."""
    try:
        picture = read_picture(image)
    except ImageError:
        return {}
    shade = Image.fromarray(picture.roi().view("u1"), "P")
    shade.putpalette([0, 0, 0, 200, 0, 0, 0, 0], "RGBA")
    return {
        "thumbnail": _data_url(Image.fromarray(picture.rgb), "jpeg", quality=70),
        "shade": _data_url(shade, "png", bits=1, compress_level=1),
    }


def _data_url(image: Image.Image, kind: str, **options: Any) -> str:
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return f"data:image/{kind};base64,{base64.b64encode(buffer.getbuffer()).decode()}"

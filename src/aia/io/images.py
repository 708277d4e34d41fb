"""Decodes images into upright 8-bit sRGB."""

import io
import os
from typing import Any, TypeAlias

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from aia.errors import ImageError
from aia.stages import Array

ImageSource: TypeAlias = str | os.PathLike[str] | bytes | Image.Image | Array


def is_one_image(value: Any) -> bool:
    """Whether `value` was passed where a list of images belongs."""
    if isinstance(value, np.ndarray):
        return value.ndim == 3 and value.shape[2] <= 4
    return isinstance(value, str | os.PathLike | bytes | Image.Image)


def _open(source: ImageSource) -> Image.Image:
    if isinstance(source, np.ndarray):
        return Image.fromarray(source)
    return Image.open(io.BytesIO(source) if isinstance(source, bytes) else source)


def _to_rgb(image: Image.Image, side: int | None) -> Array:
    image = ImageOps.exif_transpose(image).convert("RGB")
    if side and max(image.size) > side:
        width, height = (max(round(length * side / max(image.size)), 1) for length in image.size)
        image = image.resize((width, height), Image.Resampling.BICUBIC, reducing_gap=3)
    return np.asarray(image)


def read_image(source: ImageSource, side: int | None = None) -> Array:
    """(height, width, 3) uint8, shrunk if its long side is above `side`. Raises only `ImageError`."""
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else f"<{type(source).__name__}>"
    try:
        if isinstance(source, Image.Image):
            return _to_rgb(source, side)
        with _open(source) as image:
            if side:
                image.draft(None, (side, side))
            return _to_rgb(image, side)
    except UnidentifiedImageError:
        raise ImageError(name, "not an image in a known format") from None
    except Exception as error:  # decoders raise many kinds, and none may end a batch
        raise ImageError(name, getattr(error, "strerror", None) or str(error)) from None

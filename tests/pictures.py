"""Helpers for the tests that encode a picture and read it again."""

import io

import numpy as np
import tifffile

MOSAIC = 32803


def saved(image, kind, **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def difference(first, second):
    assert first.shape == second.shape
    return abs(first.astype(int) - second).mean()


def dng(picture, preview):
    """Return a DNG that is stored on its side. `preview` is its thumbnail's compression, or None."""
    camera = [(50706, "B", 4, (1, 4, 0, 0)), (271, "s", 0, "Make"), (272, "s", 0, "Model"), (274, "H", 1, 6)]
    pattern = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))]
    sideways = np.rot90(np.asarray(picture.resize((768, 512))))
    buffer = io.BytesIO()
    with tifffile.TiffWriter(buffer) as file:
        if preview:
            file.write(
                sideways,
                subfiletype=1,
                subifds=1,
                compression=preview,
                rowsperstrip=9999,
                extratags=camera,
                metadata=None,
            )
        sensor = sideways[..., 1] * np.uint16(257)
        tags = pattern if preview else pattern + camera
        file.write(sensor, photometric=MOSAIC, extratags=tags, metadata=None)
    return buffer.getvalue()

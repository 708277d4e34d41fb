"""Camera RAW files: the preview that the camera made, or else the sensor's data, developed at half size."""

from contextlib import suppress
from typing import IO, Any

from PIL import Image

from aia._base.arrays import Array
from aia._base.extras import require
from aia.errors import InputError
from aia.images.finishing import Appearance, finished
from aia.images.jpeg import read_jpeg
from aia.images.refusals import check_size, damaged, unsupported
from aia.images.request import Request

_ORIENTATION_OF_FLIP = {3: 3, 5: 8, 6: 6}  # from LibRaw's numbers to EXIF's


def read_raw(file: IO[bytes], request: Request) -> Array:
    rawpy = require("rawpy", "raw")
    try:
        with rawpy.imread(file) as raw:
            check_size(raw.sizes.width, raw.sizes.height, request.max_pixels)
            orientation = _ORIENTATION_OF_FLIP.get(raw.sizes.flip)
            # The preview may be missing or damaged. For one in H.265 or JPEG XL, rawpy has no code.
            with suppress(rawpy.LibRawNonFatalError, NotImplementedError, InputError):
                preview = raw.extract_thumb()
                if preview.format == rawpy.ThumbFormat.JPEG:
                    return read_jpeg(preview.data, request, orientation)
                return _finished(preview.data, request, orientation)
            return _finished(_developed(raw), request, orientation)
    except rawpy.LibRawFileUnsupportedError:
        raise unsupported("RAW", "a later rawpy may know its camera") from None
    except rawpy.LibRawError as error:
        raise damaged("RAW", type(error).__name__) from None


def _developed(raw: Any) -> Array:
    from threadpoolctl import threadpool_limits

    # LibRaw would start a thread for each core.
    with threadpool_limits(1, user_api="openmp"):
        return raw.postprocess(half_size=True, use_camera_wb=True, user_flip=0)


def _finished(pixels: Array, request: Request, orientation: int | None) -> Array:
    # The preview of a monochrome camera has one channel.
    image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    return finished(image, request.size_for(image.size), Appearance(orientation or 1))

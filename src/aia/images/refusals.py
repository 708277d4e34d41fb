"""The three reasons for which an image is refused: it is too large, damaged, or of an unsupported kind."""

import re

from PIL import Image

from aia.errors import InputError

MAX_PIXELS = 300_000_000
# This is how the decoders say that a file may be sound, but is of a kind that they do not know.
_SAYS_UNSUPPORTED = re.compile(
    r"unsupported|not supported|cannot handle|not implemented|not been built in|no codec|not installed",
    re.IGNORECASE,
)


def check_size(width: int, height: int, max_pixels: int) -> None:
    if width * height > max_pixels:
        raise Image.DecompressionBombError(f"{width} x {height} pixels is above the limit of {max_pixels:,}")
    if not width * height:
        raise InputError("the image has no pixels")


def damaged(kind: str, detail: str) -> InputError:
    return InputError(f"the {kind} file is damaged or cut short ({detail})")


def unsupported(kind: str, detail: str) -> InputError:
    return InputError(f"unsupported kind of {kind}: {detail}")


def refusal(kind: str, error: Exception) -> Exception:
    """Return the error to raise where the decoder of a format has raised `error`."""
    is_the_systems = isinstance(error, MemoryError) or getattr(error, "errno", None) is not None
    if is_the_systems or isinstance(error, InputError | Image.DecompressionBombError):
        return error
    detail = " ".join(str(error).split()) or type(error).__name__
    if _SAYS_UNSUPPORTED.search(detail):
        return unsupported(kind, detail.removeprefix("cannot handle "))
    return damaged(kind, detail)

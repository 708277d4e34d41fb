"""Settings of the whole process, which only a program may change, and never a library."""

import atexit
import gc
import os
import warnings

import numpy as np
from PIL import Image

from aia.cli._common import say
from aia.images.formats import MAX_PIXELS


def set_up_process() -> None:
    Image.MAX_IMAGE_PIXELS = MAX_PIXELS
    os.environ["OMP_NUM_THREADS"] = "1"  # LibRaw's own threads would exceed --jobs
    # glibc keeps freed memory up to twice the largest block that it has seen freed. Without this one it
    # would return each decoder's buffers to the system, and page faults would take a third of the time.
    np.empty(24 << 20, np.uint8)
    atexit.register(gc.freeze)  # Python would go through all objects again and again as it ends.
    warnings.filterwarnings("ignore", module=r"PIL\.")  # they name no file; real failures are reported
    warnings.showwarning = _show_warning


def _show_warning(message: object, *_: object, **__: object) -> None:
    say(f"aia: {message}")

"""What differs between systems, and marks for tests that need what not every system has."""

import os
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import pytest

# A test takes this many seconds only if it hangs, even on a busy machine under Wine.
PATIENCE = 300

# Wine words this error otherwise, where Python takes it from the system and not from the C library.
NO_SUCH_FILE = "(No such file|not found)" if sys.platform == "win32" else "No such file"
KILLED_STATUS = 9 if sys.platform == "win32" else -9


def can_make_links():
    """Windows lets only some users. Wine reports success, and makes none."""
    with tempfile.TemporaryDirectory() as folder:
        link = Path(folder, "link")
        try:
            link.symlink_to("target")
        except OSError:
            return False
        return link.is_symlink()


def needs_posix(feature):
    return pytest.mark.skipif(os.name != "posix", reason=f"Windows has no {feature}")


def needs_package(name):
    """For those that the extra `test` leaves out on the newest Python. On any other, CI must have them."""
    may_lack = sys.version_info >= (3, 15) or not os.environ.get("CI")
    return pytest.mark.skipif(
        may_lack and find_spec(name) is None, reason=f"{name} has no build for this Python"
    )


def skip_without_fork():
    if not hasattr(os, "fork"):
        pytest.skip("aia serve needs fork")


needs_onnx_runtime = needs_package("onnxruntime")
needs_jpeg_xl = needs_package("pillow_jxl")
needs_links = pytest.mark.skipif(not can_make_links(), reason="symbolic links cannot be made here")
needs_windows = pytest.mark.skipif(sys.platform != "win32", reason="only Windows behaves so")

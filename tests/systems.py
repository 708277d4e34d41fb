"""What differs between systems, and marks for tests that need what not every system has."""

import os
import sys
import tempfile
from pathlib import Path

import pytest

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


needs_links = pytest.mark.skipif(not can_make_links(), reason="symbolic links cannot be made here")
needs_windows = pytest.mark.skipif(sys.platform != "win32", reason="only Windows behaves so")

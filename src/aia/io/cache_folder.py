"""Where aia keeps what it can make again."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    """Return ``AIA_CACHE``, or aia's folder in the user's cache. It may not exist yet."""
    return Path(os.environ.get("AIA_CACHE") or platformdirs.user_cache_path("aia"))

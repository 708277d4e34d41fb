"""Windows refuses to replace a file that any program has open, as virus scanners and indexers briefly do."""

import sys
import time
from collections.abc import Callable
from contextlib import suppress

_WAIT_SECONDS = 1.0 if sys.platform == "win32" else 0.0
_POLL_SECONDS = 0.005


def when_free[**Arguments, Result](
    action: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
) -> Result:
    """Call `action`, and on Windows call it again for a moment if it is refused."""
    deadline = time.monotonic() + _WAIT_SECONDS
    while time.monotonic() < deadline:
        with suppress(PermissionError):
            return action(*args, **kwargs)
        time.sleep(_POLL_SECONDS)
    return action(*args, **kwargs)

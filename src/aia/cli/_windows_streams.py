"""Makes redirected output behave on Windows as it does elsewhere."""

import errno
import io
import sys
from collections.abc import Buffer
from typing import TextIO

from aia.cli._common import discard


class _Redirected(io.FileIO):
    def write(self, data: Buffer, /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno == errno.EINVAL:  # This is how Windows reports a closed pipe.
                discard(self)  # or Python would try again as it exits, and complain
                raise BrokenPipeError(errno.EPIPE, "Broken pipe") from None
            raise


def set_up_streams() -> None:
    """Write UTF-8 to files and pipes. A stream that a calling program has put in place is left alone."""
    if _is_redirected(sys.stdout):
        sys.stdout = _reopened(sys.stdout)
    if _is_redirected(sys.stderr):
        sys.stderr = _reopened(sys.stderr)


def _is_redirected(stream: TextIO | None) -> bool:
    if stream is None or stream.isatty():
        return False
    return stream in (sys.__stdout__, sys.__stderr__)


def _reopened(stream: TextIO) -> TextIO:
    file = io.BufferedWriter(_Redirected(stream.fileno(), "w", closefd=False))
    return io.TextIOWrapper(file, "utf-8", "backslashreplace", line_buffering=bool(stream.line_buffering))

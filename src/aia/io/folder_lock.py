"""A lock on a folder, by which aia's processes take turns. The system frees it when its holder dies."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

_POLL_SECONDS = 0.001


def folder_lock(folder: str, seconds: float) -> AbstractContextManager[None]:
    """Return the lock. Entering it raises `TimeoutError` if it is not free within that many seconds."""
    if sys.platform == "win32":
        return lock_on_file(folder, seconds)
    return _lock_on_folder(folder, seconds)


@contextmanager
def lock_on_file(folder: str, seconds: float) -> Iterator[None]:
    """Windows cannot lock a folder. There filelock deletes this file when it frees the lock."""
    from filelock import FileLock

    with FileLock(f"{folder}/.aia-lock").acquire(seconds, poll_interval=_POLL_SECONDS):
        yield


@contextmanager
def _lock_on_folder(folder: str, seconds: float) -> Iterator[None]:
    """Lock the folder itself, so that no file is left behind."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        deadline = time.monotonic() + seconds
        while _is_held_elsewhere(descriptor):
            if time.monotonic() >= deadline:
                raise TimeoutError
            time.sleep(_POLL_SECONDS)
        yield
    finally:
        os.close(descriptor)


def _is_held_elsewhere(descriptor: int) -> bool:
    """Try to take the lock."""
    import fcntl

    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)  # A file system without locks can still be written.
    return False

"""Returns freed memory to the system."""

import ctypes
import sys


def give_back_memory() -> None:
    """glibc keeps what was freed, and takes as much again for the next thread's image."""
    if sys.platform != "linux":
        return
    libc = ctypes.CDLL(None)
    if hasattr(libc, "malloc_trim"):  # musl has none
        libc.malloc_trim(0)

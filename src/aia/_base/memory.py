"""Returns freed memory to the system."""

import ctypes
import sys


def give_back_memory() -> None:
    """glibc keeps what was freed, and takes as much again for the next thread's image."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)

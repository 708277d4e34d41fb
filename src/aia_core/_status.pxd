# Turns the status that a kernel returns into Python's terms.
from aia_core._kernels.loops cimport INVALID, NO_MEMORY


cdef inline int check_memory(int status) except -1:
    """Raise MemoryError if the kernel ran out of memory."""
    if status == NO_MEMORY:
        raise MemoryError
    return 0


cdef inline bint invalid(int status) except -1:
    """Tell whether the kernel met a bad value. Raise MemoryError if it ran out of memory."""
    check_memory(status)
    return status == INVALID

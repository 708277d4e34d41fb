from aia_core._kernels.loops cimport INVALID, NO_MEMORY


cdef inline bint invalid(int status) except -1:
    """Whether a kernel met a bad value; raises if it ran out of memory."""
    if status == NO_MEMORY:
        raise MemoryError
    return status == INVALID

# Scratch memory.
from libc.stdlib cimport free, malloc


cdef inline Py_ssize_t round_up(Py_ssize_t n, Py_ssize_t multiple) noexcept nogil:
    return (n + multiple - 1) // multiple * multiple


cdef inline void* allocate(Py_ssize_t size) noexcept nogil:
    """Memory that starts on a cache line, or NULL. Give it back with `release`."""
    cdef char* raw = <char*>malloc(size + 128)
    if raw == NULL:
        return NULL
    cdef char* start = raw + 128 - <size_t>raw % 64
    (<char**>start - 1)[0] = raw
    return start


cdef inline void release(void* start) noexcept nogil:
    if start != NULL:
        free((<char**>start - 1)[0])

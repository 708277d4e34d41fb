# Scratch memory.
from libc.stdlib cimport free, malloc
from libc.string cimport memset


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


# The areas that one call works in. Start with Scratch(NULL, False), and check `failed` after the last area.
ctypedef struct Scratch:
    void* last  # each area remembers the one before it
    bint failed


cdef inline void* area(Scratch* scratch, Py_ssize_t size) noexcept nogil:
    cdef void* start = allocate(size)
    if start == NULL:
        scratch.failed = True
    else:
        (<void**>start - 2)[0] = scratch.last
        scratch.last = start
    return start


cdef inline float* floats(Scratch* scratch, Py_ssize_t count) noexcept nogil:
    return <float*>area(scratch, count * sizeof(float))


cdef inline float* zeros(Scratch* scratch, Py_ssize_t count) noexcept nogil:
    cdef float* values = floats(scratch, count)
    if values != NULL:
        memset(values, 0, count * sizeof(float))
    return values


cdef inline int leave(Scratch* scratch, int status) noexcept nogil:
    """Release every area, and pass the status on."""
    cdef void* start
    while scratch.last != NULL:
        start, scratch.last = scratch.last, (<void**>scratch.last - 2)[0]
        release(start)
    return status

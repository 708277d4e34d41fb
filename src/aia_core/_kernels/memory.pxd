# Aligned memory, and the scratch areas that one call works in.
from libc.stdlib cimport free, malloc
from libc.string cimport memset

cdef enum:
    CACHE_LINE = 64  # bytes


# This lies just before the memory that `allocate` returns.
ctypedef struct Preamble:
    void* previous  # the area that was taken before this one, if it belongs to a Scratch
    void* block  # as malloc returned it


# Start with `empty_scratch`, check `failed` after taking the last area, and end with `leave`.
ctypedef struct Scratch:
    void* last
    bint failed


cdef inline Py_ssize_t divide_up(Py_ssize_t n, Py_ssize_t divisor) noexcept nogil:
    return (n + divisor - 1) // divisor


cdef inline Py_ssize_t round_up(Py_ssize_t n, Py_ssize_t multiple) noexcept nogil:
    return divide_up(n, multiple) * multiple


cdef inline Preamble* preamble_of(void* start) noexcept nogil:
    return <Preamble*>start - 1


cdef inline void* allocate(Py_ssize_t size) noexcept nogil:
    """Return memory that starts on a cache line, or NULL. Give it back with `release`."""
    cdef char* block = <char*>malloc(size + 2 * CACHE_LINE)
    if block == NULL:
        return NULL
    cdef char* start = block + 2 * CACHE_LINE - <size_t>block % CACHE_LINE
    preamble_of(start).block = block
    return start


cdef inline void release(void* start) noexcept nogil:
    if start != NULL:
        free(preamble_of(start).block)


cdef inline Scratch empty_scratch() noexcept nogil:
    return Scratch(last=NULL, failed=False)


cdef inline void* area(Scratch* scratch, Py_ssize_t size) noexcept nogil:
    """Take an area of `size` bytes. If memory has run out, set `scratch.failed` and return NULL."""
    cdef void* start = allocate(size)
    if start == NULL:
        scratch.failed = True
        return NULL
    preamble_of(start).previous = scratch.last
    scratch.last = start
    return start


cdef inline void* zeroed_area(Scratch* scratch, Py_ssize_t size) noexcept nogil:
    cdef void* start = area(scratch, size)
    if start != NULL:
        memset(start, 0, size)
    return start


cdef inline float* floats(Scratch* scratch, Py_ssize_t count) noexcept nogil:
    return <float*>area(scratch, count * sizeof(float))


cdef inline float* zeros(Scratch* scratch, Py_ssize_t count) noexcept nogil:
    return <float*>zeroed_area(scratch, count * sizeof(float))


cdef inline void release_areas(Scratch scratch) noexcept nogil:
    """Release every area. `scratch` is a copy, so the original may itself lie in one of them."""
    cdef void* start
    while scratch.last != NULL:
        start = scratch.last
        scratch.last = preamble_of(start).previous
        release(start)


cdef inline int leave(Scratch* scratch, int status) noexcept nogil:
    """Release every area, and pass the status on."""
    release_areas(scratch[0])
    scratch.last = NULL
    return status

# The layout of a packed gallery, and of a query that is made ready for it.
#
# A panel holds PANEL rows, stored bin by bin, so that each lane of a vector is a row. Its values are float32, or
# float16 if it is "narrow".
from libc.stdint cimport uint16_t

from aia_core._kernels.loops cimport PANEL
from aia_core._kernels.memory cimport CACHE_LINE
from aia_core._kernels.simd cimport LANES, prefetch, vf, vload, vload_f16, vstore
from aia_core._kernels.transposing cimport transpose

cdef enum:
    DEPTH = 64  # bins in a block of a panel, which stays in the first-level cache while the queries pass
    QUAD = 4
    STRIP = CACHE_LINE // 4  # bins


# Four non-zero bins of a χ² query.
ctypedef struct Quad:
    float[QUAD] value
    float[QUAD] square  # times SQUARE_SCALE
    Py_ssize_t[QUAD] offset  # of the bin in a panel, in values


ctypedef struct Query:
    const float* values
    float own  # see `own_sum`
    float least  # see `least_trusted`
    Quad* quads  # NULL if the query cannot take the short form of χ²
    int* starts  # the first quad of each block


cdef inline int value_bytes(bint narrow) noexcept nogil:
    return 2 if narrow else 4


cdef inline const void* value_at(bint narrow, const void* panel, Py_ssize_t i) noexcept nogil:
    return <const char*>panel + i * value_bytes(narrow)


cdef inline vf vload_panel(bint narrow, const void* panel, Py_ssize_t i) noexcept nogil:
    if narrow:
        return vload_f16(<const uint16_t*>panel + i)
    return vload(<const float*>panel + i)


cdef inline void take_row(bint narrow, const void* panel, Py_ssize_t bins, Py_ssize_t row, float* out) noexcept nogil:
    cdef Py_ssize_t lane = row % LANES
    cdef float[LANES] lanes
    cdef Py_ssize_t i
    for i in range(bins):
        vstore(lanes, vload_panel(narrow, panel, i * PANEL + row - lane))
        out[i] = lanes[lane]


cdef inline void take_rows(bint narrow, const void* panel, Py_ssize_t bins, float* out) noexcept nogil:
    """Copy all rows out of a panel, as (PANEL, bins). It goes by strips, which fill whole cache lines of `out`."""
    cdef float[STRIP * PANEL] strip
    cdef Py_ssize_t start, depth, row, i
    for start from 0 <= start < bins by STRIP:
        depth = min(bins - start, STRIP)
        for i from 0 <= i < depth * PANEL by LANES:
            vstore(strip + i, vload_panel(narrow, panel, start * PANEL + i))
            prefetch(value_at(narrow, panel, (start + STRIP) * PANEL + i))
        for row from 0 <= row < PANEL by 4:
            transpose(strip + row, PANEL, depth, 4, out + row * bins + start, bins)


cdef inline void fetch_bin(bint narrow, const void* panel, Py_ssize_t i) noexcept nogil:
    """Prefetch one bin of all rows of a panel. It starts at value i."""
    cdef const char* start = <const char*>value_at(narrow, panel, i)
    cdef int line
    for line in range(PANEL * value_bytes(narrow) // CACHE_LINE):
        prefetch(start + CACHE_LINE * line)

# Transposes plain rows into panels (see panels.pxd), and sums each row up.
from aia_core._kernels.loops cimport CHI2, HELLINGER, KL, PANEL, Rows
from aia_core._kernels.panels cimport DEPTH
from aia_core._kernels.simd cimport LANES, vload, vsplat, vsqrt, vstore
from aia_core._kernels.terms cimport own_sum, summary, uses_summaries
from aia_core._kernels.transposing cimport transpose
from aia_core._kernels.vmath cimport vlog


cdef inline void transpose_block(const float* source, Py_ssize_t count, Py_ssize_t bins, Py_ssize_t depth,
                                 float* block) noexcept nogil:
    """Copy `depth` bins of `count` rows into a block. Its other rows become zero."""
    cdef Py_ssize_t row, i
    transpose(source, bins, count, depth, block, PANEL)
    if count < PANEL:
        for i in range(depth):
            for row in range(count, PANEL):
                block[i * PANEL + row] = 0


cdef inline void add_bins(const float* block, Py_ssize_t depth, double* totals) noexcept nogil:
    cdef Py_ssize_t row, i
    for i in range(depth):
        for row in range(PANEL):
            totals[row] += block[i * PANEL + row]


cdef inline void take_logs(float* values, Py_ssize_t n, float eps) noexcept nogil:
    cdef Py_ssize_t i
    for i from 0 <= i < n by LANES:
        vstore(values + i, vlog(vload(values + i) + vsplat(eps)))


cdef inline void take_roots(float* values, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i from 0 <= i < n by LANES:
        vstore(values + i, vsqrt(vload(values + i)))


cdef inline void pack_panel(const Rows* rows, const float* source, Py_ssize_t count, float* panel,
                            float* summaries) noexcept nogil:
    """Pack `count` rows from `source`. The panel holds logarithms for KL, and roots for Hellinger."""
    cdef Py_ssize_t bins = rows.bins
    cdef double[PANEL] totals
    cdef float* block
    cdef Py_ssize_t start, depth, row
    for row in range(PANEL):
        totals[row] = 0
    for start from 0 <= start < bins by DEPTH:
        block = panel + start * PANEL
        depth = min(bins - start, DEPTH)
        transpose_block(source + start, count, bins, depth, block)
        if rows.metric == CHI2:
            add_bins(block, depth, totals)
        elif rows.metric == KL:
            take_logs(block, depth * PANEL, rows.eps)
        elif rows.metric == HELLINGER:
            take_roots(block, depth * PANEL)
    if uses_summaries(rows.metric):
        for row in range(count):
            totals[row] = own_sum(rows.metric, source + row * bins, bins, 0)
    for row in range(PANEL):
        summaries[row] = <float>totals[row]
    for row from 0 <= row < PANEL by LANES:
        vstore(summaries + row, summary(rows.metric, vload(summaries + row)))

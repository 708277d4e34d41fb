"""Histograms of 8-bit pixels: value v falls in bin v * bins // 256.

Few bins are counted without a table: whole vectors of bytes are compared with each bin's edge, and the counts
above neighbouring edges are subtracted. Many bins, or regions, go to several copies of a table of all 256 values.
"""
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t
from libc.stdlib cimport calloc, free
from libc.string cimport memset

from aia_core._kernels.loops cimport *
from aia_core._kernels.simd cimport *

cdef enum:
    BYTES = 4 * LANES
    EDGES = 8  # bin edges compared in one sweep
    FEW_BINS = 33  # up to here, comparing with every edge beats counting in a table
    COPIES = 4  # of a table, so that equal neighbours do not wait for each other's increments
    TABLE = 256 + 8  # padded, so that the copies fall in different cache sets
    RUN = 1 << 30  # pixels counted before 32-bit tables are emptied
    BLOCK = 1024
    GROUPS = 4096 // BYTES - 1  # in a sweep: they fit the first-level cache, and a byte can count them


cdef inline void sweep(const uint8_t* values, Py_ssize_t groups, int channels, const int* edges,
                       uint16_t* above) noexcept nogil:
    """Count, for each of EDGES edges and each byte of a group of `channels` vectors, the values above it."""
    cdef vi[EDGES] counts
    cdef uint8_t[BYTES] lanes
    cdef Py_ssize_t g, c, e, i
    cdef vi centred
    for c in range(channels):
        for e in range(EDGES):
            counts[e] = vsplat_bits(0)
        for g in range(groups):
            centred = vload_bits(values + (g * channels + c) * BYTES) ^ vsplat_bits(-0x7f7f7f80)
            for e in range(EDGES):
                counts[e] = vcount_greater(counts[e], centred, vsplat_bits(edges[e]))
        for e in range(EDGES):
            vstore_bits(lanes, counts[e])
            for i in range(BYTES):
                above[(e * channels + c) * BYTES + i] += lanes[i]


cdef inline const uint8_t* blank_outside(const uint8_t* values, const uint8_t* mask, Py_ssize_t n, int channels,
                                         uint8_t* out, int* inside) noexcept nogil:
    """Copy n pixels, with zeros where the mask is zero, and count the others."""
    cdef Py_ssize_t i, c
    cdef uint16_t count = 0
    for i in range(n):
        count += mask[i] != 0
        for c in range(channels):
            out[i * channels + c] = -(mask[i] != 0)
    for i in range(n * channels):
        out[i] &= values[i]
    inside[0] = count
    return out


cdef inline void count_by_edges(const uint8_t* values, const uint8_t* mask, Py_ssize_t n, int channels, int bins,
                                int64_t* counts) noexcept nogil:
    """Add n interleaved pixels, or those under a mask, to (channels, bins) counts."""
    cdef uint8_t[GROUPS * 4 * BYTES] blanked
    cdef const uint8_t* stretch
    cdef int inside
    cdef int[FEW_BINS] edges
    cdef uint16_t[(FEW_BINS - 1) * 4 * BYTES] above
    cdef uint32_t[4] totals
    cdef Py_ssize_t group = channels * BYTES, sweeps = (bins + EDGES - 2) // EDGES, groups, e, i, c, _
    for e in range(sweeps * EDGES):
        edges[e] = <int>(<uint32_t>((min(((e + 1) * 256 + bins - 1) // bins, 256) - 1) ^ 0x80) * 0x01010101u)
    while n >= BYTES:
        memset(above, 0, sweeps * EDGES * group * sizeof(uint16_t))
        for _ in range(256):  # bytes count to 255, and `above` to 65,535
            groups = min(n // BYTES, GROUPS)
            if groups == 0:
                break
            stretch, inside = values, <int>(groups * BYTES)
            if mask != NULL:
                stretch = blank_outside(values, mask, groups * BYTES, channels, blanked, &inside)
                mask += groups * BYTES
            for e from 0 <= e < (sweeps * EDGES if inside else 0) by EDGES:
                sweep(stretch, groups, channels, edges + e, above + e * group)
            values += groups * group
            n -= groups * BYTES
            for c in range(channels):
                counts[c * bins] += inside
        for e in range(bins - 1):
            for c in range(channels):
                totals[c] = 0
            for i in range(BYTES):
                for c in range(channels):
                    totals[c] += above[e * group + i * channels + c]
            for c in range(channels):
                counts[c * bins + e] -= totals[c]
                counts[c * bins + e + 1] += totals[c]
    for i in range(n):
        for c in range(channels):
            counts[c * bins + (values[i * channels + c] * bins >> 8)] += mask == NULL or mask[i] != 0


cdef inline void count_in_tables(const uint8_t* values, const uint8_t* labels, Py_ssize_t n, int channels,
                                 Py_ssize_t stride, uint32_t* tables) noexcept nogil:
    """Add n pixels to (regions, COPIES, channels, TABLE) tables."""
    cdef Py_ssize_t i, copy, c
    cdef uint32_t* table
    for i from 0 <= i < n - COPIES + 1 by COPIES:
        for copy in range(COPIES):
            table = tables + ((labels[i + copy] * COPIES if labels else 0) + copy) * channels * TABLE
            for c in range(channels):
                table[c * TABLE + values[(i + copy) * stride + c]] += 1
    for i in range(n - n % COPIES, n):
        for c in range(channels):
            tables[((labels[i] * COPIES if labels else 0) * channels + c) * TABLE + values[i * stride + c]] += 1


cdef void count_run(const uint8_t* values, const uint8_t* labels, Py_ssize_t n, int channels,
                    Py_ssize_t stride, uint32_t* tables) noexcept nogil:
    if channels == 3 and stride == 3 and labels == NULL:
        count_in_tables(values, NULL, n, 3, 3, tables)
    elif channels == 3 and labels != NULL:
        count_in_tables(values, labels, n, 3, stride, tables)
    elif channels == 3:
        count_in_tables(values, NULL, n, 3, stride, tables)
    elif labels != NULL:
        count_in_tables(values, labels, n, 1, stride, tables)
    else:
        count_in_tables(values, NULL, n, 1, stride, tables)


cdef void empty_tables(uint32_t* tables, int channels, int regions, int bins, int64_t* counts,
                       Py_ssize_t region_stride) noexcept nogil:
    cdef uint32_t[256] merged
    cdef Py_ssize_t region, c, copy, value
    for region in range(regions):
        for c in range(channels):
            for value in range(256):
                merged[value] = 0
                for copy in range(COPIES):
                    merged[value] += tables[((region * COPIES + copy) * channels + c) * TABLE + value]
            for value in range(256):
                counts[region * region_stride + c * bins + (value * bins >> 8)] += merged[value]
    memset(tables, 0, regions * COPIES * channels * TABLE * sizeof(uint32_t))


cdef Pixels flattened(const Pixels* image) noexcept nogil:
    """The image as one long row, if its rows follow each other."""
    cdef Pixels flat = image[0]
    if flat.row_stride == flat.width * flat.column_stride:
        flat.width, flat.height = flat.width * flat.height, 1
    return flat


cdef int per_channel(const Pixels* pixels, const uint8_t* labels, int regions, int bins,
                     int64_t* counts) noexcept nogil:
    """With no regions, `labels` is a mask of zeros and ones."""
    cdef Pixels image = flattened(pixels)
    cdef int together = 3 if image.channels % 3 == 0 and image.channel_stride == 1 else 1
    cdef bint by_edges = (labels == NULL or regions == 0) and bins <= FEW_BINS and image.width >= 8 * BYTES
    cdef Py_ssize_t first = 0, y, x, n, pending = 0
    cdef const uint8_t* row
    cdef const uint8_t* row_labels
    cdef uint32_t* tables = NULL
    if by_edges and image.channels == image.column_stride == 4 and image.channel_stride == 1:
        together = 4
    by_edges = by_edges and image.column_stride == together
    if not by_edges:
        tables = <uint32_t*>calloc((regions or 2) * COPIES * together * TABLE, sizeof(uint32_t))
        if tables == NULL:
            return NO_MEMORY
    memset(counts, 0, max(regions, 1) * image.channels * bins * sizeof(int64_t))
    while first < image.channels:
        for y in range(image.height):
            row = image.data + y * image.row_stride + first * image.channel_stride
            row_labels = labels + y * image.width if labels else NULL
            if by_edges and together == 1:
                count_by_edges(row, row_labels, image.width, 1, bins, counts + first * bins)
            elif by_edges and together == 3:
                count_by_edges(row, row_labels, image.width, 3, bins, counts + first * bins)
            elif by_edges:
                count_by_edges(row, row_labels, image.width, 4, bins, counts)
            else:
                for x from 0 <= x < image.width by RUN:
                    n = min(image.width - x, RUN)
                    count_run(row + x * image.column_stride, row_labels + x if labels else NULL, n, together,
                              image.column_stride, tables)
                    pending += n
                    if pending >= RUN or (y == image.height - 1 and x + n == image.width):
                        empty_tables(tables + (regions == 0) * COPIES * together * TABLE, together,
                                     max(regions, 1), bins, counts + first * bins, image.channels * bins)
                        pending = 0
        first += together
    free(tables)
    return DONE


cdef inline void refine_cells(uint32_t* cells, const uint8_t* values, Py_ssize_t stride, Py_ssize_t n,
                              uint32_t bins) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        cells[i] = cells[i] * bins + (values[i * stride] * bins >> 8)


cdef int joint(const Pixels* pixels, const uint8_t* labels, int regions, const int* bins,
               int64_t* counts) noexcept nogil:
    cdef Pixels image = flattened(pixels)
    cdef uint32_t[BLOCK] cells
    cdef Py_ssize_t size = max(regions, 1), y, x, n, c, i
    cdef const uint8_t* values
    for c in range(image.channels):
        size *= bins[c]
    memset(counts, 0, size * sizeof(int64_t))
    for y in range(image.height):
        for x from 0 <= x < image.width by BLOCK:
            n = min(image.width - x, BLOCK)
            for i in range(n):
                cells[i] = labels[y * image.width + x + i] if labels and regions else 0
            for c in range(image.channels):
                values = image.data + y * image.row_stride + x * image.column_stride + c * image.channel_stride
                if image.column_stride == 1:
                    refine_cells(cells, values, 1, n, bins[c])
                elif image.column_stride == 3:
                    refine_cells(cells, values, 3, n, bins[c])
                else:
                    refine_cells(cells, values, image.column_stride, n, bins[c])
            if regions == 0:
                for i in range(n):
                    counts[cells[i]] += labels[y * image.width + x + i]
                continue
            # Four distant pixels at a time, since neighbours tend to share a cell.
            for i in range(n // 4):
                for c in range(4):
                    counts[cells[c * (n // 4) + i]] += 1
            for i in range(n - n % 4, n):
                counts[cells[i]] += 1
    return DONE


cdef HistogramLoops loops = HistogramLoops(per_channel, joint)
address = <size_t>&loops

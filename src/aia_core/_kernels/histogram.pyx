"""Histograms of 8-bit pixels: value v falls in bin v * bins // 256.

Few bins are counted without a table: whole vectors of bytes are compared with each bin's edge, and the counts
above neighbouring edges are subtracted. Many bins, or regions, go to several copies of a table of all 256 values.
"""
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t
from libc.stdlib cimport calloc, free
from libc.string cimport memset

from aia_core._kernels.loops cimport DONE, MASKED, NO_MEMORY, HistogramLoops, Pixels
from aia_core._kernels.memory cimport divide_up
from aia_core._kernels.simd cimport (VECTOR_BYTES, vcount_greater, vi, vload_bits, vsplat_bits, vstore_bits,
                                     vstore_bytes, vu8, vzero_bytes)

cdef enum:
    LEVELS = 256
    SIGN = 0x80  # flipping it lets a comparison of signed bytes order unsigned ones

    # Counting by edges. A group is VECTOR_BYTES pixels, so it has one vector for each channel.
    FEW_BINS = 33  # up to here, comparing with every edge beats counting in a table
    NARROWEST = 8 * VECTOR_BYTES  # pixels in a row that repay it
    MOST_CHANNELS = 4
    EDGES = 8  # that are compared in one sweep
    GROUPS = 4096 // VECTOR_BYTES - 1  # in a sweep; they fit the first-level cache, and a byte can count them
    SWEEPS = 256  # whose counts of up to 255 fit 16 bits together

    # Counting in tables.
    COPIES = 4  # of a table, so that equal neighbours do not wait for each other's increments
    TABLE = LEVELS + 8  # padded, so that the copies fall in different cache sets
    RUN = 1 << 30  # pixels that are counted before the 32-bit tables are emptied

    # Joint histograms.
    BLOCK = 1024  # pixels
    STREAMS = 4  # distant pixels that are counted together, since neighbours tend to share a cell


cdef inline int bin_of(int value, int bins) noexcept nogil:
    return (value * bins) >> 8


cdef inline int in_every_byte(uint32_t value) noexcept nogil:
    return <int>(value * 0x01010101u)


cdef inline int upper_edge(Py_ssize_t number, int bins) noexcept nogil:
    """Return a bin's greatest value in the form that `sweep` takes. No value is above the edges of spare bins."""
    cdef Py_ssize_t next_start = min(divide_up((number + 1) * LEVELS, bins), LEVELS)
    return in_every_byte(<uint32_t>(next_start - 1) ^ SIGN)


cdef inline void sweep(const uint8_t* values, Py_ssize_t groups, int channels, const int* edges,
                       uint16_t* above) noexcept nogil:
    """Add to `above`, (EDGES, bytes of a group), the number of groups whose byte is above the edge."""
    cdef vu8[EDGES] counts
    cdef uint8_t[VECTOR_BYTES] lanes
    cdef vi signed_values
    cdef Py_ssize_t v, g, e, i
    for v in range(channels):
        for e in range(EDGES):
            counts[e] = vzero_bytes()
        for g in range(groups):
            signed_values = vload_bits(values + (g * channels + v) * VECTOR_BYTES) ^ vsplat_bits(in_every_byte(SIGN))
            for e in range(EDGES):
                counts[e] = vcount_greater(counts[e], signed_values, vsplat_bits(edges[e]))
        for e in range(EDGES):
            vstore_bytes(lanes, counts[e])
            for i in range(VECTOR_BYTES):
                above[(e * channels + v) * VECTOR_BYTES + i] += lanes[i]


cdef inline int blank_outside(const uint8_t* values, const uint8_t* mask, Py_ssize_t n, int channels,
                              uint8_t* out) noexcept nogil:
    """Copy whole groups of pixels, with zeros where the mask is zero. Return the number of the others."""
    cdef uint16_t inside = 0
    cdef Py_ssize_t i, c
    for i in range(n):
        inside += mask[i] != 0
        for c in range(channels):
            out[i * channels + c] = -(mask[i] != 0)  # all bits, or none
    for i from 0 <= i < n * channels by VECTOR_BYTES:
        vstore_bits(out + i, vload_bits(out + i) & vload_bits(values + i))
    return inside


cdef inline void move_up(const uint16_t* above, int channels, int bins, int64_t* counts) noexcept nogil:
    """All pixels have been counted in the first bin. Move those above each edge on to the next bin."""
    cdef uint32_t[MOST_CHANNELS] totals
    cdef Py_ssize_t e, i, c
    for e in range(bins - 1):
        for c in range(channels):
            totals[c] = 0
        for i in range(VECTOR_BYTES):
            for c in range(channels):
                totals[c] += above[(e * VECTOR_BYTES + i) * channels + c]
        for c in range(channels):
            counts[c * bins + e] -= totals[c]
            counts[c * bins + e + 1] += totals[c]


cdef inline void count_by_edges(const uint8_t* values, const uint8_t* mask, Py_ssize_t n, int channels, int bins,
                                int64_t* counts) noexcept nogil:
    """Add n interleaved pixels, or those under a mask, to the (channels, bins) counts."""
    cdef Py_ssize_t group_bytes = channels * VECTOR_BYTES
    cdef Py_ssize_t edge_count = divide_up(bins - 1, EDGES) * EDGES
    cdef int[FEW_BINS - 1] edges
    cdef uint16_t[(FEW_BINS - 1) * MOST_CHANNELS * VECTOR_BYTES] above
    cdef uint8_t[GROUPS * MOST_CHANNELS * VECTOR_BYTES] blanked
    cdef const uint8_t* stretch
    cdef Py_ssize_t groups, pixels, inside, e, i, c, _
    for e in range(edge_count):
        edges[e] = upper_edge(e, bins)

    while n >= VECTOR_BYTES:
        memset(above, 0, edge_count * group_bytes * sizeof(uint16_t))
        for _ in range(SWEEPS):
            groups = min(n // VECTOR_BYTES, GROUPS)
            if groups == 0:
                break
            pixels = groups * VECTOR_BYTES
            if mask == NULL:
                stretch = values
                inside = pixels
            else:
                stretch = blanked
                inside = blank_outside(values, mask, pixels, channels, blanked)
                mask += pixels
            if inside:
                for e from 0 <= e < edge_count by EDGES:
                    sweep(stretch, groups, channels, edges + e, above + e * group_bytes)
            for c in range(channels):
                counts[c * bins] += inside
            values += pixels * channels
            n -= pixels
        move_up(above, channels, bins, counts)

    for i in range(n):
        inside = mask == NULL or mask[i] != 0
        for c in range(channels):
            counts[c * bins + bin_of(values[i * channels + c], bins)] += inside


cdef inline const uint8_t* labels_from(const uint8_t* labels, Py_ssize_t pixel) noexcept nogil:
    if labels == NULL:
        return NULL
    return labels + pixel


cdef void count_image_by_edges(Pixels image, const uint8_t* mask, int bins, int64_t* counts) noexcept nogil:
    """Count an image whose pixels follow each other in groups of 1, 3 or 4 channels."""
    cdef Py_ssize_t together = image.column_stride
    cdef const uint8_t* row
    cdef const uint8_t* row_mask
    cdef Py_ssize_t first, y
    for first from 0 <= first < image.channels by together:
        for y in range(image.height):
            row = image.data + y * image.row_stride + first * image.channel_stride
            row_mask = labels_from(mask, y * image.width)
            if together == 1:
                count_by_edges(row, row_mask, image.width, 1, bins, counts + first * bins)
            elif together == 3:
                count_by_edges(row, row_mask, image.width, 3, bins, counts + first * bins)
            else:
                count_by_edges(row, row_mask, image.width, 4, bins, counts + first * bins)


cdef inline Py_ssize_t region_at(const uint8_t* labels, Py_ssize_t pixel) noexcept nogil:
    return 0 if labels == NULL else labels[pixel]


cdef inline void count_in_tables(const uint8_t* values, const uint8_t* labels, Py_ssize_t n, int channels,
                                 Py_ssize_t stride, uint32_t* tables) noexcept nogil:
    """Add n pixels, which lie `stride` bytes apart, to the (regions, COPIES, channels, TABLE) tables."""
    cdef uint32_t* table
    cdef Py_ssize_t i, copy, c
    for i from 0 <= i < n - COPIES + 1 by COPIES:
        for copy in range(COPIES):
            table = tables + (region_at(labels, i + copy) * COPIES + copy) * channels * TABLE
            for c in range(channels):
                table[c * TABLE + values[(i + copy) * stride + c]] += 1
    for i in range(n - n % COPIES, n):
        table = tables + region_at(labels, i) * COPIES * channels * TABLE
        for c in range(channels):
            table[c * TABLE + values[i * stride + c]] += 1


cdef void count_run(const uint8_t* values, const uint8_t* labels, Py_ssize_t n, int channels,
                    Py_ssize_t stride, uint32_t* tables) noexcept nogil:
    """Call `count_in_tables` with as many constants as the layout allows. There are 1 or 3 channels."""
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
    """Add the tables to the counts, and set them to zero."""
    cdef uint32_t[LEVELS] merged
    cdef Py_ssize_t region, c, copy
    cdef int value
    for region in range(regions):
        for c in range(channels):
            for value in range(LEVELS):
                merged[value] = 0
                for copy in range(COPIES):
                    merged[value] += tables[((region * COPIES + copy) * channels + c) * TABLE + value]
            for value in range(LEVELS):
                counts[region * region_stride + c * bins + bin_of(value, bins)] += merged[value]
    memset(tables, 0, regions * COPIES * channels * TABLE * sizeof(uint32_t))


cdef int count_image_in_tables(Pixels image, int together, const uint8_t* labels, int regions, int bins,
                               int64_t* counts) noexcept nogil:
    """Count an image of any layout, `together` channels at a time."""
    cdef Py_ssize_t per_region = COPIES * together * TABLE
    cdef int skipped = 0  # regions whose tables are filled but never read
    if regions == MASKED:
        skipped = 1
        regions = 1
    cdef uint32_t* tables = <uint32_t*>calloc((skipped + regions) * per_region, sizeof(uint32_t))
    if tables == NULL:
        return NO_MEMORY

    cdef uint32_t* wanted = tables + skipped * per_region
    cdef Py_ssize_t region_stride = image.channels * bins
    cdef const uint8_t* row
    cdef Py_ssize_t first, pending, y, x, n
    for first from 0 <= first < image.channels by together:
        pending = 0
        for y in range(image.height):
            row = image.data + y * image.row_stride + first * image.channel_stride
            for x from 0 <= x < image.width by RUN:
                n = min(image.width - x, RUN)
                count_run(row + x * image.column_stride, labels_from(labels, y * image.width + x), n, together,
                          image.column_stride, tables)
                pending += n
                if pending >= RUN:
                    empty_tables(wanted, together, regions, bins, counts + first * bins, region_stride)
                    pending = 0
        if pending:
            empty_tables(wanted, together, regions, bins, counts + first * bins, region_stride)
    free(tables)
    return DONE


cdef Pixels flattened(const Pixels* image) noexcept nogil:
    """Return the image as one long row if its rows follow each other, and otherwise as it is."""
    cdef Pixels flat = image[0]
    if flat.row_stride == flat.width * flat.column_stride:
        flat.width *= flat.height
        flat.height = 1
    return flat


cdef int per_channel(const Pixels* pixels, const uint8_t* labels, int regions, int bins,
                     int64_t* counts) noexcept nogil:
    """Write the (regions, channels, bins) counts."""
    cdef Pixels image = flattened(pixels)
    cdef bint is_interleaved = image.channel_stride == 1
    cdef int together = 3 if is_interleaved and image.channels % 3 == 0 else 1
    cdef bint is_rgba = is_interleaved and image.channels == 4 and image.column_stride == 4
    cdef bint has_no_gaps = is_rgba or image.column_stride == together
    cdef bint has_one_region = labels == NULL or regions == MASKED
    memset(counts, 0, max(regions, 1) * image.channels * bins * sizeof(int64_t))
    if has_no_gaps and has_one_region and bins <= FEW_BINS and image.width >= NARROWEST:
        count_image_by_edges(image, labels, bins, counts)
        return DONE
    return count_image_in_tables(image, together, labels, regions, bins, counts)


cdef inline void refine_cells(uint32_t* cells, const uint8_t* values, Py_ssize_t stride, Py_ssize_t n,
                              uint32_t bins) noexcept nogil:
    """Append one more channel's bin to the number of each pixel's cell."""
    cdef Py_ssize_t i
    for i in range(n):
        cells[i] = cells[i] * bins + bin_of(values[i * stride], bins)


cdef inline void count_cells(const uint32_t* cells, Py_ssize_t n, int64_t* counts) noexcept nogil:
    cdef Py_ssize_t apart = n // STREAMS
    cdef Py_ssize_t i, stream
    for i in range(apart):
        for stream in range(STREAMS):
            counts[cells[stream * apart + i]] += 1
    for i in range(STREAMS * apart, n):
        counts[cells[i]] += 1


cdef int joint(const Pixels* pixels, const uint8_t* labels, int regions, const int* bins,
               int64_t* counts) noexcept nogil:
    """Write the (regions, bins[0], bins[1], ...) counts."""
    cdef Pixels image = flattened(pixels)
    cdef Py_ssize_t size = max(regions, 1)
    cdef Py_ssize_t y, x, n, c, i
    for c in range(image.channels):
        size *= bins[c]
    memset(counts, 0, size * sizeof(int64_t))

    cdef uint32_t[BLOCK] cells
    cdef const uint8_t* values
    cdef const uint8_t* block_labels
    for y in range(image.height):
        for x from 0 <= x < image.width by BLOCK:
            n = min(image.width - x, BLOCK)
            block_labels = labels_from(labels, y * image.width + x)
            for i in range(n):
                cells[i] = 0 if regions == MASKED else region_at(block_labels, i)
            for c in range(image.channels):
                values = image.data + y * image.row_stride + x * image.column_stride + c * image.channel_stride
                if image.column_stride == 1:
                    refine_cells(cells, values, 1, n, bins[c])
                elif image.column_stride == 3:
                    refine_cells(cells, values, 3, n, bins[c])
                else:
                    refine_cells(cells, values, image.column_stride, n, bins[c])
            if regions == MASKED:
                for i in range(n):
                    counts[cells[i]] += block_labels[i]
            else:
                count_cells(cells, n, counts)
    return DONE


cdef HistogramLoops loops = HistogramLoops(per_channel=per_channel, joint=joint)
address = <size_t>&loops

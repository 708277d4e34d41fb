"""Resizing of 8-bit images with a bicubic filter that widens as the image shrinks.

Far shrinking first sums boxes of pixels, leaving the filter a factor of three to six, so that each byte is read
once and costs one narrow addition. The filter then runs down, on whole rows as they lie, and last across the
few rows that are left, with a pixel's channels as one short vector.
"""
from libc.math cimport ceil, fabs, floor
from libc.stdint cimport uint8_t, uint16_t
from libc.string cimport memcpy

from aia_core._kernels.loops cimport DONE, NO_MEMORY, Pixels, ResizeLoops
from aia_core._kernels.memory cimport (CACHE_LINE, Scratch, area, divide_up, empty_scratch, floats, leave, round_up,
                                       zeroed_area, zeros)
from aia_core._kernels.simd cimport (LANES, prefetch, v4, v4load, v4splat, v4store, vf, vload, vload_u16, vmax, vsplat,
                                     vstore, vstore_u8)

cdef enum:
    LEFT_TO_FILTER = 3  # the least factor that boxes leave to the filter
    LARGEST_BOX = 256  # whose sum fits 16 bits
    REACH = 2  # of the cubic, on each side
    MOST_AHEAD = 1 << 16  # bytes that are prefetched for one row of the result
    MOST_CHANNELS = 4
    ROWS_AT_ONCE = 3  # that are added in one pass
    VECTORS = 8  # that are filtered down together, so that their sums do not wait for each other
    TOGETHER = 4  # pixels that are filtered across together, for the same reason


# The filter along one axis.
ctypedef struct Filter:
    Py_ssize_t box  # pixels that are summed first
    Py_ssize_t boxes
    Py_ssize_t taps  # boxes in one result
    Py_ssize_t* first  # each result's first box
    float* weights  # (results, taps)


cdef inline double cubic(double x) noexcept nogil:
    """Return the weight of Catmull and Rom's spline."""
    x = fabs(x)
    if x < 1:
        return (1.5 * x - 2.5) * x * x + 1
    if x < REACH:
        return ((-0.5 * x + 2.5) * x - 4) * x + 2
    return 0


cdef Filter plan(Scratch* scratch, Py_ssize_t source, Py_ssize_t target) noexcept nogil:
    """Make the filter from `source` pixels to `target`. Its arrays are unusable if `scratch` has failed."""
    cdef double step = <double>source / target
    cdef double stretch = max(step, 1.0)
    cdef Py_ssize_t results = round_up(target, TOGETHER)  # the spare ones repeat the last
    cdef Filter axis
    axis.box = <Py_ssize_t>(step / LEFT_TO_FILTER)
    axis.box = min(max(axis.box, 1), LARGEST_BOX)
    axis.boxes = divide_up(source, axis.box)
    axis.taps = min(<Py_ssize_t>ceil(2 * REACH * stretch / axis.box), axis.boxes)
    axis.first = <Py_ssize_t*>area(scratch, results * sizeof(Py_ssize_t))
    axis.weights = floats(scratch, results * axis.taps)
    if scratch.failed:
        return axis

    cdef float* weights
    cdef double centre, total, weight
    cdef Py_ssize_t first, start, size, i, t
    for i in range(results):
        centre = (min(i, target - 1) + 0.5) * step
        first = <Py_ssize_t>floor((centre - REACH * stretch) / axis.box + 0.5)
        axis.first[i] = min(max(first, 0), axis.boxes - axis.taps)
        weights = axis.weights + i * axis.taps
        total = 0
        for t in range(axis.taps):
            start = (axis.first[i] + t) * axis.box
            size = min(axis.box, source - start)
            weight = cubic((start + 0.5 * size - centre) / stretch)
            weights[t] = <float>weight
            total += weight * size
        for t in range(axis.taps):
            weights[t] *= <float>(1 / total)
    return axis


cdef inline void add_rows(const uint8_t* row, Py_ssize_t stride, Py_ssize_t n, uint16_t* sums, int count,
                          bint afresh) noexcept nogil:
    cdef uint16_t total
    cdef Py_ssize_t i, r
    for i in range(n):
        total = 0 if afresh else sums[i]
        for r in range(count):
            total += row[r * stride + i]
        sums[i] = total


cdef void sum_rows(const uint8_t* row, Py_ssize_t stride, Py_ssize_t count, Py_ssize_t n,
                   uint16_t* sums) noexcept nogil:
    """Write the sums of `count` rows of n bytes. The first pass takes the rows that whole passes leave over."""
    cdef Py_ssize_t done = (count - 1) % ROWS_AT_ONCE + 1
    if done == 1:
        add_rows(row, stride, n, sums, count=1, afresh=True)
    elif done == 2:
        add_rows(row, stride, n, sums, count=2, afresh=True)
    else:
        add_rows(row, stride, n, sums, count=ROWS_AT_ONCE, afresh=True)
    while done < count:
        add_rows(row + done * stride, stride, n, sums, count=ROWS_AT_ONCE, afresh=False)
        done += ROWS_AT_ONCE


cdef void filter_down(const uint16_t** rows, const float* weights, Py_ssize_t taps, Py_ssize_t n, float* out,
                      const uint8_t* coming, Py_ssize_t coming_size) noexcept nogil:
    """Write the weighted sum of the rows. Meanwhile fetch the bytes that come next, so that memory does not rest."""
    cdef Py_ssize_t fetch_per_tap = coming_size * VECTORS * LANES // (n * taps) + 1
    cdef Py_ssize_t fetched = 0
    cdef Py_ssize_t due = 0
    cdef vf[VECTORS] sums
    cdef Py_ssize_t i, t, v
    for i from 0 <= i < n by VECTORS * LANES:
        for v in range(VECTORS):
            sums[v] = vsplat(0)
        for t in range(taps):
            due = min(due + fetch_per_tap, coming_size)
            while fetched < due:
                prefetch(coming + fetched)
                fetched += CACHE_LINE
            for v in range(VECTORS):
                sums[v] = sums[v] + vsplat(weights[t]) * vload_u16(rows[t] + i + v * LANES)
        for v in range(VECTORS):
            vstore(out + i + v * LANES, sums[v])


cdef void sum_columns(const float* line, Py_ssize_t channels, const Filter* across, float* out) noexcept nogil:
    """Write the sum of each box of pixels in a line, which must be zero past its end."""
    cdef v4 total
    cdef Py_ssize_t i, x
    for i in range(across.boxes):
        total = v4load(line)
        for x in range(1, across.box):
            total = total + v4load(line + x * channels)
        v4store(out + i * channels, total)
        line += across.box * channels


cdef void filter_across(const float* line, Py_ssize_t channels, const Filter* across, Py_ssize_t width,
                        float* out) noexcept nogil:
    """Write one row of the result, plus ½ for rounding. The spare lanes of each store are overwritten by the next."""
    cdef Py_ssize_t taps = across.taps
    cdef v4[TOGETHER] sums
    cdef const float* sources[TOGETHER]
    cdef const float* weights
    cdef Py_ssize_t x, t, p
    for x from 0 <= x < width by TOGETHER:
        weights = across.weights + x * taps
        for p in range(TOGETHER):
            sums[p] = v4splat(0.5)
            sources[p] = line + across.first[x + p] * channels
        for t in range(taps):
            for p in range(TOGETHER):
                sums[p] = sums[p] + v4splat(weights[p * taps + t]) * v4load(sources[p] + t * channels)
        for p in range(TOGETHER):
            v4store(out + (x + p) * channels, sums[p])


cdef inline Py_ssize_t bytes_to_fetch(const Pixels* image, Py_ssize_t next_row, Py_ssize_t height) noexcept nogil:
    """Return how much of the image the next row of the result will read. Rows with gaps are not prefetched."""
    cdef Py_ssize_t row_size = image.width * image.channels
    if image.row_stride != row_size:
        return 0
    cdef Py_ssize_t rows = min(image.height // height, image.height - next_row, MOST_AHEAD // row_size)
    return rows * row_size


cdef int resize(const Pixels* image, Py_ssize_t height, Py_ssize_t width, uint8_t* out) noexcept nogil:
    """Resize an image of up to MOST_CHANNELS channels, whose rows have no gaps between their pixels."""
    cdef Py_ssize_t channels = image.channels
    cdef Py_ssize_t row_size = image.width * channels
    cdef Py_ssize_t pitch = round_up(row_size, VECTORS * LANES)
    cdef Py_ssize_t result_size = width * channels

    cdef Scratch scratch = empty_scratch()
    cdef Filter down = plan(&scratch, image.height, height)
    cdef Filter across = plan(&scratch, image.width, width)
    # The ring holds the last few rows of boxes.
    cdef uint16_t* ring = <uint16_t*>zeroed_area(&scratch, down.taps * pitch * sizeof(uint16_t))
    cdef const uint16_t** rows = <const uint16_t**>area(&scratch, down.taps * sizeof(void*))
    cdef float* line = zeros(&scratch, pitch + MOST_CHANNELS * (across.box + 1))
    cdef float* boxes = zeros(&scratch, across.boxes * channels + MOST_CHANNELS)
    cdef float* result = zeros(&scratch, result_size + MOST_CHANNELS * TOGETHER + LANES)
    cdef uint8_t* levels = <uint8_t*>area(&scratch, result_size + LANES)
    if scratch.failed:
        return leave(&scratch, NO_MEMORY)

    cdef Py_ssize_t summed = 0  # rows of boxes
    cdef Py_ssize_t top, next_row, y, t, i
    for y in range(height):
        summed = max(summed, down.first[y])
        while summed < down.first[y] + down.taps:
            top = summed * down.box
            sum_rows(image.data + top * image.row_stride, image.row_stride, min(down.box, image.height - top),
                     row_size, ring + summed % down.taps * pitch)
            summed += 1
        for t in range(down.taps):
            rows[t] = ring + (down.first[y] + t) % down.taps * pitch
        next_row = min(summed * down.box, image.height - 1)
        filter_down(rows, down.weights + y * down.taps, down.taps, row_size, line,
                    image.data + next_row * image.row_stride, bytes_to_fetch(image, next_row, height))

        if across.box > 1:
            sum_columns(line, channels, &across, boxes)
        filter_across(boxes if across.box > 1 else line, channels, &across, width, result)
        for i from 0 <= i < result_size by LANES:
            vstore_u8(levels + i, vmax(vload(result + i), vsplat(0)))
        memcpy(out + y * result_size, levels, result_size)
    return leave(&scratch, DONE)


cdef ResizeLoops loops = ResizeLoops(resize=resize)
address = <size_t>&loops

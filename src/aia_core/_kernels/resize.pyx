"""Resizing of 8-bit images with a bicubic filter that widens as the image shrinks.

Far shrinking first sums boxes of pixels, leaving the filter a factor of three to six, so that each byte is read
once and costs one narrow addition. The filter then runs down, on whole rows as they lie, and last across the
few rows that are left, with a pixel's channels as one short vector.
"""
from libc.math cimport ceil, fabs, floor
from libc.stdint cimport uint8_t, uint16_t
from libc.string cimport memcpy

from aia_core._kernels.loops cimport *
from aia_core._kernels.memory cimport *
from aia_core._kernels.simd cimport *

cdef enum:
    LEFT_TO_FILTER = 3
    LARGEST_BOX = 256  # whose sum fits 16 bits
    MOST_AHEAD = 1 << 16  # bytes
    VECTORS = 8  # down, whose sums do not wait for each other
    TOGETHER = 4  # pixels across, likewise


ctypedef struct Filter:
    Py_ssize_t box, boxes, taps
    Py_ssize_t* first  # for each result, its first box
    float* weights  # (results, taps), for the sums of boxes


cdef inline double cubic(double x) noexcept nogil:
    x = fabs(x)
    return (1.5 * x - 2.5) * x * x + 1 if x < 1 else ((-0.5 * x + 2.5) * x - 4) * x + 2 if x < 2 else 0


cdef Filter plan(Scratch* scratch, Py_ssize_t source, Py_ssize_t target) noexcept nogil:
    cdef Filter made
    cdef double step = <double>source / target, width = max(step, 1.0), centre, total, weight
    cdef Py_ssize_t i, t, start, size
    made.box = min(max(<Py_ssize_t>(step / LEFT_TO_FILTER), 1), LARGEST_BOX)
    made.boxes = (source + made.box - 1) // made.box
    made.taps = min(<Py_ssize_t>ceil(4 * width / made.box), made.boxes)
    made.first = <Py_ssize_t*>area(scratch, round_up(target, TOGETHER) * sizeof(Py_ssize_t))
    made.weights = floats(scratch, round_up(target, TOGETHER) * made.taps)
    for i in range(0 if scratch.failed else round_up(target, TOGETHER)):
        centre, total = (min(i, target - 1) + 0.5) * step, 0
        start = <Py_ssize_t>floor((centre - 2 * width) / made.box + 0.5)
        made.first[i] = min(max(start, 0), made.boxes - made.taps)
        for t in range(made.taps):
            start = (made.first[i] + t) * made.box
            size = min(made.box, source - start)
            weight = cubic((start + 0.5 * size - centre) / width)
            made.weights[i * made.taps + t] = <float>weight
            total += weight * size
        for t in range(made.taps):
            made.weights[i * made.taps + t] *= <float>(1 / total)
    return made


cdef inline void add_rows(int count, bint is_first, const uint8_t* row, Py_ssize_t stride, Py_ssize_t n,
                          uint16_t* sums) noexcept nogil:
    cdef Py_ssize_t i, r
    cdef uint16_t total
    for i in range(n):
        total = 0 if is_first else sums[i]
        for r in range(count):
            total += row[r * stride + i]
        sums[i] = total


cdef void sum_rows(const uint8_t* row, Py_ssize_t stride, Py_ssize_t count, Py_ssize_t n,
                   uint16_t* sums) noexcept nogil:
    cdef Py_ssize_t done = (count - 1) % 3 + 1
    if done == 1:
        add_rows(1, True, row, stride, n, sums)
    elif done == 2:
        add_rows(2, True, row, stride, n, sums)
    else:
        add_rows(3, True, row, stride, n, sums)
    while done < count:
        add_rows(3, False, row + done * stride, stride, n, sums)
        done += 3


cdef void filter_down(const uint16_t** rows, const float* weights, Py_ssize_t taps, Py_ssize_t n, float* out,
                      const uint8_t* coming, Py_ssize_t size) noexcept nogil:
    """Meanwhile fetches the `size` bytes that are summed next, so that memory does not rest."""
    cdef vf[VECTORS] sums
    cdef Py_ssize_t i, t, v, fetched = 0, each = size * VECTORS * LANES // (n * taps) + 1, due = 0
    for i from 0 <= i < n by VECTORS * LANES:
        for v in range(VECTORS):
            sums[v] = vsplat(0)
        for t in range(taps):
            due = min(due + each, size)
            while fetched < due:
                prefetch(coming + fetched)
                fetched += 64
            for v in range(VECTORS):
                sums[v] = sums[v] + vsplat(weights[t]) * vload_u16(rows[t] + i + v * LANES)
        for v in range(VECTORS):
            vstore(out + i + v * LANES, sums[v])


cdef void sum_columns(const float* line, Py_ssize_t channels, const Filter* across, float* out) noexcept nogil:
    """`line` is zero past its end."""
    cdef Py_ssize_t i, x
    cdef v4 total
    for i in range(across.boxes):
        total = v4load(line)
        for x in range(1, across.box):
            total = total + v4load(line + x * channels)
        v4store(out + i * channels, total)
        line += across.box * channels


cdef void filter_across(const float* line, Py_ssize_t channels, const Filter* across, Py_ssize_t width,
                        float* out) noexcept nogil:
    """A store's spare lanes are overwritten by the next."""
    cdef v4[TOGETHER] sums
    cdef const float* sources[TOGETHER]
    cdef const float* weights
    cdef Py_ssize_t taps = across.taps, x, t, p
    for x from 0 <= x < width by TOGETHER:
        weights = across.weights + x * taps
        for p in range(TOGETHER):
            sums[p], sources[p] = v4splat(0.5), line + across.first[x + p] * channels
        for t in range(taps):
            for p in range(TOGETHER):
                sums[p] = sums[p] + v4splat(weights[p * taps + t]) * v4load(sources[p] + t * channels)
        for p in range(TOGETHER):
            v4store(out + (x + p) * channels, sums[p])


cdef int resize(const Pixels* image, Py_ssize_t height, Py_ssize_t width, uint8_t* out) noexcept nogil:
    """The pixels of a row are packed, and have at most four channels."""
    cdef Py_ssize_t channels = image.channels, n = image.width * channels, pitch = round_up(n, VECTORS * LANES)
    cdef Py_ssize_t result_size = width * channels, summed = 0, start, coming, y, t, i
    cdef Scratch scratch = Scratch(NULL, False)
    cdef Filter down = plan(&scratch, image.height, height), across = plan(&scratch, image.width, width)
    cdef uint16_t* ring = <uint16_t*>zeros(&scratch, down.taps * pitch // 2)  # the last few rows of boxes
    cdef const uint16_t** rows = <const uint16_t**>area(&scratch, down.taps * sizeof(void*))
    cdef float* line = zeros(&scratch, pitch + 4 * across.box + 4)
    cdef float* boxes = zeros(&scratch, across.boxes * channels + 4)
    cdef float* result = zeros(&scratch, result_size + 4 * TOGETHER + LANES)
    cdef uint8_t* levels = <uint8_t*>area(&scratch, result_size + LANES)
    if scratch.failed:
        return leave(&scratch, NO_MEMORY)
    for y in range(height):
        summed = max(summed, down.first[y])
        while summed < down.first[y] + down.taps:
            sum_rows(image.data + summed * down.box * image.row_stride, image.row_stride,
                     min(down.box, image.height - summed * down.box), n, ring + summed % down.taps * pitch)
            summed += 1
        for t in range(down.taps):
            rows[t] = ring + (down.first[y] + t) % down.taps * pitch
        start = min(summed * down.box, image.height - 1)
        coming = min(image.height // height, image.height - start, MOST_AHEAD // n) * n if image.row_stride == n else 0
        filter_down(rows, down.weights + y * down.taps, down.taps, n, line, image.data + start * image.row_stride,
                    coming)
        if across.box > 1:
            sum_columns(line, channels, &across, boxes)
        filter_across(boxes if across.box > 1 else line, channels, &across, width, result)
        for i from 0 <= i < result_size by LANES:
            vstore_u8(levels + i, vmax(vload(result + i), vsplat(0)))
        memcpy(out + y * result_size, levels, result_size)
    return leave(&scratch, DONE)


cdef ResizeLoops loops = ResizeLoops(resize)
address = <size_t>&loops

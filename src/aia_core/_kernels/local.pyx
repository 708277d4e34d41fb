"""Local statistics of float planes, and RootSIFT.

Both filters are separable. They run down the columns a vector at a time, into one line for each plane, and
then along those lines, so that no intermediate image exists.
"""
from libc.math cimport sqrtf
from libc.stdint cimport uint8_t

from aia_core._kernels.limits cimport LARGEST_BIN, MOST_LANES
from aia_core._kernels.loops cimport DONE, NO_MEMORY, LocalLoops
from aia_core._kernels.memory cimport Scratch, empty_scratch, floats, leave, round_up, zeros
from aia_core._kernels.simd cimport LANES, vf, vload, vsplat, vsqrt, vstore, vsum
from aia_core._kernels.vmath cimport all_within, sum_of, vload_upto, vstore_upto

cdef extern from *:
    const float LEAST_TOTAL "1e-37f"  # keeps a row of zeros from being divided by zero


cdef enum:
    USUAL_CELL = 4  # pixels; it has a loop of its own
    REACH = 2  # of the binomial blur, in pixels
    TAPS = 2 * REACH + 1
    MARGIN = MOST_LANES  # on each side of a blurred line
    FLOAT_RUN = 256  # values that are summed in float32 before their total is added in float64


cdef inline void sum_columns(const float* top, Py_ssize_t width, Py_ssize_t cell, float* means,
                             float* spreads) noexcept nogil:
    """Write the mean of each column of pixels in a row of cells, and its sum of squared differences from that."""
    cdef Py_ssize_t used = width // cell * cell
    cdef vf mean, gap, squares
    cdef Py_ssize_t x, y
    for x from 0 <= x < used by LANES:
        mean = vsplat(0)
        for y in range(cell):
            mean = mean + vload_upto(top + y * width + x, used - x)
        mean = mean * vsplat(1.0 / cell)
        squares = vsplat(0)
        for y in range(cell):
            gap = vload_upto(top + y * width + x, used - x) - mean
            squares = squares + gap * gap
        vstore(means + x, mean)
        vstore(spreads + x, squares)


cdef inline void row_of_cells(const float* top, Py_ssize_t width, Py_ssize_t cell, float* means, float* spreads,
                              float* cell_means, float* cell_deviations) noexcept nogil:
    """Write the mean and deviation of each cell in a row. `means` and `spreads` are lines to work in."""
    cdef float mean, gap, squares
    cdef Py_ssize_t column, i
    sum_columns(top, width, cell, means, spreads)
    for column in range(width // cell):
        mean = 0
        for i in range(cell):
            mean += means[column * cell + i]
        mean /= cell
        squares = 0
        for i in range(cell):
            gap = means[column * cell + i] - mean
            squares += spreads[column * cell + i] + cell * gap * gap
        cell_means[column] = mean
        cell_deviations[column] = sqrtf(squares / (cell * cell))


cdef int moments(const float* planes, Py_ssize_t channels, Py_ssize_t height, Py_ssize_t width, Py_ssize_t cell,
                 float* out) noexcept nogil:
    """Write the cells' means for all planes, and then their deviations."""
    cdef Scratch scratch = empty_scratch()
    cdef float* means = floats(&scratch, width + LANES)
    cdef float* spreads = floats(&scratch, width + LANES)
    if scratch.failed:
        return leave(&scratch, NO_MEMORY)

    cdef Py_ssize_t rows = height // cell
    cdef Py_ssize_t columns = width // cell
    cdef Py_ssize_t cells = channels * rows * columns
    cdef const float* top
    cdef Py_ssize_t c, row
    for c in range(channels):
        for row in range(rows):
            top = planes + (c * height + row * cell) * width
            if cell == USUAL_CELL:
                row_of_cells(top, width, USUAL_CELL, means, spreads, out, out + cells)
            else:
                row_of_cells(top, width, cell, means, spreads, out, out + cells)
            out += columns
    return leave(&scratch, DONE)


cdef float plane_mean(const float* plane, Py_ssize_t n) noexcept nogil:
    """Return the mean. It sums differences from the first value, so that a constant plane gives exactly that."""
    cdef Py_ssize_t whole = n - n % LANES
    cdef vf first = vsplat(plane[0])
    cdef double total = 0
    cdef vf part
    cdef Py_ssize_t start, i
    for start from 0 <= start < n by FLOAT_RUN:
        part = vsplat(0)
        for i from start <= i < min(start + FLOAT_RUN, whole) by LANES:
            part = part + (vload(plane + i) - first)
        total += vsum(part)
    for i in range(whole, n):
        total += plane[i] - plane[0]
    return <float>(plane[0] + total / n)


cdef inline vf binomial(const vf* taps) noexcept nogil:
    return (taps[0] + taps[4]) * vsplat(1.0 / 16) + (taps[1] + taps[3]) * vsplat(4.0 / 16) + taps[2] * vsplat(6.0 / 16)


cdef inline void blur_down(const float* plane, Py_ssize_t height, Py_ssize_t width, Py_ssize_t y, float mean,
                           float* line) noexcept nogil:
    """Write row y, blurred down and less the plane's mean. Its ends are repeated into the margins."""
    cdef const float* rows[TAPS]
    cdef vf[TAPS] taps
    cdef Py_ssize_t source, x, t
    for t in range(TAPS):
        source = min(max(y + t - REACH, 0), height - 1)
        rows[t] = plane + source * width
    for x from 0 <= x < width by LANES:
        for t in range(TAPS):
            taps[t] = vload_upto(rows[t] + x, width - x) - vsplat(mean)
        vstore(line + x, binomial(taps))
    for t in range(1, REACH + 1):
        line[-t] = line[0]
        line[width - 1 + t] = line[width - 1]


cdef inline vf blur_across(const float* centre) noexcept nogil:
    cdef vf[TAPS] taps
    cdef Py_ssize_t t
    for t in range(TAPS):
        taps[t] = vload(centre + t - REACH)
    return binomial(taps)


cdef int contrast(const float* planes, Py_ssize_t channels, Py_ssize_t height, Py_ssize_t width,
                  float* out) noexcept nogil:
    """Write each blurred pixel's distance from the mean of the planes."""
    if height == 0 or width == 0:
        return DONE
    cdef Py_ssize_t pitch = round_up(width, MOST_LANES) + 2 * MARGIN
    cdef Scratch scratch = empty_scratch()
    cdef float* lines = zeros(&scratch, channels * pitch)  # one row of each plane, blurred down
    cdef float* means = floats(&scratch, channels)
    if scratch.failed:
        return leave(&scratch, NO_MEMORY)

    cdef vf squares, value
    cdef Py_ssize_t y, x, c
    for c in range(channels):
        means[c] = plane_mean(planes + c * height * width, height * width)
    for y in range(height):
        for c in range(channels):
            blur_down(planes + c * height * width, height, width, y, means[c], lines + c * pitch + MARGIN)
        for x from 0 <= x < width by LANES:
            squares = vsplat(0)
            for c in range(channels):
                value = blur_across(lines + c * pitch + MARGIN + x)
                squares = squares + value * value
            vstore_upto(out + y * width + x, vsqrt(squares), width - x)
    return leave(&scratch, DONE)


cdef void root_bytes(const uint8_t* rows, Py_ssize_t n, Py_ssize_t length, float* out) noexcept nogil:
    """Write the root of each value's share of its row."""
    cdef unsigned total
    cdef float scale
    cdef Py_ssize_t _, i
    for _ in range(n):
        total = 0
        for i in range(length):
            total += rows[i]
        scale = <float>1 / max(total, 1u)
        for i in range(length):
            out[i] = sqrtf(rows[i] * scale)
        rows += length
        out += length


cdef bint root_floats(const float* rows, Py_ssize_t n, Py_ssize_t length, float* out) noexcept nogil:
    """Do as `root_bytes` does. Return False if a value is negative, NaN or above LARGEST_BIN."""
    cdef float total
    cdef vf scale
    cdef Py_ssize_t _, i
    for _ in range(n):
        if not all_within(rows, length, 0, LARGEST_BIN):
            return False
        total = sum_of(rows, length)
        scale = vsplat(1 / max(total, LEAST_TOTAL))
        for i from 0 <= i < length by LANES:
            vstore_upto(out + i, vsqrt(vload_upto(rows + i, length - i) * scale), length - i)
        rows += length
        out += length
    return True


cdef bint within(const float* values, Py_ssize_t n, float limit) noexcept nogil:
    return all_within(values, n, -limit, limit)


cdef LocalLoops loops = LocalLoops(moments=moments, contrast=contrast, root_bytes=root_bytes, root_floats=root_floats,
                                   within=within)
address = <size_t>&loops

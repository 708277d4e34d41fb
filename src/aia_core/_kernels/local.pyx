"""Local statistics of float planes.

Both filters are separable. They run down the columns a vector at a time, into one line for each plane, and
then along those lines, so that no intermediate image exists.
"""
from libc.math cimport sqrtf
from libc.stdint cimport uint8_t

from aia_core._kernels.loops cimport *
from aia_core._kernels.memory cimport *
from aia_core._kernels.simd cimport *
from aia_core._kernels.vmath cimport *


cdef inline void row_of_cells(const float* top, Py_ssize_t width, Py_ssize_t cell, float* means, float* spreads,
                              float* centres, float* deviations) noexcept nogil:
    """The mean and deviation of a row of cells: first of each column of pixels, then across those."""
    cdef Py_ssize_t columns = width // cell, used = columns * cell, x, y, i
    cdef vf mean, gap, squares
    cdef float centre, total
    for x from 0 <= x < used by LANES:
        mean, squares = vsplat(0), vsplat(0)
        for y in range(cell):
            mean = mean + vload_upto(top + y * width + x, used - x)
        mean = mean * vsplat(1.0 / cell)
        for y in range(cell):
            gap = vload_upto(top + y * width + x, used - x) - mean
            squares = squares + gap * gap
        vstore(means + x, mean)
        vstore(spreads + x, squares)
    for x in range(columns):
        centre, total = 0, 0
        for i in range(cell):
            centre += means[x * cell + i]
        centre /= cell
        for i in range(cell):
            total += spreads[x * cell + i] + cell * (means[x * cell + i] - centre) * (means[x * cell + i] - centre)
        centres[x], deviations[x] = centre, sqrtf(total / (cell * cell))


cdef int moments(const float* planes, Py_ssize_t channels, Py_ssize_t height, Py_ssize_t width, Py_ssize_t cell,
                 float* out) noexcept nogil:
    cdef Py_ssize_t rows = height // cell, columns = width // cell, apart = channels * rows * columns, row, c
    cdef Scratch scratch = Scratch(NULL, False)
    cdef float* means = floats(&scratch, width + LANES)
    cdef float* spreads = floats(&scratch, width + LANES)
    if scratch.failed:
        return leave(&scratch, NO_MEMORY)
    for c in range(channels):
        for row in range(rows):
            if cell == 4:
                row_of_cells(planes + (c * height + row * 4) * width, width, 4, means, spreads, out, out + apart)
            else:
                row_of_cells(planes + (c * height + row * cell) * width, width, cell, means, spreads, out,
                             out + apart)
            out += columns
    return leave(&scratch, DONE)


cdef inline vf binomial(vf a, vf b, vf c, vf d, vf e) noexcept nogil:
    return (a + e) * vsplat(1.0 / 16) + (b + d) * vsplat(4.0 / 16) + c * vsplat(6.0 / 16)


cdef float plane_mean(const float* plane, Py_ssize_t n) noexcept nogil:
    """Summed as differences from the first value, so that a constant plane has exactly its value."""
    cdef double total = 0
    cdef vf first = vsplat(plane[0]), part
    cdef Py_ssize_t start, i
    for start in range(0, n, 256):
        part = vsplat(0)
        for i from start <= i < min(start + 256, n - n % LANES) by LANES:
            part = part + (vload(plane + i) - first)
        total += vsum(part)
    for i in range(n - n % LANES, n):
        total += plane[i] - plane[0]
    return <float>(plane[0] + total / n)


cdef int contrast(const float* planes, Py_ssize_t channels, Py_ssize_t height, Py_ssize_t width,
                  float* out) noexcept nogil:
    if height == 0 or width == 0:
        return DONE
    cdef Py_ssize_t pitch = round_up(width, 16) + 32, y, x, c, t
    cdef Scratch scratch = Scratch(NULL, False)
    cdef float* lines = zeros(&scratch, channels * pitch)  # blurred down, with a margin of 16 on each side
    cdef float* means = floats(&scratch, channels)
    if scratch.failed:
        return leave(&scratch, NO_MEMORY)
    cdef float* line
    cdef const float* rows[5]
    cdef vf[5] taps
    cdef vf value
    for c in range(channels):
        means[c] = plane_mean(planes + c * height * width, height * width)
    for y in range(height):
        for c in range(channels):
            line, value = lines + c * pitch + 16, vsplat(means[c])
            for t in range(5):
                rows[t] = planes + (c * height + min(max(y + t - 2, 0), height - 1)) * width
            for x from 0 <= x < width by LANES:
                for t in range(5):
                    taps[t] = vload_upto(rows[t] + x, width - x) - value
                vstore(line + x, binomial(taps[0], taps[1], taps[2], taps[3], taps[4]))
            for t in range(1, 3):
                (line - t)[0], line[width - 1 + t] = line[0], line[width - 1]
        for x from 0 <= x < width by LANES:
            taps[0] = vsplat(0)
            for c in range(channels):
                line = lines + c * pitch + 16 + x
                value = binomial(vload(line - 2), vload(line - 1), vload(line), vload(line + 1), vload(line + 2))
                taps[0] = taps[0] + value * value
            vstore_upto(out + y * width + x, vsqrt(taps[0]), width - x)
    return leave(&scratch, DONE)


cdef void hellinger(const uint8_t* rows, Py_ssize_t n, Py_ssize_t length, float* out) noexcept nogil:
    cdef Py_ssize_t _, i
    cdef unsigned total
    cdef float scale
    for _ in range(n):
        total = 0
        for i in range(length):
            total += rows[i]
        scale = <float>1 / max(total, 1u)
        for i in range(length):
            out[i] = sqrtf(rows[i] * scale)
        rows, out = rows + length, out + length


cdef bint float_hellinger(const float* rows, Py_ssize_t n, Py_ssize_t length, float* out) noexcept nogil:
    """False if a value is negative, NaN or above 1e18."""
    cdef Py_ssize_t _, i
    cdef vf total
    for _ in range(n):
        if not all_within(rows, length, 0, 1e18):
            return False
        total = vsplat(0)
        for i from 0 <= i < length by LANES:
            total = total + vload_upto(rows + i, length - i)
        total = vsplat(1 / max(vsum(total), <float>1e-37))
        for i from 0 <= i < length by LANES:
            vstore_upto(out + i, vsqrt(vload_upto(rows + i, length - i) * total), length - i)
        rows, out = rows + length, out + length
    return True


cdef bint within(const float* values, Py_ssize_t n, float limit) noexcept nogil:
    return all_within(values, n, -limit, limit)


cdef LocalLoops loops = LocalLoops(moments, contrast, hellinger, float_hellinger, within)
address = <size_t>&loops

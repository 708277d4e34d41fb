# The Gaussian blur before each scale of PHOW. It repeats the plane's edges.
from libc.math cimport ceil, exp

from aia_core._kernels.loops cimport DONE, INVALID, NO_MEMORY, Plane
from aia_core._kernels.memory cimport Scratch, area, empty_scratch, floats, leave, round_up, zeros
from aia_core._kernels.simd cimport LANES, vf, vload, vsplat
from aia_core._kernels.vmath cimport vstore_upto

cdef enum:
    DEVIATIONS = 4  # that the blur reaches
    VECTORS = 4  # that are blurred together, so that their sums do not wait for each other


cdef inline void weigh_rows(const float** rows, const float* weights, Py_ssize_t reach, Py_ssize_t n,
                            float* out) noexcept nogil:
    """Write the weighted sum of rows. `rows` points at the middle one, and each may be read past its end."""
    cdef vf[VECTORS] totals
    cdef vf pair
    cdef Py_ssize_t x, t, v
    for x from 0 <= x < n by VECTORS * LANES:
        for v in range(VECTORS):
            totals[v] = vsplat(weights[0]) * vload(rows[0] + x + v * LANES)
        for t in range(1, reach + 1):
            for v in range(VECTORS):
                pair = vload(rows[-t] + x + v * LANES) + vload(rows[t] + x + v * LANES)
                totals[v] = totals[v] + vsplat(weights[t]) * pair
        for v in range(VECTORS):
            vstore_upto(out + x + v * LANES, totals[v], n - x - v * LANES)


cdef inline double gaussian(Py_ssize_t distance, double deviation) noexcept nogil:
    return exp(-0.5 * (distance / deviation) ** 2)


cdef inline void gaussian_weights(Py_ssize_t reach, double deviation, float* weights) noexcept nogil:
    """Write the weights of pixels 0 to `reach` away. Those of both sides sum to 1."""
    cdef double total = 0
    cdef Py_ssize_t distance
    for distance in range(-reach, reach + 1):
        total += gaussian(distance, deviation)
    for distance in range(reach + 1):
        weights[distance] = <float>(gaussian(distance, deviation) / total)


cdef int smooth(const Plane* plane, double deviation, float* out) noexcept nogil:
    """Write the blurred plane, (height, width)."""
    cdef Py_ssize_t height = plane.height
    cdef Py_ssize_t width = plane.width
    cdef Py_ssize_t reach = <Py_ssize_t>ceil(DEVIATIONS * deviation)
    cdef Py_ssize_t taps = 2 * reach + 1
    cdef Py_ssize_t pitch = round_up(width, VECTORS * LANES) + LANES
    cdef Py_ssize_t ring_rows = min(taps, height)

    cdef Scratch scratch = empty_scratch()
    cdef float* weights = floats(&scratch, reach + 1)
    cdef float* line = zeros(&scratch, pitch + 2 * reach)  # one row, with its ends repeated
    cdef float* ring = zeros(&scratch, ring_rows * pitch)  # the last rows, blurred across
    cdef const float** across = <const float**>area(&scratch, taps * sizeof(float*))  # the line at each shift
    cdef const float** down = <const float**>area(&scratch, taps * sizeof(float*))  # rows of the ring
    if scratch.failed:
        return leave(&scratch, NO_MEMORY)

    cdef float* row = line + reach
    cdef Py_ssize_t source, y, t
    gaussian_weights(reach, deviation, weights)
    for t in range(taps):
        across[t] = line + t
    for y in range(height + reach):
        if y < height:
            if not read_samples(plane.sample, plane.data + y * plane.row_stride, plane.column_stride, width, row):
                return leave(&scratch, INVALID)
            for t in range(reach):
                line[t] = row[0]
                row[width + t] = row[width - 1]
            weigh_rows(across + reach, weights, reach, width, ring + y % ring_rows * pitch)
        if y >= reach:
            for t in range(taps):
                source = min(max(y - t, 0), height - 1)
                down[t] = ring + source % ring_rows * pitch
            weigh_rows(down + reach, weights, reach, width, out + (y - reach) * width)
    return leave(&scratch, DONE)

# The Gaussian blur before each scale of PHOW: out to four deviations, with the edges repeated.

cdef inline void weigh_rows(const float** rows, const float* weights, Py_ssize_t reach, Py_ssize_t n,
                            float* out) noexcept nogil:
    """`rows` points at the middle one. Each may be read a few vectors past its end."""
    cdef vf[4] totals
    cdef Py_ssize_t x, t, v
    for x from 0 <= x < n by 4 * LANES:
        for v in range(4):
            totals[v] = vsplat(weights[0]) * vload(rows[0] + x + v * LANES)
        for t in range(1, reach + 1):
            for v in range(4):
                totals[v] = totals[v] + vsplat(weights[t]) * (
                    vload(rows[-t] + x + v * LANES) + vload(rows[t] + x + v * LANES))
        for v in range(4):
            vstore_upto(out + x + v * LANES, totals[v], n - x - v * LANES)


cdef int smooth(const Plane* plane, double deviation, float* out) noexcept nogil:
    cdef Py_ssize_t reach = <Py_ssize_t>ceil(4 * deviation), count = 2 * reach + 1, width = plane.width, y, t
    cdef Py_ssize_t pitch = round_up(width, 4 * LANES) + LANES, ring_rows = min(count, plane.height)
    cdef Scratch scratch = Scratch(NULL, False)
    cdef float* weights = floats(&scratch, reach + 1)
    cdef float* line = zeros(&scratch, pitch + 2 * reach)
    cdef float* ring = zeros(&scratch, ring_rows * pitch)  # the last rows, blurred across
    cdef const float** shifted = <const float**>area(&scratch, count * sizeof(float*))
    cdef const float** stacked = <const float**>area(&scratch, count * sizeof(float*))
    if scratch.failed:
        return leave(&scratch, NO_MEMORY)
    cdef double total = 0
    for t in range(count):
        shifted[t] = line + t
        total += exp(-0.5 * ((t - reach) / deviation) ** 2)
    for t in range(reach + 1):
        weights[t] = <float>(exp(-0.5 * (t / deviation) ** 2) / total)
    for y in range(plane.height + reach):
        if y < plane.height:
            if not read_samples(plane.sample, plane.data + y * plane.row_stride, plane.column_stride, width,
                                line + reach):
                return leave(&scratch, INVALID)
            for t in range(reach):
                line[t], line[reach + width + t] = line[reach], line[reach + width - 1]
            weigh_rows(shifted + reach, weights, reach, width, ring + y % ring_rows * pitch)
        if y >= reach:
            for t in range(count):
                stacked[t] = ring + min(max(y - t, 0), plane.height - 1) % ring_rows * pitch
            weigh_rows(stacked + reach, weights, reach, width, out + (y - reach) * width)
    return leave(&scratch, DONE)

# A picture's overall light, contrast and colour, from the cells' means and deviations of L*a*b*.
#
# Features are normalised, so to them a blank frame is a clear sky, and sensor noise is grass. These are not.

cdef enum:
    TRAITS = 11


cdef void find_traits(const float* cells, Py_ssize_t n, float* work, float* out) noexcept nogil:
    """Lightness is scaled to vary about as much as the logarithms."""
    cdef const float* a = cells + n
    cdef const float* b = cells + 2 * n
    cdef Py_ssize_t half = n // 2, i
    out[0], out[1], out[2] = mean(cells, n) / 20, least(cells, n) / 20, greatest(cells, n) / 20
    out[3] = <float>log(deviation(cells, n) / 20 + 0.025)
    out[4] = (mean(cells, half) - mean(cells + half, n - half)) / 20
    add_and_log(cells + 3 * n, n, 0.3, work)
    out[5], out[6], out[7] = mean(work, n), deviation(work, n), mean(work, half) - mean(work + half, n - half)
    for i in range(n):
        work[i] = sqrtf(a[i] * a[i] + b[i] * b[i])
    out[8], out[9] = <float>log(mean(work, n) + 1), <float>log(deviation(a, n) + deviation(b, n) + 0.5)
    for i in range(n):
        work[i] = cells[4 * n + i] + cells[5 * n + i]
    add_and_log(work, n, 0.3, work)
    out[10] = mean(work, n)


def traits(cells):
    cdef list held = []
    cdef Py_ssize_t n = cells.size // 6
    cdef cnp.ndarray out = matrix(1, TRAITS, cnp.NPY_FLOAT32), work = matrix(1, n, cnp.NPY_FLOAT32)
    find_traits(floats_of(held, cells, 6 * max(n, 2)), n, <float*>work.data, <float*>out.data)
    return out[0]

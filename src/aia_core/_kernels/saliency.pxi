# The salient region: the union of two bottom-up models, as in Sarin et al. (2012).
#
# The spectral residual is taken at 64 pixels, where resizing, the Fourier transform and blurring are all small
# matrix products. aia.images.saliency_maps makes their matrices.

cdef enum:
    SMALL_SIDE = 64
    SPECTRUM = 2 * SMALL_SIDE * (SMALL_SIDE + 2)  # floats, enough for every step at the small size


ctypedef struct Axis:
    Py_ssize_t small
    const float* shrink
    const float* forward
    const float* backward
    const float* enlarge


cdef int read_axes(list held, axes, Py_ssize_t height, Py_ssize_t width, Axis* found) except -1:
    cdef Py_ssize_t i, small, side, waves
    for i in range(2):
        shrink, forward, backward, enlarge = axes[i]
        small, side = shrink.shape[i], width if i else height
        if not 8 <= small <= SMALL_SIDE or small % 2:
            raise ValueError(f"saliency cannot be taken at {small} pixels")
        waves = small * (small + 2 if i else 2 * small)
        found[i] = Axis(small, floats_of(held, shrink, small * side), floats_of(held, forward, waves),
                        floats_of(held, backward, waves), floats_of(held, enlarge, small * side))
    return 0


cdef inline void product_tile(int vectors, bint whole, const float** a, const float* b, Py_ssize_t first,
                              Py_ssize_t last, Py_ssize_t n, Py_ssize_t column, float** out) noexcept nogil:
    cdef vf[4][2] sums
    cdef vf y
    cdef Py_ssize_t i, r, v
    for r in range(4):
        sums[r][0] = sums[r][1] = vsplat(0)
    for i in range(first, last):
        for v in range(vectors):
            y = vload(b + i * n + column + v * LANES) if whole else vload_upto(b + i * n + column, n - column)
            for r in range(4):
                sums[r][v] = sums[r][v] + vsplat(a[r][i]) * y
    for r in range(4):
        for v in range(vectors):
            vstore_upto(out[r] + column + v * LANES, sums[r][v], LANES if whole else n - column)


cdef void product(const float* a, const float* b, Py_ssize_t m, Py_ssize_t k, Py_ssize_t n,
                  float* out) noexcept nogil:
    """(m, k) times (k, n). A filter's rows begin and end with zeros, which are skipped."""
    cdef const float* rows[4]
    cdef float* results[4]
    cdef Py_ssize_t row, r, first, last, column
    for row from 0 <= row < m by 4:
        for r in range(4):
            rows[r], results[r] = a + min(row + r, m - 1) * k, out + min(row + r, m - 1) * n
        first, last, column = 0, k, 0
        while first < last and not (rows[0][first] or rows[1][first] or rows[2][first] or rows[3][first]):
            first += 1
        while first < last and not (rows[0][last - 1] or rows[1][last - 1] or rows[2][last - 1] or rows[3][last - 1]):
            last -= 1
        while column + 2 * LANES <= n:
            product_tile(2, True, rows, b, first, last, n, column, results)
            column += 2 * LANES
        while column < n:
            product_tile(1, False, rows, b, first, last, n, column, results)
            column += LANES


cdef void transform_columns(const float* waves, float* spectrum, Py_ssize_t height, Py_ssize_t half,
                            float* parts) noexcept nogil:
    """A row holds its real parts, then its imaginary ones; `waves` holds its real rows above the others."""
    cdef const float* by_real
    cdef const float* by_imaginary
    cdef Py_ssize_t y, x
    product(waves, spectrum, 2 * height, height, 2 * half, parts)
    for y in range(height):
        by_real, by_imaginary = parts + y * 2 * half, parts + (height + y) * 2 * half
        for x in range(half):
            spectrum[y * 2 * half + x] = by_real[x] - by_imaginary[half + x]
            spectrum[y * 2 * half + half + x] = by_real[half + x] + by_imaginary[x]


cdef void flatten_spectrum(float* spectrum, Py_ssize_t height, Py_ssize_t half, float* logs) noexcept nogil:
    """Divide by the geometric mean of the magnitudes in 3 × 3 frequencies, which wrap and mirror."""
    cdef Py_ssize_t pitch = half + 2, y, x, i, left
    cdef float* row
    cdef vf real, imaginary, local
    for y in range(height):
        row = spectrum + y * 2 * half
        for x from 0 <= x < half by LANES:
            real, imaginary = vload_upto(row + x, half - x), vload_upto(row + half + x, half - x)
            # The floor keeps the empty frequencies of drawings from deciding the result.
            vstore_upto(logs + y * pitch + 1 + x, vlog(vsqrt(real * real + imaginary * imaginary) + vsplat(1)),
                        half - x)
    for y in range(height):
        row = logs + (height - y) % height * pitch
        logs[y * pitch], logs[y * pitch + half + 1] = row[2], row[half - 1]
    for y in range(height):
        for x from 0 <= x < half by LANES:
            local, left = vsplat(0), half - x
            for i in range(3):
                row = logs + (y + i + height - 1) % height * pitch + x
                local = local + vload_upto(row, left) + vload_upto(row + 1, left) + vload_upto(row + 2, left)
            local, row = vexp(local * vsplat(-1.0 / 9)), spectrum + y * 2 * half + x
            vstore_upto(row, vload_upto(row, left) * local, left)
            vstore_upto(row + half, vload_upto(row + half, left) * local, left)


cdef void residual_map(const float* grey, Py_ssize_t height, Py_ssize_t width, const Axis* axes, float* work,
                       float* out) noexcept nogil:
    """Hou and Zhang's map: what is left of the image once its smooth log spectrum is taken away."""
    cdef Py_ssize_t rows = axes[0].small, columns = axes[1].small, n = rows * columns, half = columns // 2 + 1, i
    cdef float* small = work
    cdef float* spectrum = work + SPECTRUM
    cdef float* wide = work + 2 * SPECTRUM  # and SMALL_SIDE rows of the width after it
    product(axes[0].shrink, grey, rows, height, width, wide)
    product(wide, axes[1].shrink, rows, width, columns, small)
    if greatest(small, n) - least(small, n) < 1e-2:
        memset(out, 0, height * width * sizeof(float))
        return
    cdef float centre = mean(small, n)  # its rounding would otherwise leak into every frequency
    for i in range(n):
        small[i] -= centre
    product(small, axes[1].forward, rows, columns, 2 * half, spectrum)
    transform_columns(axes[0].forward, spectrum, rows, half, wide)
    spectrum[0] += centre * n
    flatten_spectrum(spectrum, rows, half, wide)
    transform_columns(axes[0].backward, spectrum, rows, half, wide)
    product(spectrum, axes[1].backward, rows, 2 * half, columns, small)
    for i in range(n):
        small[i] *= small[i]
    product(small, axes[1].enlarge, rows, columns, width, wide)
    product(axes[0].enlarge, wide, height, rows, width, out)


cdef void add_cut(const float* saliency, Py_ssize_t n, uint8_t* mask) noexcept nogil:
    """Above the mean by more than a standard deviation, and by more than rounding noise."""
    cdef float centre = mean(saliency, n), level = centre + max(deviation(saliency, n), <float>1e-3 * centre)
    cdef Py_ssize_t i
    for i in range(n):
        mask[i] |= saliency[i] > level


cdef inline Py_ssize_t saliency_floats(Py_ssize_t height, Py_ssize_t width) noexcept nogil:
    return round_up(height * width, 16) + 3 * SPECTRUM + SMALL_SIDE * width


cdef int find_salient(const float* grey, const float* lab, Py_ssize_t height, Py_ssize_t width, const Axis* axes,
                      float* work, uint8_t* mask) noexcept nogil:
    memset(mask, 0, height * width)
    residual_map(grey, height, width, axes, work + round_up(height * width, 16), work)
    add_cut(work, height * width, mask)
    cdef int status = local_contrast(lab, 3, height, width, work)
    add_cut(work, height * width, mask)
    return status


def spectral_residual(grey, axes):
    cdef list held = []
    cdef Py_ssize_t height = grey.shape[0], width = grey.shape[1]
    cdef cnp.ndarray out = matrix(height, width, cnp.NPY_FLOAT32)
    cdef cnp.ndarray work = matrix(1, saliency_floats(height, width), cnp.NPY_FLOAT32)
    cdef const float* values = floats_of(held, grey, height * width)
    cdef Axis[2] found
    read_axes(held, axes, height, width, found)
    with nogil:
        residual_map(values, height, width, found, <float*>work.data, <float*>out.data)
    return out


def salient(grey, lab, axes):
    """The cuts of the spectral residual and of the frequency-tuned map, together."""
    cdef list held = []
    cdef Py_ssize_t height = grey.shape[0], width = grey.shape[1]
    cdef cnp.ndarray mask = matrix(height, width, cnp.NPY_BOOL)
    cdef cnp.ndarray work = matrix(1, saliency_floats(height, width), cnp.NPY_FLOAT32)
    cdef const float* values = floats_of(held, grey, height * width)
    cdef const float* colours = floats_of(held, lab, 3 * height * width)
    cdef Axis[2] found
    cdef int status
    read_axes(held, axes, height, width, found)
    with nogil:
        status = find_salient(values, colours, height, width, found, <float*>work.data, <uint8_t*>mask.data)
    check(status)
    return mask

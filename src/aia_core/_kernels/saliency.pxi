# The salient region: the union of two bottom-up models, as in Sarin et al. (2012).
#
# The spectral residual is taken at 64 pixels, where resizing, the Fourier transform and blurring are all small
# matrix products. aia.images.saliency_maps makes their matrices.

cdef enum:
    SMALL_SIDE = 64
    SPECTRUM = 2 * SMALL_SIDE * (SMALL_SIDE + 2)  # floats, enough for every step at the small size


# The matrices that work along one side of a picture.
ctypedef struct Axis:
    Py_ssize_t side
    Py_ssize_t small
    const float* shrink
    const float* forward
    const float* backward
    const float* enlarge


ctypedef struct Axes:
    Axis down
    Axis across


cdef Axis read_axis(list held, matrices, Py_ssize_t side, Py_ssize_t small, Py_ssize_t waves) except *:
    if not 8 <= small <= SMALL_SIDE or small % 2:
        raise ValueError(f"saliency cannot be taken at {small} pixels")
    cdef Axis axis
    axis.side = side
    axis.small = small
    axis.shrink = floats_of(held, matrices.shrink, small * side)
    axis.forward = floats_of(held, matrices.forward, small * waves)
    axis.backward = floats_of(held, matrices.backward, small * waves)
    axis.enlarge = floats_of(held, matrices.enlarge, small * side)
    return axis


cdef inline void product_tile(int vectors, bint whole, const float** a, const float* b, Py_ssize_t first,
                              Py_ssize_t last, Py_ssize_t n, Py_ssize_t column, float** out) noexcept nogil:
    cdef vf[4][2] sums
    cdef vf y
    cdef Py_ssize_t i, r, v
    for r in range(4):
        sums[r][0] = vsplat(0)
        sums[r][1] = vsplat(0)
    for i in range(first, last):
        for v in range(vectors):
            if whole:
                y = vload(b + i * n + column + v * LANES)
            else:
                y = vload_upto(b + i * n + column, n - column)
            for r in range(4):
                sums[r][v] = sums[r][v] + vsplat(a[r][i]) * y
    for r in range(4):
        for v in range(vectors):
            vstore_upto(out[r] + column + v * LANES, sums[r][v], LANES if whole else n - column)


cdef inline bint all_zero(const float** rows, Py_ssize_t column) noexcept nogil:
    return not (rows[0][column] or rows[1][column] or rows[2][column] or rows[3][column])


cdef void product(const float* a, const float* b, Py_ssize_t m, Py_ssize_t k, Py_ssize_t n,
                  float* out) noexcept nogil:
    """Multiply (m, k) by (k, n). A filter's rows begin and end with zeros, which are skipped."""
    cdef const float* rows[4]
    cdef float* results[4]
    cdef Py_ssize_t row, r, first, last, column
    for row from 0 <= row < m by 4:
        for r in range(4):
            rows[r] = a + min(row + r, m - 1) * k
            results[r] = out + min(row + r, m - 1) * n
        first = 0
        while first < k and all_zero(rows, first):
            first += 1
        last = k
        while first < last and all_zero(rows, last - 1):
            last -= 1
        column = 0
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
        by_real = parts + y * 2 * half
        by_imaginary = parts + (height + y) * 2 * half
        for x in range(half):
            spectrum[y * 2 * half + x] = by_real[x] - by_imaginary[half + x]
            spectrum[y * 2 * half + half + x] = by_real[half + x] + by_imaginary[x]


cdef void log_magnitudes(const float* spectrum, Py_ssize_t height, Py_ssize_t half, float* logs) noexcept nogil:
    """Each row of `logs` gets one more frequency at either end, where the spectrum mirrors."""
    cdef Py_ssize_t pitch = half + 2
    cdef Py_ssize_t y, x
    cdef const float* row
    cdef vf real, imaginary, magnitude
    for y in range(height):
        row = spectrum + y * 2 * half
        for x from 0 <= x < half by LANES:
            real = vload_upto(row + x, half - x)
            imaginary = vload_upto(row + half + x, half - x)
            magnitude = vsqrt(real * real + imaginary * imaginary)
            # The floor keeps the empty frequencies of drawings from deciding the result.
            vstore_upto(logs + y * pitch + 1 + x, vlog(magnitude + vsplat(1)), half - x)
    for y in range(height):
        row = logs + (height - y) % height * pitch
        logs[y * pitch] = row[2]
        logs[y * pitch + half + 1] = row[half - 1]


cdef void flatten_spectrum(float* spectrum, Py_ssize_t height, Py_ssize_t half, float* logs) noexcept nogil:
    """Divide by the geometric mean of the magnitudes in 3 × 3 frequencies, which wrap and mirror."""
    cdef Py_ssize_t pitch = half + 2
    cdef Py_ssize_t y, x, i, left
    cdef float* row
    cdef vf total, gain
    log_magnitudes(spectrum, height, half, logs)
    for y in range(height):
        for x from 0 <= x < half by LANES:
            left = half - x
            total = vsplat(0)
            for i in range(3):
                row = logs + (y + i + height - 1) % height * pitch + x
                total = total + vload_upto(row, left) + vload_upto(row + 1, left) + vload_upto(row + 2, left)
            gain = vexp(total * vsplat(-1.0 / 9))
            row = spectrum + y * 2 * half + x
            vstore_upto(row, vload_upto(row, left) * gain, left)
            vstore_upto(row + half, vload_upto(row + half, left) * gain, left)


cdef void residual_map(const float* grey, const Axes* axes, float* work, float* out) noexcept nogil:
    """Hou and Zhang's map is what is left of the image once its smooth log spectrum is taken away."""
    cdef Py_ssize_t height = axes.down.side
    cdef Py_ssize_t width = axes.across.side
    cdef Py_ssize_t rows = axes.down.small
    cdef Py_ssize_t columns = axes.across.small
    cdef Py_ssize_t n = rows * columns
    cdef Py_ssize_t half = columns // 2 + 1
    cdef Py_ssize_t i
    cdef float* small = work
    cdef float* spectrum = work + SPECTRUM
    cdef float* wide = work + 2 * SPECTRUM  # and SMALL_SIDE rows of the width after it
    product(axes.down.shrink, grey, rows, height, width, wide)
    product(wide, axes.across.shrink, rows, width, columns, small)
    if greatest(small, n) - least(small, n) < 1e-2:
        memset(out, 0, height * width * sizeof(float))
        return
    cdef float centre = mean(small, n)  # its rounding would otherwise leak into every frequency
    for i in range(n):
        small[i] -= centre
    product(small, axes.across.forward, rows, columns, 2 * half, spectrum)
    transform_columns(axes.down.forward, spectrum, rows, half, wide)
    spectrum[0] += centre * n
    flatten_spectrum(spectrum, rows, half, wide)
    transform_columns(axes.down.backward, spectrum, rows, half, wide)
    product(spectrum, axes.across.backward, rows, 2 * half, columns, small)
    for i in range(n):
        small[i] *= small[i]
    product(small, axes.across.enlarge, rows, columns, width, wide)
    product(axes.down.enlarge, wide, height, rows, width, out)


cdef void add_cut(const float* saliency, Py_ssize_t n, uint8_t* mask) noexcept nogil:
    """Mark what lies above the mean by more than a standard deviation, and by more than rounding noise."""
    cdef float centre = mean(saliency, n)
    cdef float level = centre + max(deviation(saliency, n), <float>1e-3 * centre)
    cdef Py_ssize_t i
    for i in range(n):
        mask[i] |= saliency[i] > level


cdef inline Py_ssize_t saliency_floats(Py_ssize_t height, Py_ssize_t width) noexcept nogil:
    return round_up(height * width, 16) + 3 * SPECTRUM + SMALL_SIDE * width


cdef int find_salient(const float* grey, const float* lab, const Axes* axes, float* work,
                      uint8_t* mask) noexcept nogil:
    cdef Py_ssize_t pixels = axes.down.side * axes.across.side
    memset(mask, 0, pixels)
    residual_map(grey, axes, work + round_up(pixels, 16), work)
    add_cut(work, pixels, mask)
    cdef int status = local_contrast(lab, 3, axes.down.side, axes.across.side, work)
    add_cut(work, pixels, mask)
    return status


cdef class Region:
    """A way to find the region of interest in pictures of one size."""

    cdef list held
    cdef Py_ssize_t height, width

    cdef int find(self, const float* grey, const float* lab, float* work, uint8_t* mask) noexcept nogil:
        return INVALID


cdef class GivenRegion(Region):
    """The region is that of a mask, whatever the picture shows."""

    cdef const void* mask

    def __cinit__(self, cnp.ndarray mask not None):
        self.held = []
        self.height = len(mask)
        self.width = columns_of(mask)
        self.mask = values_of(self.held, mask, cnp.NPY_BOOL, self.height * self.width)

    cdef int find(self, const float* grey, const float* lab, float* work, uint8_t* mask) noexcept nogil:
        memcpy(mask, self.mask, self.height * self.width)
        return DONE


cdef class SalientRegion(Region):
    """The region is the salient one. `down` and `across` hold the matrices for either side."""

    cdef Axes axes

    def __cinit__(self, *, down not None, across not None):
        cdef Py_ssize_t rows, columns
        self.held = []
        rows, self.height = down.shrink.shape
        self.width, columns = across.shrink.shape
        self.axes.down = read_axis(self.held, down, self.height, rows, 2 * rows)
        self.axes.across = read_axis(self.held, across, self.width, columns, columns + 2)

    cdef int find(self, const float* grey, const float* lab, float* work, uint8_t* mask) noexcept nogil:
        return find_salient(grey, lab, &self.axes, work, mask)

    def spectral_residual(self, cnp.ndarray grey not None):
        """Return the spectral residual of a grey plane."""
        cdef list held = []
        cdef const float* values = floats_of(held, grey, self.height * self.width)
        cdef cnp.ndarray work = vector(saliency_floats(self.height, self.width), cnp.NPY_FLOAT32)
        cdef cnp.ndarray out = matrix(self.height, self.width, cnp.NPY_FLOAT32)
        with nogil:
            residual_map(values, &self.axes, <float*>work.data, <float*>out.data)
        return out

    def mask(self, *, cnp.ndarray grey not None, cnp.ndarray lab not None):
        """Return the union of the cuts of the spectral residual and of the frequency-tuned map."""
        cdef list held = []
        cdef const float* values = floats_of(held, grey, self.height * self.width)
        cdef const float* colours = floats_of(held, lab, 3 * self.height * self.width)
        cdef cnp.ndarray work = vector(saliency_floats(self.height, self.width), cnp.NPY_FLOAT32)
        cdef cnp.ndarray mask = matrix(self.height, self.width, cnp.NPY_BOOL)
        cdef int status
        with nogil:
            status = self.find(values, colours, <float*>work.data, <uint8_t*>mask.data)
        check(status)
        return mask

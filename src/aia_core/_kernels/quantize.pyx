"""The nearest centroid of 8-bit descriptors.

Byte products rank all centroids roughly. Without VNNI their sums have only 16 bits, so both sides are
scaled down until the Cauchy-Schwarz bound fits. Rounding is dithered, which makes its error a noise of
known size whatever the data; every centroid within that noise of the best is then compared in float32.
"""
from libc.math cimport sqrt
from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from aia_core._kernels.byte_product cimport add_products, clear_sums
from aia_core._kernels.limits cimport HUGE, MOST_LANES
from aia_core._kernels.loops cimport DONE, NO_MEMORY, QuantizeLoops
from aia_core._kernels.memory cimport (Scratch, area, empty_scratch, floats, leave, release_areas, round_up,
                                       zeroed_area, zeros)
from aia_core._kernels.simd cimport (GROUP, LANES, MASK_BITS, VECTOR_BYTES, lowest_bit, sum_t, vabs, vf, vfloat, vi,
                                     vleast, vload, vload_sums, vload_u8, vmax, vmin, vsplat, vstore, vstore_bits,
                                     vstore_u8, vsum, vtruncate)
from aia_core._kernels.vmath cimport all_within, dot, less_bits, squared_distance, vadd_to

cdef extern from *:
    const float LARGEST_VALUE "1e6f"  # of a centroid
    const double LARGEST_CODE "126.0"  # leaves room in a signed byte for the dither
    const float SPREAD "3.5f"  # standard deviations of rounding noise within which centroids are compared again


cdef enum:
    LONGEST = 4096  # values in a descriptor
    HEIGHT = 6  # descriptors in a tile
    WIDTH = 2 + LANES // 16 * GROUP // 4 * 2  # vectors of centroids in a tile: 4 with VNNI, or 2
    TILE = WIDTH * VECTOR_BYTES // GROUP  # centroids in a tile; it must divide MASK_BITS
    NOISE_SIZE = 2 * LONGEST + 64
    NOISE_STEP = 389  # between the places where successive centroids start in the noise; it is a prime


cdef double LARGEST_SUM = 32767 if GROUP == 2 else 2e9  # that a `sum_t` can hold
cdef float[NOISE_SIZE] NOISE  # uniform from 0 to 1


cdef void draw_noise() noexcept:
    """Fill NOISE with the top ten bits of a linear congruential generator, the same on every platform."""
    cdef uint32_t state = 1
    cdef int i
    for i in range(NOISE_SIZE):
        state = state * 1664525u + 1013904223u
        NOISE[i] = (state >> 22) / 1024.0


draw_noise()


ctypedef struct Codebook:
    Scratch memory  # holds the codebook itself too
    Py_ssize_t size, length
    Py_ssize_t padded_size, padded_length
    float* centroids  # (size, padded_length)
    float* mean
    float* bias  # |c - mean|² / 2 + mean · (c - mean), with c as rounded
    int8_t* codes  # (tiles, groups, TILE, GROUP): (c - mean) * scale, rounded
    float scale
    float radius  # the largest norm of c - mean
    float code_radius  # the largest norm of a code


# How one descriptor of a tile was rounded.
ctypedef struct Rounding:
    float unit  # what one step of its integer sums is worth
    float margin  # how far above the best score the nearest centroid may lie


cdef inline void copy_centroids(Codebook* book, const float* centroids) noexcept nogil:
    """Copy the centroids into their padded rows, and find their mean."""
    cdef Py_ssize_t length = book.padded_length
    cdef vf share = vsplat(1.0 / book.size)
    cdef float* centroid
    cdef Py_ssize_t c, i
    for c in range(book.size):
        centroid = book.centroids + c * length
        memcpy(centroid, centroids + c * book.length, book.length * sizeof(float))
        for i from 0 <= i < length by LANES:
            vadd_to(book.mean + i, vload(centroid + i) * share)


cdef inline void choose_scale(Codebook* book) noexcept nogil:
    """Find the radius, and the scale at which each value fits a byte and each sum a `sum_t`."""
    cdef Py_ssize_t length = book.padded_length
    cdef vf largest = vsplat(1e-6)  # this and the least sum of squares keep the scale finite if all are equal
    cdef vf centred, squares
    cdef Py_ssize_t c, i
    for c in range(book.size):
        squares = vsplat(1e-12)
        for i from 0 <= i < length by LANES:
            centred = vload(book.centroids + c * length + i) - vload(book.mean + i)
            largest = vmax(largest, vabs(centred))
            squares = squares + centred * centred
        book.radius = max(book.radius, <float>sqrt(vsum(squares)))
    cdef float largest_value = -vleast(-largest)
    cdef double for_values = LARGEST_CODE / largest_value
    cdef double for_sums = 0.9 * sqrt(LARGEST_SUM) / book.radius  # the descriptors get the other root
    book.scale = <float>min(for_values, for_sums)


cdef void encode_centroids(Codebook* book, float* code) noexcept nogil:
    """Fill in the codes and the biases. `code` is room for one code, as floats."""
    cdef Py_ssize_t length = book.padded_length
    cdef vf lift = vsplat(128)  # makes a code positive, so that truncating rounds it down
    cdef int8_t[LONGEST] rounded
    cdef const float* noise
    cdef int8_t* target
    cdef vf centred, lifted, squares
    cdef Py_ssize_t place, c, i
    for c in range(book.size):
        noise = NOISE + c * NOISE_STEP % LONGEST
        squares = vsplat(0)
        for i from 0 <= i < length by LANES:
            centred = vload(book.centroids + c * length + i) - vload(book.mean + i)
            squares = squares + centred * centred
            lifted = centred * vsplat(book.scale) + vload(noise + i) + lift
            vstore(code + i, vfloat(vtruncate(lifted)) - lift)
        book.bias[c] = vsum(squares) / 2 + dot(book.mean, code, length) / book.scale
        book.code_radius = max(book.code_radius, <float>sqrt(dot(code, code, length)))

        for i in range(length):
            rounded[i] = <int8_t>code[i]
        place = c % TILE
        target = book.codes + (c - place) * length + place * GROUP
        for i from 0 <= i < length by GROUP:
            memcpy(target + i * TILE, rounded + i, GROUP)
    for c in range(book.size, book.padded_size):
        book.bias[c] = HUGE


cdef void* prepare(const float* centroids, Py_ssize_t size, Py_ssize_t length) noexcept nogil:
    """Return a new Codebook, or NULL if the centroids do not suit this kernel or memory has run out."""
    if size < 1 or not 1 <= length <= LONGEST:
        return NULL
    if not all_within(centroids, size * length, -LARGEST_VALUE, LARGEST_VALUE):
        return NULL

    cdef Codebook book
    book.memory = empty_scratch()
    book.size = size
    book.length = length
    book.padded_size = round_up(size, MASK_BITS)
    book.padded_length = round_up(length, MOST_LANES)
    book.radius = 0
    book.code_radius = 0
    cdef Codebook* kept = <Codebook*>area(&book.memory, sizeof(Codebook))
    book.centroids = zeros(&book.memory, size * book.padded_length)
    book.mean = zeros(&book.memory, book.padded_length)
    book.bias = zeros(&book.memory, book.padded_size)
    book.codes = <int8_t*>zeroed_area(&book.memory, book.padded_size * book.padded_length)
    cdef float* one_code = zeros(&book.memory, book.padded_length)
    if book.memory.failed:
        release_areas(book.memory)
        return NULL

    copy_centroids(&book, centroids)
    choose_scale(&book)
    kept[0] = book
    encode_centroids(kept, one_code)
    return kept


cdef void discard(void* codebook) noexcept nogil:
    if codebook != NULL:
        release_areas((<Codebook*>codebook).memory)


cdef inline void spread_groups(const uint8_t* descriptor, Py_ssize_t length, uint8_t* aligned,
                               int32_t* groups) noexcept nogil:
    """Fill a 32-bit integer with each GROUP of bytes; a pair is repeated. `aligned` may be the descriptor."""
    cdef const uint16_t* pairs = <const uint16_t*>aligned
    cdef Py_ssize_t i
    if GROUP == 4:
        memcpy(groups, descriptor, length)
        return
    if descriptor != aligned:
        memcpy(aligned, descriptor, length)
    for i in range(length // 2):
        groups[i] = <int32_t>(pairs[i] * 0x10001u)


cdef inline Rounding encode_descriptor(const Codebook* book, const uint8_t* descriptor, float* values,
                                       uint8_t* scaled, int32_t* groups) noexcept nogil:
    """Write a descriptor to `values` as floats, and to `groups` as scaled bytes. `scaled` is room to work in."""
    cdef Py_ssize_t length = book.padded_length
    if length != book.length:
        memcpy(scaled, descriptor, book.length)
        memset(scaled + book.length, 0, length - book.length)
        descriptor = scaled

    cdef vf squares = vsplat(1)  # the norm must not be zero
    cdef vf centred_squares = vsplat(0)
    cdef vf value, centred
    cdef Py_ssize_t i
    for i from 0 <= i < length by LANES:
        value = vload_u8(descriptor + i)
        vstore(values + i, value)
        squares = squares + value * value
        centred = value - vload(book.mean + i)
        centred_squares = centred_squares + centred * centred
    cdef float norm = <float>sqrt(vsum(squares))

    # Rounding moves each value by less than one.
    cdef double largest_norm = LARGEST_SUM / (book.code_radius + 1) - sqrt(length)
    cdef float scale = <float>min(largest_norm / norm, 1)
    cdef float variance = vsum(centred_squares) / (book.scale * book.scale)
    if scale < 1:
        variance += book.radius * book.radius / (scale * scale)
        for i from 0 <= i < length by LANES:
            vstore_u8(scaled + i, vload(values + i) * vsplat(scale) + vload(NOISE + i))
        descriptor = scaled
    spread_groups(descriptor, length, scaled, groups)

    # A dithered rounding has variance 1/6, and two centroids are compared. The last term is float32's own error.
    cdef Rounding rounding
    rounding.unit = 1 / (scale * book.scale)
    rounding.margin = <float>(SPREAD * sqrt(variance / 3) + 1e-5 * norm * book.radius)
    return rounding


cdef void multiply(const int8_t* codes, Py_ssize_t size, Py_ssize_t group_count, const int32_t* groups,
                   sum_t* out) noexcept nogil:
    """Write the (HEIGHT, size) dot products of a tile of descriptors with all centroids."""
    cdef vi[HEIGHT * WIDTH] sums
    cdef Py_ssize_t first, start, g, r, v
    for first from 0 <= first < size by TILE:
        clear_sums(sums, HEIGHT * WIDTH)
        for g in range(group_count):
            add_products(sums, HEIGHT, WIDTH, <const uint8_t*>(groups + g), group_count * sizeof(int32_t), codes)
            codes += WIDTH * VECTOR_BYTES
        for r in range(HEIGHT):
            start = r * size + first
            for v in range(WIDTH):
                vstore_bits(out + start + v * (VECTOR_BYTES // GROUP), sums[r * WIDTH + v])


cdef inline float score_centroids(const Codebook* book, float unit, const sum_t* sums, float* scores) noexcept nogil:
    """Turn a descriptor's dot products into scores, which order like the distances. Return the least."""
    cdef const float* bias = book.bias
    cdef Py_ssize_t size = book.padded_size
    cdef vf[2] least = [vsplat(HUGE), vsplat(HUGE)]  # two minima do not wait for each other
    cdef vf score
    cdef Py_ssize_t first, i, v
    for first from 0 <= first < size by 2 * LANES:
        for v in range(2):
            i = first + v * LANES
            score = vload(bias + i) - vload_sums(sums + i) * vsplat(unit)
            vstore(scores + i, score)
            least[v] = vmin(least[v], score)
    return vleast(vmin(least[0], least[1]))


cdef inline Py_ssize_t list_below(const float* scores, Py_ssize_t size, float bound, int32_t* out) noexcept nogil:
    """List the centroids whose score is below the bound, and return their number."""
    cdef Py_ssize_t count = 0
    cdef uint64_t below
    cdef Py_ssize_t first, i
    for first from 0 <= first < size by MASK_BITS:
        below = 0
        for i from 0 <= i < MASK_BITS by LANES:
            below |= less_bits(vload(scores + first + i), vsplat(bound), i)
        while below:
            out[count] = <int32_t>(first + lowest_bit(below))
            count += 1
            below &= below - 1
    return count


cdef inline Py_ssize_t choose(const Codebook* book, Rounding rounding, const float* values, const sum_t* sums,
                              float* scores, int32_t* candidates) noexcept nogil:
    """Return a descriptor's word: of the centroids that score near the best, the nearest in float32."""
    cdef Py_ssize_t size = book.padded_size
    cdef Py_ssize_t length = book.padded_length
    cdef float best = score_centroids(book, rounding.unit, sums, scores)
    cdef float bound = best + abs(best) * <float>1e-6 + rounding.margin
    cdef Py_ssize_t count = list_below(scores, size, bound, candidates)
    cdef Py_ssize_t word = candidates[0] if count else 0
    if count <= 1:
        return word

    cdef float least = HUGE
    cdef float distance
    cdef Py_ssize_t i
    for i in range(count):
        distance = squared_distance(values, book.centroids + candidates[i] * length, length)
        word = candidates[i] if distance < least else word
        least = min(least, distance)
    return word


cdef int assign(const void* codebook, const uint8_t* descriptors, Py_ssize_t n, int64_t* words) noexcept nogil:
    """Write the word of each descriptor."""
    cdef const Codebook* book = <const Codebook*>codebook
    cdef Py_ssize_t length = book.padded_length
    cdef Py_ssize_t size = book.padded_size
    cdef Py_ssize_t group_count = length // GROUP

    cdef Scratch scratch = empty_scratch()
    cdef float* values = floats(&scratch, HEIGHT * length)  # a tile of descriptors
    cdef uint8_t* scaled = <uint8_t*>area(&scratch, length)  # one of them, as it is encoded
    cdef int32_t* groups = <int32_t*>zeroed_area(&scratch, HEIGHT * group_count * sizeof(int32_t))
    cdef sum_t* sums = <sum_t*>area(&scratch, HEIGHT * size * sizeof(sum_t))
    cdef float* scores = floats(&scratch, size)
    cdef int32_t* candidates = <int32_t*>area(&scratch, size * sizeof(int32_t))
    if scratch.failed:
        return leave(&scratch, NO_MEMORY)

    cdef Rounding[HEIGHT] roundings
    cdef Py_ssize_t first, count, r
    for first from 0 <= first < n by HEIGHT:
        count = min(n - first, HEIGHT)
        for r in range(count):
            roundings[r] = encode_descriptor(book, descriptors + (first + r) * book.length, values + r * length,
                                             scaled, groups + r * group_count)
        multiply(book.codes, size, group_count, groups, sums)
        for r in range(count):
            words[first + r] = choose(book, roundings[r], values + r * length, sums + r * size, scores, candidates)
    return leave(&scratch, DONE)


ctypedef fused value_t:
    uint8_t
    float


cdef void add_rows(const value_t* rows, Py_ssize_t n, Py_ssize_t length, const int64_t* words,
                   double* sums) noexcept nogil:
    """Add each row to the sums of its word."""
    cdef double* target
    cdef Py_ssize_t row, i
    for row in range(n):
        target = sums + words[row] * length
        for i in range(length):
            target[i] += rows[row * length + i]


cdef QuantizeLoops loops = QuantizeLoops(prepare=prepare, discard=discard, assign=assign, add_bytes=add_rows[uint8_t],
                                         add_floats=add_rows[float])
address = <size_t>&loops

"""The nearest centroid of 8-bit descriptors.

Byte products rank all centroids roughly. Without VNNI their sums have only 16 bits, so both sides are
scaled down until the Cauchy-Schwarz bound fits. Rounding is dithered, which makes its error a noise of
known size whatever the data; every centroid within that noise of the best is then compared in float32.
"""
from libc.math cimport sqrt
from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from aia_core._kernels.loops cimport *
from aia_core._kernels.memory cimport *
from aia_core._kernels.simd cimport *
from aia_core._kernels.vmath cimport *

cdef enum:
    HEIGHT = 6  # descriptors in a tile
    WIDTH = 2 + LANES // 16 * 2  # vectors of centroids in a tile
    BYTES = 4 * LANES
    PARTS = 16 // LANES  # vectors in the 16 values that lengths are padded to
    TILE = WIDTH * BYTES // GROUP  # centroids in a tile
    DITHER = 4096  # also the longest descriptor


cdef double LARGEST_SUM = 32767 if GROUP == 2 else 2e9
cdef float SPREAD = 3.5  # standard deviations of rounding noise within which centroids are compared again

cdef float[2 * DITHER + 64] NOISE
cdef uint32_t state = 1
cdef int draw
for draw in range(2 * DITHER + 64):
    state = state * 1664525u + 1013904223u
    NOISE[draw] = (state >> 22) / 1024.0


ctypedef struct Book:
    Scratch memory  # holds the book itself too
    Py_ssize_t size, length
    Py_ssize_t padded_size, padded_length
    float* centroids  # (size, padded_length)
    float* mean
    float* bias  # |c - mean|² / 2 + mean · (c - mean), with c as rounded
    int8_t* codes  # (tiles, groups, TILE, GROUP): (c - mean) * scale, rounded
    float scale, reach, code_reach  # the reaches are the largest norms of c - mean and of the codes


# One descriptor of a tile.
ctypedef struct Probe:
    float unit  # what one step of its integer sums is worth
    float margin


cdef void encode_centroids(Book* book, float* code) noexcept nogil:
    cdef Py_ssize_t length = book.padded_length, c, i
    cdef int8_t[DITHER] rounded
    cdef const float* noise
    cdef int8_t* target
    cdef vf centred, squares
    for c in range(book.size):
        noise, squares = NOISE + c * 389 % DITHER, vsplat(0)
        for i from 0 <= i < length by LANES:
            centred = vload(book.centroids + c * length + i) - vload(book.mean + i)
            squares = squares + centred * centred
            centred = centred * vsplat(book.scale) + vload(noise + i) + vsplat(128)
            vstore(code + i, vfloat(vtruncate(centred)) - vsplat(128))
        book.bias[c] = vsum(squares) / 2 + dot(book.mean, code, length) / book.scale
        book.code_reach = max(book.code_reach, <float>sqrt(dot(code, code, length)))
        for i in range(length):
            rounded[i] = <int8_t>code[i]
        target = book.codes + (c - c % TILE) * length + c % TILE * GROUP
        for i from 0 <= i < length by GROUP:
            memcpy(target + i * TILE, rounded + i, GROUP)
    for c in range(book.size, book.padded_size):
        book.bias[c] = 3e38


cdef void* prepare(const float* centroids, Py_ssize_t size, Py_ssize_t given_length) noexcept nogil:
    cdef Py_ssize_t length = round_up(given_length, 16), padded_size = round_up(size, 64), c, i
    cdef bint suitable = size >= 1 and 1 <= given_length <= DITHER
    if not (suitable and all_within(centroids, size * given_length, -1e6, 1e6)):
        return NULL
    cdef Scratch scratch = Scratch(NULL, False)
    cdef Book* book = <Book*>area(&scratch, sizeof(Book))
    cdef float* padded = zeros(&scratch, size * length)
    cdef float* mean = zeros(&scratch, length)
    cdef float* bias = zeros(&scratch, padded_size)
    cdef int8_t* codes = <int8_t*>zeros(&scratch, padded_size * length // 4)
    cdef float* one_code = zeros(&scratch, length)
    if scratch.failed:
        leave(&scratch, NO_MEMORY)
        return NULL
    book[0] = Book(scratch, size, given_length, padded_size, length, padded, mean, bias, codes, 0, 0, 0)
    for c in range(size):
        memcpy(book.centroids + c * length, centroids + c * given_length, 4 * given_length)
        for i from 0 <= i < length by LANES:
            vstore(book.mean + i, vload(book.mean + i) + vload(book.centroids + c * length + i) * vsplat(1.0 / size))
    cdef vf largest = vsplat(1e-6), centred, squares
    for c in range(size):
        squares = vsplat(1e-12)
        for i from 0 <= i < length by LANES:
            centred = vload(book.centroids + c * length + i) - vload(book.mean + i)
            largest, squares = vmax(largest, vabs(centred)), squares + centred * centred
        book.reach = max(book.reach, <float>sqrt(vsum(squares)))
    book.scale = <float>min(126 / -vleast(-largest), 0.9 * sqrt(LARGEST_SUM) / book.reach)
    encode_centroids(book, one_code)
    return book


cdef void discard(void* book) noexcept nogil:
    cdef Scratch memory
    if book != NULL:
        memory = (<Book*>book).memory
        leave(&memory, DONE)


cdef inline Probe encode_descriptor(const Book* book, const uint8_t* descriptor, float* values, uint8_t* scaled,
                                    int32_t* words) noexcept nogil:
    """Fill `values` with the descriptor and `words` with its scaled bytes, a group to each 32-bit word."""
    cdef Py_ssize_t length = book.padded_length, i
    cdef vf squares = vsplat(1), centred_squares = vsplat(0), value
    if length != book.length:
        memcpy(scaled, descriptor, book.length)
        memset(scaled + book.length, 0, length - book.length)
        descriptor = scaled
    for i from 0 <= i < length by LANES:
        value = vload_u8(descriptor + i)
        vstore(values + i, value)
        squares = squares + value * value
        value = value - vload(book.mean + i)
        centred_squares = centred_squares + value * value
    cdef float norm = <float>sqrt(vsum(squares))
    # Rounding moves each value by less than one.
    cdef float scale = <float>min((LARGEST_SUM / (book.code_reach + 1) - sqrt(length)) / norm, 1)
    cdef float variance = vsum(centred_squares) / (book.scale * book.scale)
    if scale < 1:
        variance += book.reach * book.reach / (scale * scale)
        for i from 0 <= i < length by LANES:
            vstore_u8(scaled + i, vload(values + i) * vsplat(scale) + vload(NOISE + i))
        descriptor = scaled
    if GROUP == 4:
        memcpy(words, descriptor, length)
    else:
        if descriptor != scaled:
            memcpy(scaled, descriptor, length)
        for i in range(length // 2):
            words[i] = <int32_t>((<const uint16_t*>scaled)[i] * 0x10001u)
    # A dithered rounding has variance 1/6, and two centroids are compared.
    return Probe(1 / (scale * book.scale), <float>(SPREAD * sqrt(variance / 3) + 1e-5 * norm * book.reach))


cdef void multiply(const int8_t* codes, Py_ssize_t size, Py_ssize_t groups, const int32_t* words,
                   sum_t* out) noexcept nogil:
    """The (HEIGHT, size) dot products of a tile of descriptors with all centroids."""
    cdef vi[HEIGHT][WIDTH] sums
    cdef vi[WIDTH] code
    cdef vi word
    cdef Py_ssize_t first, start, g, r, v
    for first from 0 <= first < size by TILE:
        for r in range(HEIGHT):
            for v in range(WIDTH):
                sums[r][v] = vsplat_bits(0)
        for g in range(groups):
            for v in range(WIDTH):
                code[v] = vload_bits(codes + v * BYTES)
            codes += WIDTH * BYTES
            for r in range(HEIGHT):
                word = vsplat_bits(words[r * groups + g])
                for v in range(WIDTH):
                    sums[r][v] = vdot(sums[r][v], word, code[v])
        for r in range(HEIGHT):
            start = r * size + first
            for v in range(WIDTH):
                vstore_bits(out + start + v * (BYTES // GROUP), sums[r][v])


cdef inline float squared_distance(const float* a, const float* b, Py_ssize_t length) noexcept nogil:
    cdef vf[PARTS] sums
    cdef vf gap
    cdef Py_ssize_t i, v
    for v in range(PARTS):
        sums[v] = vsplat(0)
    for i in range(0, length, 16):
        for v in range(PARTS):
            gap = vload(a + i + v * LANES) - vload(b + i + v * LANES)
            sums[v] = sums[v] + gap * gap
    for v in range(1, PARTS):
        sums[0] = sums[0] + sums[v]
    return vsum(sums[0])


cdef inline Py_ssize_t choose(const Book* book, Probe probe, const float* values, const sum_t* sums,
                              float* scores, int32_t* close) noexcept nogil:
    cdef vf[2] least = [vsplat(3e38), vsplat(3e38)]
    cdef vf score, unit = vsplat(probe.unit)
    cdef const float* bias = book.bias
    cdef Py_ssize_t size = book.padded_size, length = book.padded_length, count = 0, first, i, v
    cdef uint64_t mask
    for first from 0 <= first < size by 2 * LANES:
        for v in range(2):
            i = first + v * LANES
            score = vload(bias + i) - vload_sums(sums + i) * unit
            vstore(scores + i, score)
            least[v] = vmin(least[v], score)
    cdef float best = vleast(vmin(least[0], least[1])), distance
    score = vsplat(best + abs(best) * <float>1e-6 + probe.margin)
    for first in range(0, size, 64):
        mask = 0
        for i from 0 <= i < 64 by LANES:
            mask |= <uint64_t>vless_mask(vload(scores + first + i), score) << i
        while mask:
            close[count] = <int32_t>(first + lowest_bit(mask))
            count += 1
            mask &= mask - 1
    cdef Py_ssize_t word = close[0] if count else 0
    if count > 1:
        best = 3e38
        for i in range(count):
            distance = squared_distance(values, book.centroids + close[i] * length, length)
            word = close[i] if distance < best else word
            best = min(best, distance)
    return word


cdef int assign(const void* prepared, const uint8_t* descriptors, Py_ssize_t n, int64_t* out) noexcept nogil:
    cdef const Book* book = <const Book*>prepared
    cdef Py_ssize_t length = book.padded_length, size = book.padded_size, groups = length // GROUP, first, r
    cdef Probe[HEIGHT] probes
    cdef Scratch scratch = Scratch(NULL, False)
    cdef float* values = floats(&scratch, HEIGHT * length)  # a tile of descriptors
    cdef uint8_t* scaled = <uint8_t*>area(&scratch, length)  # one of them, as it is encoded
    cdef int32_t* words = <int32_t*>zeros(&scratch, HEIGHT * groups)  # the tile, as `multiply` takes it
    cdef sum_t* sums = <sum_t*>area(&scratch, HEIGHT * size * sizeof(sum_t))
    cdef float* scores = floats(&scratch, size)
    cdef int32_t* close = <int32_t*>area(&scratch, size * sizeof(int32_t))  # centroids to compare again
    if scratch.failed:
        return leave(&scratch, NO_MEMORY)
    for first from 0 <= first < n by HEIGHT:
        for r in range(min(n - first, HEIGHT)):
            probes[r] = encode_descriptor(book, descriptors + (first + r) * book.length, values + r * length,
                                          scaled, words + r * groups)
        multiply(book.codes, size, groups, words, sums)
        for r in range(min(n - first, HEIGHT)):
            out[first + r] = choose(book, probes[r], values + r * length, sums + r * size, scores, close)
    return leave(&scratch, DONE)


ctypedef fused value_t:
    uint8_t
    float


cdef void add_rows(const value_t* rows, Py_ssize_t n, Py_ssize_t length, const int64_t* words,
                   double* sums) noexcept nogil:
    cdef Py_ssize_t row, i
    cdef double* target
    for row in range(n):
        target = sums + words[row] * length
        for i in range(length):
            target[i] += rows[row * length + i]


cdef QuantizeLoops loops = QuantizeLoops(prepare, discard, assign, add_rows[uint8_t], add_rows[float])
address = <size_t>&loops

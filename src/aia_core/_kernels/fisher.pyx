"""The sums behind a Fisher vector, for a mixture of diagonal Gaussians.

Posteriors are dense: a tile of descriptors meets all Gaussians, one to a lane. The sums are sparse: a
descriptor adds only to the few Gaussians that take a real share of it, with its values across the lanes.
"""
from libc.stdint cimport uint8_t, uint64_t

from aia_core._kernels.limits cimport HUGE
from aia_core._kernels.loops cimport DONE, INVALID, NO_MEMORY, FisherLoops, Mixture
from aia_core._kernels.memory cimport Scratch, empty_scratch, floats, leave, zeros
from aia_core._kernels.simd cimport (LANES, MASK_BITS, lowest_bit, vabs, vf, vif_less, vleast, vload, vmin, vsplat,
                                     vsqrt, vstore, vsum)
from aia_core._kernels.vmath cimport less_bits, vadd_to, vexp, vload_upto, vstore_upto

cdef extern from *:
    const float LARGEST_ENERGY "1e30f"
    const float LEAST_SQUARED_LENGTH "1e-24f"  # keeps a vector of zeros from being divided by zero


cdef enum:
    HEIGHT = 8  # descriptors in a tile


cdef void energies(const Mixture* mixture, const float** rows, float* out) noexcept nogil:
    """Write -2 ln(weight × density) for HEIGHT descriptors under each Gaussian."""
    cdef Py_ssize_t size = mixture.padded_size
    cdef Py_ssize_t length = mixture.length
    cdef const float* table
    cdef vf[HEIGHT] sums
    cdef vf scale, shift, z
    cdef Py_ssize_t first, i, r
    for first from 0 <= first < size by LANES:
        table = mixture.by_value + first
        for r in range(HEIGHT):
            sums[r] = vload(mixture.constants + first)
        for i in range(length):
            scale = vload(table + 2 * i * size)
            shift = vload(table + (2 * i + 1) * size)
            for r in range(HEIGHT):
                z = vsplat(rows[r][i]) * scale + shift
                sums[r] = sums[r] + z * z
        for r in range(HEIGHT):
            vstore(out + r * size + first, sums[r])


cdef bint to_posteriors(float* values, Py_ssize_t size) noexcept nogil:
    """Take the softmax of each of HEIGHT rows of energies, in place. Return False if a row has no finite energy.

    All rows go through each step before the next, so that they do not wait for each other.
    """
    cdef float[HEIGHT] least, scales
    cdef int valid = 1
    cdef vf lowest, total, value
    cdef Py_ssize_t r, k
    for r in range(HEIGHT):
        lowest = vload(values + r * size)
        for k from LANES <= k < size by LANES:
            lowest = vmin(lowest, vload(values + r * size + k))
        least[r] = vleast(lowest)
        valid &= least[r] < LARGEST_ENERGY
    if not valid:
        return False
    for r in range(HEIGHT):
        total = vsplat(0)
        for k from 0 <= k < size by LANES:
            value = vexp(vsplat(0.5) * (vsplat(least[r]) - vload(values + r * size + k)))
            vstore(values + r * size + k, value)
            total = total + value
        scales[r] = 1 / vsum(total)
    for r in range(HEIGHT):
        for k from 0 <= k < size by LANES:
            vstore(values + r * size + k, vload(values + r * size + k) * vsplat(scales[r]))
    return True


cdef inline void add_descriptor(const Mixture* mixture, const float* row, const float* posteriors,
                                float* sums) noexcept nogil:
    """Add to the (size, 2, padded_length) sums of the few Gaussians that take a real share of a descriptor."""
    cdef Py_ssize_t length = mixture.padded_length
    cdef Py_ssize_t size = mixture.padded_size
    cdef const float* by_gaussian = mixture.by_gaussian
    cdef vf least_posterior = vsplat(mixture.least_posterior)
    cdef const float* table
    cdef float* own_sums
    cdef vf share, z
    cdef uint64_t active
    cdef Py_ssize_t first, gaussian, i
    for first from 0 <= first < size by MASK_BITS:
        active = 0
        for i from 0 <= i < min(size - first, MASK_BITS) by LANES:
            active |= less_bits(least_posterior, vload(posteriors + first + i), i)
        while active:
            gaussian = first + lowest_bit(active)
            active &= active - 1
            share = vsplat(posteriors[gaussian])
            table = by_gaussian + gaussian * 2 * length
            own_sums = sums + gaussian * 2 * length
            for i from 0 <= i < length by LANES:
                z = vload(row + i) * vload(table + i) + vload(table + length + i)
                vadd_to(own_sums + i, share * z)
                vadd_to(own_sums + length + i, share * (z * z - vsplat(1)))


cdef inline void copy_sums(const Mixture* mixture, const float* sums, float* out) noexcept nogil:
    """Turn one region's (size, 2, padded_length) sums into (2, size, length)."""
    cdef Py_ssize_t size = mixture.size
    cdef Py_ssize_t length = mixture.length
    cdef Py_ssize_t padded_length = mixture.padded_length
    cdef Py_ssize_t k, moment, i
    for k in range(size):
        for moment in range(2):
            for i in range(length):
                out[(moment * size + k) * length + i] = sums[(2 * k + moment) * padded_length + i]


cdef int accumulate(const Mixture* mixture, const float* descriptors, Py_ssize_t n, const uint8_t* labels,
                    int regions, float* out, float* mass) noexcept nogil:
    """Write each region's sums and the mass of its posteriors. Without `labels`, there is one region."""
    cdef Py_ssize_t size = mixture.size
    cdef Py_ssize_t length = mixture.length
    cdef Py_ssize_t padded_size = mixture.padded_size
    cdef Py_ssize_t padded_length = mixture.padded_length
    cdef Py_ssize_t per_region = padded_size * 2 * padded_length

    cdef Scratch scratch = empty_scratch()
    cdef float* sums = zeros(&scratch, regions * per_region)
    cdef float* masses = zeros(&scratch, regions * padded_size)
    cdef float* posteriors = floats(&scratch, HEIGHT * padded_size)
    cdef float* tile = floats(&scratch, HEIGHT * padded_length)  # the descriptors, padded with zeros
    if scratch.failed:
        return leave(&scratch, NO_MEMORY)

    cdef const float* rows[HEIGHT]
    cdef float* row
    cdef float* shares
    cdef Py_ssize_t first, count, region, r, k, i
    for first from 0 <= first < n by HEIGHT:
        count = min(n - first, HEIGHT)
        for r in range(HEIGHT):  # the last descriptor fills a tile up
            rows[r] = descriptors + (first + min(r, count - 1)) * length
        energies(mixture, rows, posteriors)
        if not to_posteriors(posteriors, padded_size):
            return leave(&scratch, INVALID)
        for r in range(count):
            row = tile + r * padded_length
            shares = posteriors + r * padded_size
            for i from 0 <= i < padded_length by LANES:
                vstore(row + i, vload_upto(rows[r] + i, length - i))
            region = 0 if labels == NULL else labels[first + r]
            for k from 0 <= k < padded_size by LANES:
                vadd_to(masses + region * padded_size + k, vload(shares + k))
            add_descriptor(mixture, row, shares, sums + region * per_region)

    for region in range(regions):
        copy_sums(mixture, sums + region * per_region, out + region * 2 * size * length)
        for k in range(size):
            mass[region * size + k] = masses[region * padded_size + k]
    return leave(&scratch, DONE)


cdef bint normalize(const Mixture* mixture, const float* sums, float* out) noexcept nogil:
    """Scale the sums, take their signed roots, and scale those to length 1. Return False if they are not finite."""
    cdef Py_ssize_t length = mixture.length
    cdef vf squares = vsplat(0)
    cdef vf gain, value, root
    cdef Py_ssize_t row, i
    for row in range(2 * mixture.size):
        gain = vsplat(mixture.gains[row])
        for i from 0 <= i < length by LANES:
            value = vload_upto(sums + row * length + i, length - i) * gain
            root = vsqrt(vabs(value))
            squares = squares + vabs(value)
            vstore_upto(out + row * length + i, vif_less(value, vsplat(0), -root, root), length - i)

    cdef Py_ssize_t total = 2 * mixture.size * length
    cdef float squared_length = vsum(squares)
    cdef vf scale = vsplat(1) / vsqrt(vsplat(max(squared_length, LEAST_SQUARED_LENGTH)))
    for i from 0 <= i < total by LANES:
        vstore_upto(out + i, vload_upto(out + i, total - i) * scale, total - i)
    return squared_length < HUGE


cdef FisherLoops loops = FisherLoops(accumulate=accumulate, normalize=normalize)
address = <size_t>&loops

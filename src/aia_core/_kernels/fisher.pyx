"""The sums behind a Fisher vector, for a mixture of diagonal Gaussians.

Posteriors are dense: a tile of descriptors meets all Gaussians, one to a lane. The sums are sparse: a
descriptor adds only to the few Gaussians that take a real share of it, with its values across the lanes.
"""
from libc.stdint cimport uint8_t, uint64_t

from aia_core._kernels.loops cimport *
from aia_core._kernels.memory cimport *
from aia_core._kernels.simd cimport *
from aia_core._kernels.vmath cimport *

cdef enum:
    HEIGHT = 8  # descriptors in a tile


cdef void energies(const Mixture* mixture, const float** rows, float* out) noexcept nogil:
    """-2 ln(weight × density) of HEIGHT descriptors under each Gaussian, a Gaussian to a lane."""
    cdef Py_ssize_t size = mixture.padded_size, length = mixture.length, first, i, r
    cdef const float* table
    cdef vf[HEIGHT] sums
    cdef vf scale, shift, z
    for first from 0 <= first < size by LANES:
        table = mixture.by_value + first
        for r in range(HEIGHT):
            sums[r] = vload(mixture.constants + first)
        for i in range(length):
            scale, shift = vload(table + 2 * i * size), vload(table + (2 * i + 1) * size)
            for r in range(HEIGHT):
                z = vsplat(rows[r][i]) * scale + shift
                sums[r] = sums[r] + z * z
        for r in range(HEIGHT):
            vstore(out + r * size + first, sums[r])


cdef bint to_posteriors(float* values, Py_ssize_t size) noexcept nogil:
    """Softmax each of HEIGHT rows of energies, in place. False if a row has no finite energy."""
    cdef float[HEIGHT] scalars
    cdef Py_ssize_t r, k
    cdef vf lanes, value
    cdef int valid = 1
    for r in range(HEIGHT):
        lanes = vload(values + r * size)
        for k from LANES <= k < size by LANES:
            lanes = vmin(lanes, vload(values + r * size + k))
        scalars[r] = vleast(lanes)
        valid &= scalars[r] < <float>1e30
    for r in range(HEIGHT if valid else 0):
        lanes = vsplat(0)
        for k from 0 <= k < size by LANES:
            value = vexp(vsplat(0.5) * (vsplat(scalars[r]) - vload(values + r * size + k)))
            vstore(values + r * size + k, value)
            lanes = lanes + value
        scalars[r] = 1 / vsum(lanes)
    for r in range(HEIGHT):
        for k from 0 <= k < size by LANES:
            vstore(values + r * size + k, vload(values + r * size + k) * vsplat(scalars[r]))
    return valid


cdef inline void add_descriptor(const Mixture* mixture, const float* row, const float* posteriors,
                                float* sums) noexcept nogil:
    """Add to (size, 2, padded_length) sums, for the few Gaussians that take a real share."""
    cdef Py_ssize_t length = mixture.padded_length, size = mixture.padded_size, first, k, i
    cdef const float* by_gaussian = mixture.by_gaussian
    cdef vf floor = vsplat(mixture.least_posterior), share, z
    cdef uint64_t active
    for first in range(0, size, 64):
        active = 0
        for i from 0 <= i < min(size - first, 64) by LANES:
            active |= <uint64_t>vless_mask(floor, vload(posteriors + first + i)) << i
        while active:
            k = first + lowest_bit(active)
            active &= active - 1
            share = vsplat(posteriors[k])
            k *= 2 * length
            for i from k <= i < k + length by LANES:
                z = vload(row + i - k) * vload(by_gaussian + i) + vload(by_gaussian + i + length)
                vstore(sums + i, vload(sums + i) + share * z)
                vstore(sums + i + length, vload(sums + i + length) + share * (z * z - vsplat(1)))


cdef int accumulate(const Mixture* mixture, const float* descriptors, Py_ssize_t n, const uint8_t* labels,
                    int regions, float* out, float* mass) noexcept nogil:
    cdef Py_ssize_t size = mixture.size, length = mixture.length, first, count, region, r, k, i
    cdef Py_ssize_t wide = mixture.padded_size, tall = mixture.padded_length, per_region = 2 * tall * wide
    cdef Scratch scratch = Scratch(NULL, False)
    cdef float* sums = zeros(&scratch, regions * per_region)  # (regions, wide, 2, tall)
    cdef float* masses = zeros(&scratch, regions * wide)
    cdef float* posteriors = floats(&scratch, HEIGHT * wide)
    cdef float* tile = floats(&scratch, HEIGHT * tall)  # the descriptors, padded with zeros
    if scratch.failed:
        return leave(&scratch, NO_MEMORY)
    cdef const float* rows[HEIGHT]
    cdef float* target
    cdef bint valid = True
    for first from 0 <= first < n by HEIGHT:
        count = min(n - first, HEIGHT)
        for r in range(HEIGHT):
            rows[r] = descriptors + (first + min(r, count - 1)) * length
        energies(mixture, rows, posteriors)
        valid = to_posteriors(posteriors, wide)
        if not valid:
            break
        for r in range(count):
            for i from 0 <= i < tall by LANES:
                vstore(tile + r * tall + i, vload_upto(rows[r] + i, length - i))
            region = labels[first + r] if labels else 0
            target = masses + region * wide
            for k from 0 <= k < wide by LANES:
                vstore(target + k, vload(target + k) + vload(posteriors + r * wide + k))
            add_descriptor(mixture, tile + r * tall, posteriors + r * wide, sums + region * per_region)
    for region in range(regions):
        target = sums + region * per_region
        for k in range(size):
            mass[region * size + k] = masses[region * wide + k]
            for r in range(2):
                for i in range(length):
                    out[((region * 2 + r) * size + k) * length + i] = target[(2 * k + r) * tall + i]
    return leave(&scratch, DONE if valid else INVALID)


cdef bint normalize(const Mixture* mixture, const float* sums, float* out) noexcept nogil:
    """False if the sums are not finite."""
    cdef Py_ssize_t length = mixture.length, total = 2 * mixture.size * length, row, i
    cdef vf value, root, gain, squares = vsplat(0)
    for row in range(2 * mixture.size):
        gain = vsplat(mixture.gains[row])
        for i from 0 <= i < length by LANES:
            value = vload_upto(sums + row * length + i, length - i) * gain
            root = vsqrt(vabs(value))
            squares = squares + vabs(value)
            vstore_upto(out + row * length + i, vif_less(value, vsplat(0), -root, root), length - i)
    gain = vsplat(1) / vsqrt(vsplat(max(vsum(squares), <float>1e-24)))
    for i from 0 <= i < total by LANES:
        vstore_upto(out + i, vload_upto(out + i, total - i) * gain, total - i)
    return vsum(squares) < <float>3e38


cdef FisherLoops loops = FisherLoops(accumulate, normalize)
address = <size_t>&loops

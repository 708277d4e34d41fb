"""MobileNetV3 in 8 bits.

Every 1 x 1 layer is a product of bytes, whose inputs have a fixed range for each channel. Without 32-bit sums, RUN
inputs at a time are summed in 16 bits. The weights are small enough for that, so every level gets the same sums.

A block widens and filters one slab of channels at a time, row by row, so its wide map never leaves the cache. The
filtered rows become bytes at once, unless a gate must first see their means.
"""
from libc.stdint cimport int8_t, int32_t, uint8_t
from libc.string cimport memcpy, memset

from aia_core._kernels.byte_product cimport STEP, add_products, clear_sums
from aia_core._kernels.layers cimport (DENSE_BLOCK, DENSE_ZERO, RELU, RUN, SLAB, SWISH, Activation, Block, Dense,
                                       Depthwise, Gate, Layers, Levels, NetworkLoops, Pointwise, Results)
from aia_core._kernels.memory cimport CACHE_LINE, divide_up, round_up
from aia_core._kernels.simd cimport (DOT_LIFTS, GROUP, LANES, VECTOR_BYTES, prefetch, vdot, vf, vfloat, vi, vload,
                                     vload_bits, vload_u8, vmax, vmin, vpack_bytes, vsplat, vsplat_bits, vstore,
                                     vstore_bits, vsum, vtruncate, vwiden_sums)
from aia_core._kernels.vmath cimport sum_of, vadd_to

include "pointwise.pxi"
include "depthwise.pxi"

cdef enum:
    STEM_STRIDE = 2
    STEM_ROW = 3 * 3  # bytes in one row of a patch


ctypedef struct Work:
    Ring ring
    uint8_t* trunk  # the narrow map between blocks
    float* trunk_values  # the same before rounding, if the next block adds it
    uint8_t* filtered
    float* filtered_values  # a whole map before its gate, or one row
    uint8_t* lines  # three rows of the picture, each after a pixel of the border
    uint8_t* patches  # one row of them
    float* means
    float* squeezed
    float* gates


# The most that each part of `Work` must hold.
ctypedef struct Needs:
    Py_ssize_t ring, places, trunk, trunk_values, filtered, filtered_values, channels


cdef inline Py_ssize_t slab_length(Py_ssize_t pixels) noexcept nogil:
    return round_up(pixels + TILE, CACHE_LINE // SLAB) * SLAB


cdef inline Bytes map_at(uint8_t* start, Py_ssize_t pixels) noexcept nogil:
    return Bytes(start=start, slab_stride=slab_length(pixels))


cdef Needs needs_of(const Layers* layers, Size size) noexcept nogil:
    cdef Needs needs
    memset(&needs, 0, sizeof(needs))
    needs.places = pixels_in(size) + TILE
    needs.filtered_values = slab_length(size.width)
    needs.channels = layers.last.slabs * SLAB
    cdef const Block* block
    cdef Py_ssize_t length, number
    for number in range(layers.block_count):
        block = layers.blocks + number
        needs.ring = max(needs.ring, ring_length(size, block.depthwise.side))
        size = strided(size, block.depthwise.stride)
        length = slab_length(pixels_in(size))
        needs.trunk = max(needs.trunk, block.narrow.slabs * length)
        needs.filtered = max(needs.filtered, block.widen.slabs * length)
        needs.channels = max(needs.channels, block.widen.slabs * SLAB)
        if block.adds_input:
            needs.trunk_values = max(needs.trunk_values, block.narrow.slabs * length)
        if block.gate != NULL:
            needs.filtered_values = max(needs.filtered_values, block.widen.slabs * length)
            needs.channels = max(needs.channels, block.gate.reduce.outputs, block.gate.expand.outputs)
    needs.ring = max(needs.ring, slab_length(pixels_in(size)))  # the last layer's map
    return needs


cdef inline void* take(size_t* end, Py_ssize_t size) noexcept nogil:
    cdef size_t start = end[0]
    end[0] += round_up(size, CACHE_LINE)
    return <void*>start


cdef size_t lay_out(Work* work, const Layers* layers, Size picture, size_t start) noexcept nogil:
    """Divide the memory from `start`, and return where it ends."""
    cdef Size size = strided(picture, STEM_STRIDE)
    cdef Needs needs = needs_of(layers, size)
    work.ring.values = <float*>take(&start, needs.ring * sizeof(float))
    work.ring.places = <int32_t*>take(&start, needs.places * sizeof(int32_t))
    work.trunk = <uint8_t*>take(&start, needs.trunk)
    work.trunk_values = <float*>take(&start, needs.trunk_values * sizeof(float))
    work.filtered = <uint8_t*>take(&start, needs.filtered)
    work.filtered_values = <float*>take(&start, needs.filtered_values * sizeof(float))
    work.lines = <uint8_t*>take(&start, STEM_ROW * (picture.width + 1))
    work.patches = <uint8_t*>take(&start, 2 * slab_length(size.width))
    work.means = <float*>take(&start, needs.channels * sizeof(float))
    work.squeezed = <float*>take(&start, needs.channels * sizeof(float))
    work.gates = <float*>take(&start, needs.channels * sizeof(float))
    return start


cdef Py_ssize_t work_size(const Layers* layers, Py_ssize_t height, Py_ssize_t width) noexcept nogil:
    cdef Work work
    return lay_out(&work, layers, Size(height=height, width=width), 0)


cdef void gather_patches(const uint8_t* border, const uint8_t* picture, Py_ssize_t width, Py_ssize_t y,
                         uint8_t* lines, Bytes out) noexcept nogil:
    """Write what the stem sees for its row `y`. The picture's sides are even, so only two have a border."""
    cdef Py_ssize_t length = 3 * (width + 1)
    cdef Py_ssize_t row, line, x, _
    for line in range(3):
        row = STEM_STRIDE * y + line - 1
        memcpy(lines + line * length, border, 3)
        if row >= 0:
            memcpy(lines + line * length + 3, picture + 3 * row * width, 3 * width)
        else:
            for x in range(width + 1):
                memcpy(lines + 3 * x, border, 3)

    # A patch's middle row is split between the two slabs.
    cdef uint8_t* first = slab_of(out, 0)
    cdef uint8_t* second = slab_of(out, 1)
    for _ in range(width // STEM_STRIDE):
        memcpy(first, lines, STEM_ROW)
        memcpy(first + STEM_ROW, lines + length, SLAB - STEM_ROW)
        memcpy(second, lines + length + SLAB - STEM_ROW, 2 * STEM_ROW - SLAB)
        memcpy(second + 2 * STEM_ROW - SLAB, lines + 2 * length, STEM_ROW)
        lines += 3 * STEM_STRIDE
        first += SLAB
        second += SLAB


cdef inline void totals_to_means(float* totals, Py_ssize_t slabs, Py_ssize_t pixels) noexcept nogil:
    cdef Py_ssize_t i
    for i from 0 <= i < slabs * SLAB by LANES:
        vstore(totals + i, vload(totals + i) * vsplat(1.0 / pixels))


cdef inline const Levels* levels_after(const Layers* layers, Py_ssize_t number) noexcept nogil:
    if number + 1 < layers.block_count:
        return &layers.blocks[number + 1].widen.levels
    return &layers.last.levels


cdef Size run_first_block(const Layers* layers, const uint8_t* picture, Size picture_size, Work* work) noexcept nogil:
    """The stem widens it, and its result is added to the stem's. It has one slab, so it goes wholly by rows."""
    cdef const Block* block = layers.blocks
    cdef Size size = strided(picture_size, STEM_STRIDE)
    cdef Py_ssize_t width = size.width
    cdef Bytes patches = map_at(work.patches, width)
    cdef Quantiser quantiser = quantiser_of(&block.narrow.levels, 0)
    cdef Ring* ring = &work.ring
    cdef Py_ssize_t widened = 0
    cdef Py_ssize_t y
    start_ring(ring, size, &block.depthwise)
    memset(work.means, 0, SLAB * sizeof(float))
    for y in range(size.height):
        while widened < min(y + block.depthwise.side // 2 + 1, size.height):
            gather_patches(layers.border, picture, picture_size.width, widened, work.lines, patches)
            widen(&block.widen, 0, patches, width, ring.places + widened * width, ring.values)
            widened += 1
        filter_row(&block.depthwise, 0, ring, y, work.filtered_values, work.means)
        quantise(quantiser, work.filtered_values, width, work.filtered)
        narrow(&block.narrow, 0, map_at(work.filtered, width), width, row_of(ring, y), NULL, levels_after(layers, 0),
               work.trunk + y * width * SLAB)
    totals_to_means(work.means, 1, pixels_in(size))
    return size


cdef void widen_and_filter(const Block* block, Py_ssize_t slab, Work* work) noexcept nogil:
    cdef const Depthwise* layer = &block.depthwise
    cdef const Ring* ring = &work.ring
    cdef Bytes source = map_at(work.trunk, pixels_in(ring.size))
    cdef Size size = strided(ring.size, layer.stride)
    cdef Quantiser quantiser = quantiser_of(&block.narrow.levels, slab)
    cdef float* totals = work.means + slab * SLAB
    cdef Py_ssize_t start = slab * slab_length(pixels_in(size))
    cdef Py_ssize_t widened = 0
    cdef Py_ssize_t needed, y
    memset(totals, 0, SLAB * sizeof(float))
    for y in range(size.height):
        needed = min(y * layer.stride + layer.side // 2 + 1, ring.size.height) * ring.size.width
        widened += widen(&block.widen, slab, from_pixel(source, widened), needed - widened, ring.places + widened,
                         ring.values)
        if block.gate != NULL:
            filter_row(layer, slab, ring, y, work.filtered_values + start, totals)
        else:
            filter_row(layer, slab, ring, y, work.filtered_values, totals)
            quantise(quantiser, work.filtered_values, size.width, work.filtered + start)
        start += size.width * SLAB


cdef void quantise_gated(const Block* block, Py_ssize_t pixels, Work* work) noexcept nogil:
    """Each channel's gate is folded into its quantiser's factor."""
    cdef const Gate* gate = block.gate
    cdef Py_ssize_t start, slab, i
    apply_dense(&gate.reduce, work.means, work.squeezed)
    for i from 0 <= i < gate.reduce.outputs by LANES:
        vstore(work.squeezed + i, vmax(vload(work.squeezed + i), vsplat(0)))
    apply_dense(&gate.expand, work.squeezed, work.gates)

    cdef Levels levels = block.narrow.levels
    for i from 0 <= i < block.widen.slabs * SLAB by LANES:
        vstore(work.gates + i, hard_sigmoid(vload(work.gates + i)) * vload(levels.factors + i))
    levels.factors = work.gates
    for slab in range(block.widen.slabs):
        start = slab * slab_length(pixels)
        quantise(quantiser_of(&levels, slab), work.filtered_values + start, pixels, work.filtered + start)


cdef Size run_block(const Layers* layers, Py_ssize_t number, Size size, Work* work) noexcept nogil:
    cdef const Block* block = layers.blocks + number
    cdef Py_ssize_t slab
    start_ring(&work.ring, size, &block.depthwise)
    for slab in range(block.widen.slabs):
        widen_and_filter(block, slab, work)
    size = strided(size, block.depthwise.stride)
    cdef Py_ssize_t pixels = pixels_in(size)
    totals_to_means(work.means, block.widen.slabs, pixels)
    if block.gate != NULL:
        quantise_gated(block, pixels, work)

    cdef bint is_added_next = number + 1 < layers.block_count and layers.blocks[number + 1].adds_input
    cdef const float* shortcut = NULL
    cdef float* kept = NULL
    cdef Py_ssize_t start
    for slab in range(block.narrow.slabs):
        start = slab * slab_length(pixels)
        if block.adds_input:
            shortcut = work.trunk_values + start
        if is_added_next:
            kept = work.trunk_values + start
        narrow(&block.narrow, slab, map_at(work.filtered, pixels), pixels, shortcut, kept,
               levels_after(layers, number), work.trunk + start)
    return size


cdef void pool_last(const Pointwise* layer, Py_ssize_t pixels, Work* work, float* peaks) noexcept nogil:
    """Find the mean and the peak of each channel of the last layer. The ring's memory holds one slab at a time."""
    cdef float* values = work.ring.values
    cdef Py_ssize_t slab, pixel, lane
    cdef vf total, peak, value
    for pixel in range(pixels + TILE):
        work.ring.places[pixel] = <int32_t>(pixel * SLAB)
    for slab in range(layer.slabs):
        widen(layer, slab, map_at(work.trunk, pixels), pixels, work.ring.places, values)
        for lane from 0 <= lane < SLAB by LANES:
            total = vsplat(0)
            peak = vload(values + lane)
            for pixel in range(pixels):
                value = vload(values + pixel * SLAB + lane)
                total = total + value
                peak = vmax(peak, value)
            vstore(peaks + slab * SLAB + lane, peak)
            vstore(work.means + slab * SLAB + lane, total)
    totals_to_means(work.means, layer.slabs, pixels)


cdef void run(const Layers* layers, const uint8_t* picture, Py_ssize_t height, Py_ssize_t width, void* memory,
              Results results) noexcept nogil:
    """`memory` has `work_size` bytes, and starts on a cache line."""
    cdef float* means = results.means
    cdef Size size = Size(height=height, width=width)
    cdef Work work
    cdef Py_ssize_t number
    lay_out(&work, layers, size, <size_t>memory)
    for number in range(layers.block_count):
        if number == 0:
            size = run_first_block(layers, picture, size, &work)
        else:
            size = run_block(layers, number, size, &work)
        memcpy(means, work.means, layers.blocks[number].channels * sizeof(float))
        means += layers.blocks[number].channels
    pool_last(&layers.last, pixels_in(size), &work, results.peaks)
    apply_dense(&layers.head, work.means, results.head)


cdef NetworkLoops loops = NetworkLoops(work_size=work_size, run=run)
address = <size_t>&loops

# The 1 x 1 layers, and the quantiser that makes their inputs.
#
# They work in whole tiles, so they read and write up to TILE - 1 pixels more than they are asked for.

cdef enum:
    WIDTH = SLAB // LANES  # vectors in a pixel of a slab
    SUMS = 12  # vectors in a tile, which leaves AVX2 four registers to work with
    TILE = SUMS // WIDTH  # pixels
    PACKED = 4  # vectors of floats that make one of bytes
    HALF_SLAB = SLAB // 2
    DENSE_SUMS = DENSE_BLOCK // LANES
    DENSE_AHEAD = 1024  # bytes of weights that are prefetched


# Some pixels of a map of bytes, from the first that is wanted.
ctypedef struct Bytes:
    uint8_t* start
    Py_ssize_t slab_stride


# `Levels` for one slab.
ctypedef struct Quantiser:
    vf factors[WIDTH]
    vf offsets[WIDTH]
    vf top


cdef vi[SUMS] NO_SUMS


cdef inline Bytes from_pixel(Bytes map, Py_ssize_t pixel) noexcept nogil:
    return Bytes(start=map.start + pixel * SLAB, slab_stride=map.slab_stride)


cdef inline uint8_t* slab_of(Bytes map, Py_ssize_t slab) noexcept nogil:
    return map.start + slab * map.slab_stride


cdef inline vf hard_sigmoid(vf x) noexcept nogil:
    return vmin(vmax(x * vsplat(1.0 / 6) + vsplat(0.5), vsplat(0)), vsplat(1))


cdef inline void activate(vf* values, int count, Activation activation) noexcept nogil:
    cdef int i
    if activation == RELU:
        for i in range(count):
            values[i] = vmax(values[i], vsplat(0))
    elif activation == SWISH:
        for i in range(count):
            values[i] = values[i] * hard_sigmoid(values[i])


cdef inline Quantiser quantiser_of(const Levels* levels, Py_ssize_t slab) noexcept nogil:
    cdef Quantiser quantiser
    cdef int v
    for v in range(WIDTH):
        quantiser.factors[v] = vload(levels.factors + slab * SLAB + v * LANES)
        quantiser.offsets[v] = vload(levels.offsets + slab * SLAB + v * LANES)
    quantiser.top = vsplat(levels.top)
    return quantiser


cdef inline void store_levels(const Quantiser* quantiser, const vf* values, uint8_t* out) noexcept nogil:
    """Turn PACKED vectors into bytes."""
    cdef vi[PACKED] whole
    cdef vf level
    cdef int i
    for i in range(PACKED):
        level = values[i] * quantiser.factors[i % WIDTH] + quantiser.offsets[i % WIDTH]
        whole[i] = vtruncate(vmin(level, quantiser.top))  # packing takes negative numbers to zero
    vstore_bits(out, vpack_bytes(whole[0], whole[1], whole[2], whole[3]))


cdef inline void quantise(Quantiser quantiser, const float* values, Py_ssize_t pixels, uint8_t* out) noexcept nogil:
    cdef vf[PACKED] loaded
    cdef Py_ssize_t first
    cdef int i
    for first from 0 <= first < pixels * SLAB by VECTOR_BYTES:
        for i in range(PACKED):
            loaded[i] = vload(values + first + i * LANES)
        store_levels(&quantiser, loaded, out + first)


cdef inline void add_half(vi* sums, Bytes source, const int8_t* codes, int half) noexcept nogil:
    """Add the products of one of a run's four half slabs."""
    cdef const uint8_t* rows = slab_of(source, half // 2) + half % 2 * HALF_SLAB
    cdef int step
    for step in range(HALF_SLAB // STEP):
        add_products(sums, TILE, WIDTH, rows + step * STEP, SLAB, codes + (half * HALF_SLAB + step * STEP) * SLAB)


cdef inline void add_run(vi* sums, Bytes source, const int8_t* codes, Py_ssize_t inputs) noexcept nogil:
    """It has no loop, around which the compiler would keep the sums in memory."""
    add_half(sums, source, codes, 0)
    if inputs > HALF_SLAB:
        add_half(sums, source, codes, 1)
        if inputs > 2 * HALF_SLAB:
            add_half(sums, source, codes, 2)
            if inputs > 3 * HALF_SLAB:
                add_half(sums, source, codes, 3)


cdef inline vi lift_of(Bytes pixel, Py_ssize_t inputs) noexcept nogil:
    """Return what `vdot` adds to each sum of a pixel beside the products. Where it does so, a slab is one vector."""
    cdef vi lift = vsplat_bits(0)
    cdef Py_ssize_t slab
    for slab in range(inputs // SLAB):
        lift = vdot(lift, vload_bits(slab_of(pixel, slab)), vsplat_bits(0))
    return vtruncate(vsplat(vsum(vfloat(lift))))


cdef inline void multiply_tile(const Pointwise* layer, Py_ssize_t slab, Bytes source, vf* out) noexcept nogil:
    """Give one slab of the outputs of TILE pixels, before their activation."""
    cdef Py_ssize_t padded_inputs = round_up(layer.inputs, SLAB)
    cdef Py_ssize_t left = padded_inputs if DOT_LIFTS else layer.inputs
    cdef const int8_t* codes = layer.codes + slab * padded_inputs * SLAB
    cdef const vi* earlier = NO_SUMS
    cdef vi[SUMS] sums
    cdef vi[SUMS] totals
    cdef vi lift
    cdef int i, r, v
    cdef Bytes run = source
    clear_sums(sums, SUMS)
    while left > RUN:
        if GROUP == 2:
            clear_sums(sums, SUMS)
        add_run(sums, run, codes, RUN)
        if GROUP == 2:
            for i in range(SUMS):
                totals[i] = earlier[i] + vwiden_sums(sums[i])
            earlier = totals
        run.start = slab_of(run, RUN // SLAB)
        codes += RUN * SLAB
        left -= RUN
    if GROUP == 2:
        clear_sums(sums, SUMS)
    add_run(sums, run, codes, left)

    cdef const float* scales = layer.scales + slab * SLAB
    cdef const float* biases = layer.biases + slab * SLAB
    cdef vi total
    for r in range(TILE):
        lift = lift_of(from_pixel(source, r), padded_inputs) if DOT_LIFTS else vsplat_bits(0)
        for v in range(WIDTH):
            i = r * WIDTH + v
            total = vwiden_sums(sums[i]) - lift
            if GROUP == 2:
                total = total + earlier[i]
            out[i] = vfloat(total) * vload(scales + v * LANES) + vload(biases + v * LANES)


cdef Py_ssize_t widen(const Pointwise* layer, Py_ssize_t slab, Bytes source, Py_ssize_t pixels,
                      const int32_t* places, float* out) noexcept nogil:
    """Write one slab of each pixel to its place in `out`. Return the number of pixels that were done."""
    cdef vf[SUMS] values
    cdef Py_ssize_t first = 0
    cdef float* target
    cdef int r, v
    while first < pixels:
        multiply_tile(layer, slab, from_pixel(source, first), values)
        activate(values, SUMS, layer.activation)
        for r in range(TILE):
            target = out + places[first + r]
            for v in range(WIDTH):
                vstore(target + v * LANES, values[r * WIDTH + v])
        first += TILE
    return first


cdef void narrow(const Pointwise* layer, Py_ssize_t slab, Bytes source, Py_ssize_t pixels, const float* shortcut,
                 float* kept, const Levels* levels, uint8_t* out) noexcept nogil:
    """Write one slab as the next layer's bytes. Add `shortcut`, and keep the floats, unless these are NULL."""
    cdef Quantiser quantiser = quantiser_of(levels, slab)
    cdef vf[SUMS] values
    cdef Py_ssize_t first, start
    cdef int i
    for first from 0 <= first < pixels by TILE:
        multiply_tile(layer, slab, from_pixel(source, first), values)
        start = first * SLAB
        if shortcut != NULL:
            for i in range(SUMS):
                values[i] = values[i] + vload(shortcut + start + i * LANES)
        if kept != NULL:
            for i in range(SUMS):
                vstore(kept + start + i * LANES, values[i])
        for i in range(SUMS // PACKED):
            store_levels(&quantiser, values + i * PACKED, out + start + i * VECTOR_BYTES)


cdef void apply_dense(const Dense* layer, const float* inputs, float* out) noexcept nogil:
    """Each weight is used once, so the inputs stay floats. Those that are zero cost nothing."""
    cdef vf[DENSE_SUMS] sums
    cdef vf excess = vsplat(DENSE_ZERO * sum_of(inputs, layer.inputs))
    cdef const uint8_t* codes = layer.codes
    cdef Py_ssize_t first, place, i
    cdef int v
    for first from 0 <= first < layer.outputs by DENSE_BLOCK:
        for v in range(DENSE_SUMS):
            sums[v] = vsplat(0)
        for i in range(layer.inputs):
            prefetch(codes + DENSE_AHEAD)
            if inputs[i] != 0:
                for v in range(DENSE_SUMS):
                    sums[v] = sums[v] + vsplat(inputs[i]) * vload_u8(codes + v * LANES)
            codes += DENSE_BLOCK
        for v in range(DENSE_SUMS):
            place = first + v * LANES
            vstore(out + place, (sums[v] - excess) * vload(layer.scales + place) + vload(layer.biases + place))

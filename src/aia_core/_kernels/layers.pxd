# The layers of a MobileNetV3, as _network.pyx lays them out for network.pyx. The layout suits every CPU level.
from libc.stdint cimport int8_t, uint8_t

cdef enum:
    SLAB = 16  # channels that lie together; a map is (slabs, pixels, SLAB)
    RUN = 2 * SLAB  # inputs whose products are summed in 16 bits, where the level has no wider sums
    DENSE_BLOCK = 64  # outputs of a dense layer that are summed together
    DENSE_ZERO = 128  # the byte that stands for a weight of zero in a dense layer
    PATCH = 3 * 3 * 3  # bytes of the picture that the stem sees at once


cdef enum Activation:
    LINEAR
    RELU
    SWISH


# A value becomes the byte value * factor + offset, rounded down and held from 0 to `top`.
ctypedef struct Levels:
    const float* factors
    const float* offsets
    float top


ctypedef struct Pointwise:
    Levels levels  # of its inputs
    Py_ssize_t inputs  # a multiple of SLAB / 2
    Py_ssize_t slabs  # of its outputs
    const int8_t* codes  # (slabs, inputs rounded up to SLAB / 4, SLAB, 4)
    const float* scales
    const float* biases
    Activation activation


ctypedef struct Depthwise:
    int side, stride
    const float* taps  # (slabs, side, side, SLAB)
    const float* biases
    Activation activation


ctypedef struct Dense:
    Py_ssize_t inputs
    Py_ssize_t outputs  # a multiple of DENSE_BLOCK
    const uint8_t* codes  # (outputs / DENSE_BLOCK, inputs, DENSE_BLOCK)
    const float* scales
    const float* biases


ctypedef struct Gate:
    Dense reduce, expand


ctypedef struct Block:
    Pointwise widen
    Depthwise depthwise
    const Gate* gate  # NULL if it has none
    Pointwise narrow
    bint adds_input
    Py_ssize_t channels  # of its wide maps


ctypedef struct Layers:
    uint8_t border[3]  # the colour around the picture
    const Block* blocks
    Py_ssize_t block_count
    Pointwise last
    Dense head


ctypedef struct Results:
    float* means  # of every block's filtered channels
    float* peaks  # of the last layer's channels, in whole slabs
    float* head  # in whole blocks


ctypedef struct NetworkLoops:
    Py_ssize_t (*work_size)(const Layers* layers, Py_ssize_t height, Py_ssize_t width) noexcept nogil
    void (*run)(const Layers* layers, const uint8_t* picture, Py_ssize_t height, Py_ssize_t width, void* work,
                Results results) noexcept nogil

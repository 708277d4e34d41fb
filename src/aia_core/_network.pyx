"""MobileNetV3 in 8 bits. It is no part of the public interface: aia.pretrained makes the numbers that this runs.

Each class checks one layer, and lays it out as _kernels/layers.pxd describes.
"""
cimport numpy as cnp
from libc.stdint cimport int8_t, uint8_t

from aia_core._kernels cimport layers
from aia_core._kernels.layers cimport DENSE_BLOCK, DENSE_ZERO, PATCH, RUN, SLAB, NetworkLoops, Results
from aia_core._kernels.memory cimport round_up

from collections import namedtuple

import numpy as np

from aia_core._checks import aligned_empty
from aia_core._dispatch import loops_address

cnp.import_array()

cdef NetworkLoops* loops = <NetworkLoops*><size_t>loops_address("network")

ACTIVATIONS = {"none": layers.LINEAR, "relu": layers.RELU, "swish": layers.SWISH}
LARGEST_SUM = 32767
LONGEST_SIDE = 4096

# `means` are of every block's filtered channels, before any gate. `peaks` are of the last layer's channels.
Outputs = namedtuple("Outputs", ["head", "means", "peaks"])


cdef int require(bint holds, str problem) except -1:
    if not holds:
        raise ValueError(f"the network's layers do not fit: {problem}")
    return 0


cdef object padded(array, tuple multiples):
    """Return a copy, with zeros added until each side is a multiple of its number."""
    result = np.zeros([round_up(side, multiple) for side, multiple in zip(array.shape, multiples)], array.dtype)
    result[tuple([slice(side) for side in array.shape])] = array
    return result


cdef void* keep(list held, array, dtype) except NULL:
    """Return an aligned copy of the values, which `held` keeps alive."""
    cdef cnp.ndarray copy = aligned_empty(array.shape, dtype)
    copy[...] = array
    held.append(copy)
    return copy.data


cdef const float* per_channel(list held, values, Py_ssize_t count) except NULL:
    require(values.shape == (count,), f"an array has the shape {values.shape}, for {count} channels")
    return <const float*>keep(held, padded(values, (DENSE_BLOCK,)), np.float32)


cdef tuple shape_of_codes(codes):
    require(codes.dtype == np.int8 and codes.ndim == 2 and codes.size > 0, "codes must be a matrix of int8")
    return codes.shape


def largest_sums(weights):
    """Return, for each row of (outputs, inputs) weights, the most that inputs from 0 to 1 can put in a 16-bit sum.

    Such a sum takes every other pair of a run of inputs.
    """
    runs = padded(weights, (1, RUN)).reshape(len(weights), -1, RUN // 4, 2, 2).transpose(2, 4, 0, 1, 3)
    terms = runs.astype(np.result_type(weights, np.int16), order="C").reshape(RUN // 2, len(weights), -1)
    return np.maximum(terms.clip(min=0).sum(0), -terms.clip(max=0).sum(0)).max(1)


cdef class Pointwise:
    """A 1 x 1 layer, whose outputs are ``activation(codes @ bytes * scales + biases)``.

    An input x becomes the byte nearest to ``x * factors + zeros``, held from 0 to `top`.
    """

    cdef list held
    cdef layers.Pointwise layer
    cdef Py_ssize_t inputs, outputs

    def __cinit__(self, *, codes, scales, biases, factors, zeros, int top, str activation):
        self.held = []
        self.outputs, self.inputs = shape_of_codes(codes)
        require(1 <= top <= 255, f"{top} is no byte")
        require(largest_sums(codes).max() * top <= LARGEST_SUM, "a sum could overflow")
        whole = padded(codes, (SLAB, SLAB))
        self.layer.inputs = round_up(self.inputs, SLAB // 2)
        self.layer.slabs = len(whole) // SLAB
        steps = whole.view(np.int32).reshape(self.layer.slabs, SLAB, -1).transpose(0, 2, 1)
        self.layer.codes = <const int8_t*>keep(self.held, steps, np.int32)
        self.layer.scales = per_channel(self.held, scales, self.outputs)
        self.layer.biases = per_channel(self.held, biases, self.outputs)
        self.layer.activation = ACTIVATIONS[activation]
        self.layer.levels.factors = per_channel(self.held, factors, self.inputs)
        self.layer.levels.offsets = per_channel(self.held, zeros + 0.5, self.inputs)
        self.layer.levels.top = top


cdef class Depthwise:
    """A filter for each channel, padded with zeros. `taps` is (channels, side, side)."""

    cdef list held
    cdef layers.Depthwise layer
    cdef Py_ssize_t channels

    def __cinit__(self, *, taps, biases, int stride, str activation):
        require(taps.shape[1:] in ((3, 3), (5, 5)), f"filters have the shape {taps.shape}")
        require(stride in (1, 2), f"a stride is {stride}")
        self.held = []
        self.channels = len(taps)
        self.layer.side = taps.shape[1]
        self.layer.stride = stride
        slabs = padded(taps, (SLAB, 1, 1)).reshape(-1, SLAB, self.layer.side * self.layer.side).transpose(0, 2, 1)
        self.layer.taps = <const float*>keep(self.held, slabs, np.float32)
        self.layer.biases = per_channel(self.held, biases, self.channels)
        self.layer.activation = ACTIVATIONS[activation]


cdef class Dense:
    """A layer on one vector x, whose outputs are ``codes @ x * scales + biases``."""

    cdef list held
    cdef layers.Dense layer
    cdef Py_ssize_t outputs

    def __cinit__(self, *, codes, scales, biases):
        self.held = []
        self.outputs, self.layer.inputs = shape_of_codes(codes)
        self.layer.outputs = round_up(self.outputs, DENSE_BLOCK)
        raised = padded(codes, (DENSE_BLOCK, 1)).view(np.uint8) ^ DENSE_ZERO
        blocks = raised.reshape(-1, DENSE_BLOCK, self.layer.inputs).transpose(0, 2, 1)
        self.layer.codes = <const uint8_t*>keep(self.held, blocks, np.uint8)
        self.layer.scales = per_channel(self.held, scales, self.outputs)
        self.layer.biases = per_channel(self.held, biases, self.outputs)


cdef class Gate:
    """Squeeze-and-excite: each channel is multiplied by ``hard_sigmoid(expand(relu(reduce(means))))``."""

    cdef list held
    cdef layers.Gate gate
    cdef Py_ssize_t channels

    def __cinit__(self, *, Dense reduce not None, Dense expand not None):
        require(reduce.outputs == expand.layer.inputs, "a gate's layers differ")
        require(expand.outputs == reduce.layer.inputs, "a gate's two ends differ")
        self.held = [reduce, expand]
        self.channels = expand.outputs
        self.gate.reduce = reduce.layer
        self.gate.expand = expand.layer


cdef class Block:
    """An inverted residual block. `gate` may be None."""

    cdef list held
    cdef layers.Block block
    cdef Py_ssize_t inputs, outputs

    def __cinit__(self, *, Pointwise widen not None, Depthwise depthwise not None, Gate gate,
                  Pointwise narrow not None, bint adds_input):
        require(widen.outputs == depthwise.channels == narrow.inputs, "a block's wide maps differ")
        require(gate is None or gate.channels == depthwise.channels, "a gate is of another block")
        require(narrow.layer.activation == layers.LINEAR, "a block ends in an activation")
        if adds_input:
            require(widen.inputs == narrow.outputs and depthwise.layer.stride == 1, "a block cannot add its input")
        self.held = [widen, depthwise, gate, narrow]
        self.inputs = widen.inputs
        self.outputs = narrow.outputs
        self.block.widen = widen.layer
        self.block.depthwise = depthwise.layer
        self.block.gate = NULL if gate is None else &gate.gate
        self.block.narrow = narrow.layer
        self.block.adds_input = adds_input
        self.block.channels = depthwise.channels


cdef int check_first(Block first) except -1:
    require(first.inputs == PATCH and first.block.widen.levels.top == 255, "the stem takes no picture")
    require(first.outputs == first.block.channels <= SLAB, "the first block is too wide")
    require(first.block.depthwise.stride == 1 and first.block.gate == NULL, "the first block is not plain")
    return 0


cdef class Network:
    """Blocks, a last 1 x 1 layer, and a head on the means of that.

    The first block is widened by the stem, whose inputs are the bytes of 3 x 3 pixels at every other row and column,
    with the colour `border` around the picture. That block adds the stem's output to its own.
    """

    cdef list held
    cdef list spare_memory  # one area for each thread that has been inside at once
    cdef layers.Layers whole
    cdef Py_ssize_t mean_count, head_length

    def __cinit__(self, *, border, list blocks not None, Pointwise last not None, Dense head not None):
        require(len(blocks) > 0 and None not in blocks, "a block is missing")
        check_first(blocks[0])
        self.held = [tuple(blocks), last, head]
        self.spare_memory = []
        room = np.zeros(len(blocks) * sizeof(layers.Block), np.uint8)
        cdef layers.Block* laid_out = <layers.Block*>keep(self.held, room, np.uint8)
        cdef Py_ssize_t channels = PATCH
        cdef Block block
        for number, block in enumerate(blocks):
            require(block.inputs == channels, f"block {number} takes {block.inputs} channels, not {channels}")
            require(number > 1 or not block.block.adds_input, "one of the first two blocks adds its input")
            laid_out[number] = block.block
            channels = block.outputs
            self.mean_count += block.block.channels
        require(last.inputs == channels and head.layer.inputs == last.outputs, "the last layers differ")
        self.head_length = head.outputs
        self.whole.border = [int(level) for level in border]
        self.whole.blocks = laid_out
        self.whole.block_count = len(blocks)
        self.whole.last = last.layer
        self.whole.head = head.layer

    cdef cnp.ndarray borrow_memory(self, Py_ssize_t size):
        try:
            memory = self.spare_memory.pop()
            if len(memory) >= size:
                return memory
        except IndexError:
            pass
        memory = aligned_empty((size,), np.uint8)
        memory.fill(0)
        return memory

    def run(self, cnp.ndarray picture not None):
        """Return the `Outputs` for (height, width, 3) uint8, with even sides."""
        if picture.ndim != 3 or picture.shape[2] != 3 or picture.dtype != np.uint8:
            raise ValueError("picture must be (height, width, 3) uint8")
        cdef Py_ssize_t height = picture.shape[0]
        cdef Py_ssize_t width = picture.shape[1]
        if height % 2 or width % 2 or min(height, width) < 2 or max(height, width) > LONGEST_SIDE:
            raise ValueError(f"picture must have even sides from 2 to {LONGEST_SIDE}, got {height} by {width}")
        cdef cnp.ndarray packed = np.ascontiguousarray(picture)
        cdef cnp.ndarray memory = self.borrow_memory(loops.work_size(&self.whole, height, width))
        cdef cnp.ndarray means = np.empty(self.mean_count, np.float32)
        cdef cnp.ndarray peaks = np.empty(self.whole.last.slabs * SLAB, np.float32)
        cdef cnp.ndarray head = np.empty(self.whole.head.outputs, np.float32)
        cdef Results results = Results(means=<float*>means.data, peaks=<float*>peaks.data, head=<float*>head.data)
        with nogil:
            loops.run(&self.whole, <const uint8_t*>packed.data, height, width, memory.data, results)
        self.spare_memory.append(memory)
        return Outputs(head=head[:self.head_length], means=means, peaks=peaks[:self.whole.head.inputs])

"""libFuzzer's entry to the JPEG decoder; .ci/fuzz builds it. No Python runs."""
from libc.stdint cimport uint8_t
from libc.stdlib cimport abort, free, malloc

from aia_core._kernels.loops cimport BLOCK_SIDE, DONE, JpegHeader
from aia_core._kernels.memory cimport divide_up

include "aia_core/_kernels/jpeg.pyx"

cdef enum:
    MOST_PIXELS_PER_BYTE = 8 * 16  # a block takes a bit, and stands for at most 16 pixels of the result


cdef public int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) noexcept nogil:
    cdef JpegHeader header
    if read_header(data, size, &header) != DONE:
        return 0
    cdef size_t pixels = divide_up(header.height, BLOCK_SIDE) * divide_up(header.width, BLOCK_SIDE)
    if pixels > MOST_PIXELS_PER_BYTE * size:
        abort()
    cdef uint8_t* rgb = <uint8_t*>malloc(3 * pixels)
    eighth(data, size, rgb)
    free(rgb)
    return 0

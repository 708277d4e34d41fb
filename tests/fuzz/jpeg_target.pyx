"""libFuzzer's entry to the JPEG decoder; .ci/fuzz builds it. No Python runs."""
from libc.stdlib cimport abort, free, malloc

include "aia_core/_kernels/jpeg.pyx"


cdef public int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) noexcept nogil:
    cdef JpegHeader header
    if read_header(data, size, &header) != DONE:
        return 0
    cdef size_t blocks = over(header.height, 8) * over(header.width, 8)
    if blocks > 128 * size:  # a block takes a bit, and stands for at most 16 pixels of the result
        abort()
    cdef uint8_t* rgb = <uint8_t*>malloc(3 * blocks)
    eighth(data, size, rgb)
    free(rgb)
    return 0

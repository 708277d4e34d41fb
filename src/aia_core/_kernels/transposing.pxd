# Turns a block of floats about its diagonal, four by four. Strides are in values.
from aia_core._kernels.simd cimport v4, v4load, v4store, v4zip_high, v4zip_low


cdef inline void transpose_square(const float* source, Py_ssize_t stride, float* out,
                                  Py_ssize_t out_stride) noexcept nogil:
    cdef v4[4] rows
    cdef int i
    for i in range(4):
        rows[i] = v4load(source + i * stride)
    cdef v4 even_low = v4zip_low(rows[0], rows[2])
    cdef v4 odd_low = v4zip_low(rows[1], rows[3])
    cdef v4 even_high = v4zip_high(rows[0], rows[2])
    cdef v4 odd_high = v4zip_high(rows[1], rows[3])
    v4store(out, v4zip_low(even_low, odd_low))
    v4store(out + out_stride, v4zip_high(even_low, odd_low))
    v4store(out + 2 * out_stride, v4zip_low(even_high, odd_high))
    v4store(out + 3 * out_stride, v4zip_high(even_high, odd_high))


cdef inline void transpose_one_by_one(const float* source, Py_ssize_t stride, Py_ssize_t height, Py_ssize_t width,
                                      float* out, Py_ssize_t out_stride) noexcept nogil:
    cdef Py_ssize_t row, column
    for row in range(height):
        for column in range(width):
            out[column * out_stride + row] = source[row * stride + column]


cdef inline void transpose(const float* source, Py_ssize_t stride, Py_ssize_t height, Py_ssize_t width, float* out,
                           Py_ssize_t out_stride) noexcept nogil:
    """Copy (height, width) values to (width, height)."""
    cdef Py_ssize_t bottom = height - height % 4
    cdef Py_ssize_t right = width - width % 4
    cdef Py_ssize_t row, column
    for row from 0 <= row < bottom by 4:
        for column from 0 <= column < right by 4:
            transpose_square(source + row * stride + column, stride, out + column * out_stride + row, out_stride)
    transpose_one_by_one(source + right, stride, bottom, width - right, out + right * out_stride, out_stride)
    transpose_one_by_one(source + bottom * stride, stride, height - bottom, width, out + bottom, out_stride)

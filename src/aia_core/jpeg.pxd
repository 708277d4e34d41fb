# A JPEG at an eighth of its size; see aia_core.jpeg_eighth. Both functions return 0, or -1 if memory ran out.
# They return 1 if the file is damaged, 2 if it is cut short, and 3 if it is of another kind.

# Writes the height and width of the eighth.
cdef int jpeg_eighth_size(const unsigned char* data, Py_ssize_t size, Py_ssize_t* height,
                          Py_ssize_t* width) noexcept nogil

# Writes `rgb`, (height, width, 3). `data` must be as it was when its size was taken.
cdef int jpeg_eighth_decode(const unsigned char* data, Py_ssize_t size, unsigned char* rgb) noexcept nogil

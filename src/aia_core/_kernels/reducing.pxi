# The PCAs that bring the blocks of the preset `fast` down to one short vector.

cdef enum:
    MOST_PARTS = 12  # four blocks in three regions


ctypedef struct Components:
    const Rows* axes
    const float* centre


cdef int project(Components components, const float* rows, Py_ssize_t n, float* out,
                 Py_ssize_t stride) noexcept nogil:
    cdef int status = distances.pairwise(rows, n, components.axes, out, stride)
    cdef Py_ssize_t row, i
    for row in range(n):
        for i in range(components.axes.count):
            out[row * stride + i] -= components.centre[i]
    return status


cdef class Projection:
    """A PCA. `centre` is the projection of the mean."""

    cdef list held
    cdef Components components

    def __cinit__(self, *, axes not None, cnp.ndarray centre not None):
        self.held = []
        self.components.axes = rows_of(self.held, axes, axes.shape[1])
        self.components.centre = floats_of(self.held, centre, self.components.axes.count)


cdef class Part:
    """The PCA of one block of one region, and the length that its result is scaled to."""

    cdef Projection projection
    cdef float weight

    def __cinit__(self, *, Projection projection not None, float weight):
        self.projection = projection
        self.weight = weight


cdef class Joiner:
    """Reduces each part of a row by its own PCA, scales it to its weight, and sets the results side by side."""

    cdef list parts
    cdef Components[MOST_PARTS] components
    cdef float[MOST_PARTS] weights
    cdef Py_ssize_t count, longest_part, encoded_length, joined_length

    def __cinit__(self, list parts not None):
        cdef Part part
        if len(parts) > MOST_PARTS or None in parts:
            raise ValueError("the model's parts do not fit: it has other blocks")
        self.parts = list(parts)
        for part in parts:
            self.components[self.count] = part.projection.components
            self.weights[self.count] = part.weight
            self.longest_part = max(self.longest_part, part.projection.components.axes.bins)
            self.encoded_length += part.projection.components.axes.bins
            self.joined_length += part.projection.components.axes.count
            self.count += 1

    cdef int join_part(self, Py_ssize_t part, const float* encoded, Py_ssize_t n, float* work,
                       float* out) noexcept nogil:
        cdef Py_ssize_t length = self.components[part].axes.bins
        cdef Py_ssize_t reduced_length = self.components[part].axes.count
        cdef Py_ssize_t row, i
        cdef float* reduced
        cdef float scale
        for row in range(n):
            memcpy(work + row * length, encoded + row * self.encoded_length, length * sizeof(float))
        cdef int status = project(self.components[part], work, n, out, self.joined_length)
        for row in range(n):
            reduced = out + row * self.joined_length
            scale = self.weights[part] / max(sqrtf(dot(reduced, reduced, reduced_length)), <float>1e-6)
            for i in range(reduced_length):
                reduced[i] *= scale
        return status

    cdef int join_rows(self, const float* encoded, Py_ssize_t n, float* work, float* out) noexcept nogil:
        """`work` has room for the longest part of every row."""
        cdef Py_ssize_t part
        cdef int status
        for part in range(self.count):
            status = self.join_part(part, encoded, n, work, out)
            if status != DONE:
                return status
            encoded += self.components[part].axes.bins
            out += self.components[part].axes.count
        return DONE

    def join(self, cnp.ndarray encoded not None):
        """Return the joined rows."""
        cdef list held = []
        cdef Py_ssize_t n = len(encoded)
        cdef const float* rows = floats_of(held, encoded, n * self.encoded_length)
        cdef cnp.ndarray work = matrix(n, self.longest_part, cnp.NPY_FLOAT32)
        cdef cnp.ndarray out = matrix(n, self.joined_length, cnp.NPY_FLOAT32)
        cdef int status
        with nogil:
            status = self.join_rows(rows, n, <float*>work.data, <float*>out.data)
        check(status)
        return out

"""The Gaussian kernel and its regression. aia.propagation.ridge holds and trains what this applies."""
cimport numpy as cnp
from libc.math cimport log

from aia_core._kernels.borrowed cimport check, columns_of, floats_of, matrix, rows_of, vector
from aia_core._kernels.loops cimport DONE, DistanceLoops, Rows
from aia_core._kernels.simd cimport LANES, vf, vmax, vmin, vsplat, vsum
from aia_core._kernels.summaries cimport mean
from aia_core._kernels.vmath cimport dot, vexp, vfirst, vload_upto, vstore_upto

from aia_core._dispatch import loops_address

cnp.import_array()

cdef DistanceLoops* distances = <DistanceLoops*><size_t>loops_address("distance")


cdef class Landmarks:
    """The training rows that the kernel is taken to.

    `squares` holds their squared lengths. `usual_square` is the mean of those without the columns from
    `trait_start` to `trait_stop`, which hold a picture's traits, and whose length says nothing.
    """

    cdef list held
    cdef const Rows* positions
    cdef const float* squares
    cdef Py_ssize_t count, length, trait_start, trait_stop
    cdef float usual_square, mean_square

    def __cinit__(self, *, positions not None, cnp.ndarray squares not None, Py_ssize_t trait_start,
                  Py_ssize_t trait_stop, float usual_square):
        self.held = []
        self.length = positions.shape[1]
        self.positions = rows_of(self.held, positions, self.length)
        self.count = self.positions.count
        self.squares = floats_of(self.held, squares, self.count)
        self.mean_square = mean(self.squares, self.count)
        if not 0 <= trait_start <= trait_stop <= self.length:
            raise ValueError("the model's parts do not fit: its traits lie outside its features")
        self.trait_start = trait_start
        self.trait_stop = trait_stop
        self.usual_square = usual_square

    cdef void apply_kernel(self, const float* row, float* products) noexcept nogil:
        cdef vf own_square = vsplat(dot(row, row, self.length))
        cdef vf exponent
        cdef const float* squares = self.squares
        cdef Py_ssize_t n = self.count
        cdef Py_ssize_t i
        for i from 0 <= i < n by LANES:
            exponent = vload_upto(products + i, n - i) * vsplat(2) - vload_upto(squares + i, n - i) - own_square
            exponent = vmin(vmax(exponent, vsplat(-30)), vsplat(0))
            vstore_upto(products + i, vexp(exponent), n - i)

    cdef float closeness_of(self, const float* row, const float* similarities) noexcept nogil:
        """It comes from the kernel's mean eighth power, which the nearest few dozen landmarks decide.

        That is set against its value for a row that has nothing in common with any. A short row is near
        everything without being like anything, so it counts as one of the usual length.
        """
        cdef vf total = vsplat(0)
        cdef vf power
        cdef Py_ssize_t n = self.count
        cdef Py_ssize_t i
        for i from 0 <= i < n by LANES:
            power = vmax(vload_upto(similarities + i, n - i), vsplat(1e-4))
            power = vfirst(power, n - i, vsplat(0))
            power = (power * power) * (power * power)
            total = total + power * power
        cdef const float* after = row + self.trait_stop
        cdef float square = dot(row, row, self.trait_start) + dot(after, after, self.length - self.trait_stop)
        cdef float shortness = max(self.usual_square - square, 0)
        return <float>log(vsum(total) / n) + 8 * (2 * self.mean_square - shortness)

    def kernel(self, cnp.ndarray rows not None, *, cnp.ndarray products not None):
        """Turn the products of rows with the landmarks into exp(-d²), in place, and return them."""
        cdef list held = []
        cdef Py_ssize_t n = len(rows)
        cdef const float* values = floats_of(held, rows, n * self.length)
        if floats_of(held, products, n * self.count) != <float*>products.data:
            raise ValueError("products must be packed float32")
        cdef Py_ssize_t row
        with nogil:
            for row in range(n):
                self.apply_kernel(values + row * self.length, <float*>products.data + row * self.count)
        return products

    def closeness(self, cnp.ndarray rows not None, *, cnp.ndarray similarities not None):
        """Return a number for each row that falls as it gets far from all landmarks."""
        cdef list held = []
        cdef Py_ssize_t n = len(rows)
        cdef const float* values = floats_of(held, rows, n * self.length)
        cdef const float* near = floats_of(held, similarities, n * self.count)
        cdef cnp.ndarray out = vector(n, cnp.NPY_FLOAT32)
        cdef Py_ssize_t row
        with nogil:
            for row in range(n):
                (<float*>out.data)[row] = self.closeness_of(values + row * self.length, near + row * self.count)
        return out

    def regress(self, cnp.ndarray rows not None, *, weights not None, float weight_scale,
                cnp.ndarray base_rates not None):
        """Return the scores of rows, as (rows, words), and their closeness. `weights` has a row for each word."""
        cdef list held = []
        cdef const Rows* by_word = rows_of(held, weights, self.count)
        cdef Py_ssize_t n = len(rows)
        cdef Py_ssize_t words = by_word.count
        if columns_of(rows) != self.length:
            raise ValueError(f"the model's parts do not fit: its landmarks have {self.length} values")
        cdef const float* values = floats_of(held, rows, n * self.length)
        cdef const float* rates = floats_of(held, base_rates, words)
        cdef cnp.ndarray work = matrix(n, self.count, cnp.NPY_FLOAT32)
        cdef cnp.ndarray scores = matrix(n, words, cnp.NPY_FLOAT32)
        cdef cnp.ndarray closeness = vector(n, cnp.NPY_FLOAT32)
        cdef float* similarities = <float*>work.data
        cdef float* sums = <float*>scores.data
        cdef Py_ssize_t row, word
        cdef int status
        with nogil:
            status = self.compare(values, n, similarities, <float*>closeness.data)
            if status == DONE:
                status = distances.pairwise(similarities, n, by_word, sums, words)
            for row in range(n):
                for word in range(words):
                    sums[row * words + word] = sums[row * words + word] * weight_scale + rates[word]
        check(status)
        return scores, closeness

    cdef int compare(self, const float* rows, Py_ssize_t n, float* similarities, float* closeness) noexcept nogil:
        cdef int status = distances.pairwise(rows, n, self.positions, similarities, self.count)
        cdef Py_ssize_t row
        for row in range(n):
            self.apply_kernel(rows + row * self.length, similarities + row * self.count)
            closeness[row] = self.closeness_of(rows + row * self.length, similarities + row * self.count)
        return status

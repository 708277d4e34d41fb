"""Improved Fisher vectors (Perronnin, Sánchez and Mensink, ECCV 2010)."""
cimport numpy as cnp
from libc.math cimport log, sqrt

from aia_core._kernels.loops cimport FisherLoops, Mixture
from aia_core._kernels.memory cimport Scratch, area, leave, round_up, zeros
from aia_core._status cimport invalid

import numpy as np

from aia_core import _checks
from aia_core._dispatch import loops_address

cnp.import_array()

cdef FisherLoops* loops = <FisherLoops*><size_t>loops_address("fisher")
cdef Py_ssize_t RUN = 16384  # descriptors summed in float32


cdef void* fisher_new(const float* means, const float* variances, const float* weights, Py_ssize_t size,
                      Py_ssize_t length, float least_posterior) noexcept nogil:
    cdef Py_ssize_t wide = round_up(size, 16), tall = round_up(length, 16), k, i
    cdef bint valid = size >= 1 and length >= 1
    cdef double scale, constant
    cdef Scratch scratch = Scratch(NULL, False)
    cdef Mixture* mixture = <Mixture*>area(&scratch, sizeof(Mixture))
    cdef float* by_value = zeros(&scratch, 2 * wide * tall)
    cdef float* by_gaussian = zeros(&scratch, 2 * wide * tall)
    cdef float* constants = zeros(&scratch, wide)
    cdef float* gains = zeros(&scratch, 2 * wide)
    if scratch.failed:
        leave(&scratch, 0)
        return NULL
    mixture[0] = Mixture(scratch, size, length, wide, tall, max(least_posterior, 1e-20), by_value, by_gaussian,
                         constants, gains)
    for k in range(size, wide):
        mixture.constants[k] = 3e38
    for k in range(size):
        valid = valid and 1e-30 <= weights[k] <= 1e30
        constant = -2 * log(weights[k])
        for i in range(length):
            valid = valid and 1e-20 <= variances[k * length + i] <= 1e20 and abs(means[k * length + i]) <= 1e12
            scale = 1 / sqrt(variances[k * length + i])
            constant -= 2 * log(scale)
            mixture.by_value[2 * i * wide + k] = mixture.by_gaussian[2 * k * tall + i] = scale
            mixture.by_gaussian[(2 * k + 1) * tall + i] = -means[k * length + i] * scale
            mixture.by_value[(2 * i + 1) * wide + k] = mixture.by_gaussian[(2 * k + 1) * tall + i]
        mixture.constants[k] = constant
        mixture.gains[k], mixture.gains[size + k] = 1 / sqrt(weights[k]), 1 / sqrt(2 * weights[k])
    if not valid:
        fisher_free(mixture)
        return NULL
    return mixture


cdef void fisher_free(void* encoder) noexcept nogil:
    cdef Scratch memory
    if encoder != NULL:
        memory = (<Mixture*>encoder).memory
        leave(&memory, 0)


cdef int fisher_sums(const void* encoder, const float* descriptors, Py_ssize_t n, const unsigned char* labels,
                     int regions, float* sums, float* mass) noexcept nogil:
    return loops.accumulate(<const Mixture*>encoder, descriptors, n, labels, regions, sums, mass)


cdef void fisher_normalize(const void* encoder, const float* sums, float* out) noexcept nogil:
    loops.normalize(<const Mixture*>encoder, sums, out)


cdef class FisherEncoder:
    """Encodes a set of descriptors by how they depart from a mixture of diagonal Gaussians.

    Calling it with (descriptors, labels=None, regions=None, out=None) gives ``normalize`` of ``sums``: a
    float32 vector of ``2 * size * length`` values, in VLFeat's order, or one for each region.

    Parameters
    ----------
    means, variances : array_like, shape (size, length)
    weights : array_like, shape (size,)
        As scikit-learn's ``GaussianMixture(covariance_type="diag")`` gives them.
    least_posterior : float
        A descriptor adds nothing to a Gaussian whose share of it is below this. Higher is faster.

    Notes
    -----
    With γ[i, k] the posterior of Gaussian k for descriptor i, and z = (x[i] - mean[k]) / σ[k]::

        u[k] = Σ_i γ[i, k] z / √weight[k],    v[k] = Σ_i γ[i, k] (z² - 1) / √(2 weight[k])

    The vector is (u, v) after a signed square root, scaled to length 1. No descriptors give zeros.

    Examples
    --------
    >>> from aia_core import FisherEncoder
    >>> encoder = FisherEncoder(means=[[0], [100]], variances=[[1], [1]], weights=[0.5, 0.5])
    >>> encoder([[1], [1]]).tolist()
    [1.0, 0.0, 0.0, 0.0]
    """

    cdef Mixture* mixture
    cdef readonly tuple parameters

    def __cinit__(self, means, variances, weights, least_posterior=1e-6):
        given = [_checks.numbers(means, "means", 2, "(size, length)"),
                 _checks.numbers(variances, "variances", 2, "(size, length)"),
                 _checks.numbers(weights, "weights", 1, "(size,)")]
        if not given[0].size or given[1].shape != given[0].shape or len(given[2]) != len(given[0]):
            raise ValueError("means, variances and weights must have shapes (size, length) twice and (size,), "
                             f"none empty; got {[array.shape for array in given]}")
        _checks.in_range(given[0], "means", -1e11, 1e11)
        _checks.in_range(given[1], "variances", 1e-19, 1e19)
        _checks.in_range(given[2], "weights", 1e-29, 1e29)
        _checks.in_range(np.array(least_posterior), "least_posterior", 0, 1)
        self.parameters = (*[np.array(array, np.float32, order="C") for array in given], float(least_posterior))
        cdef cnp.ndarray centres = self.parameters[0], spreads = self.parameters[1], shares = self.parameters[2]
        self.mixture = <Mixture*>fisher_new(<float*>centres.data, <float*>spreads.data, <float*>shares.data,
                                            centres.shape[0], centres.shape[1], least_posterior)
        if self.mixture == NULL:
            raise MemoryError

    def __dealloc__(self):
        fisher_free(self.mixture)

    @property
    def _address(self):
        return <size_t>self.mixture

    def __reduce__(self):
        return type(self), self.parameters

    def sums(self, descriptors, *, labels=None, regions=None):
        """Sum over descriptors. The sums of two sets add up to those of their union.

        Parameters
        ----------
        descriptors : array_like, shape (n, length)
        labels : array_like of int or bool, shape (n,), optional
            Each descriptor's region, below `regions`; the results then have a first axis of that size.
        regions : int, optional
            At most 256.

        Returns
        -------
        sums : ndarray of float32, shape (2, size, length)
            Σ γ z and Σ γ (z² - 1).
        mass : ndarray of float32, shape (size,)
            Σ γ. With `sums`, this is all that a step of EM needs.
        """
        cdef cnp.ndarray rows = _checks.numbers(descriptors, "descriptors", 2, "(n, length)"), part, sums, mass
        cdef cnp.ndarray label_bytes = None
        cdef unsigned char* region_of = NULL
        cdef Py_ssize_t start
        cdef int count = 1, status
        if rows.shape[1] != self.mixture.length:
            raise ValueError(f"descriptors have {rows.shape[1]} columns but means have {self.mixture.length}")
        if labels is not None or regions is not None:
            count = _checks.integer(regions, "regions", 1, 256)
            label_bytes = _checks.indices(labels, "labels", (rows.shape[0],), count, np.uint8)
            region_of = <unsigned char*>label_bytes.data
        totals = None
        for start from 0 <= start < max(rows.shape[0], 1) by RUN:
            part = _checks.packed(rows[start : start + RUN])
            sums = np.empty((count, 2, self.mixture.size, self.mixture.length), np.float32)
            mass = np.empty((count, self.mixture.size), np.float32)
            with nogil:
                status = fisher_sums(self.mixture, <float*>part.data, part.shape[0],
                                     region_of + start if region_of else NULL, count, <float*>sums.data,
                                     <float*>mass.data)
            if invalid(status):
                _checks.in_range(rows, "descriptors", -3.4028234e38, 3.4028234e38)
                raise ValueError("descriptors has a row more than 1e15 deviations from every Gaussian")
            totals = (sums, mass) if totals is None else (totals[0] + sums, totals[1] + mass)
        return totals if region_of else (totals[0][0], totals[1][0])

    def normalize(self, sums, *, out=None):
        """Turn `sums`, of shape (..., 2, size, length), into Fisher vectors (..., 2 * size * length)."""
        cdef cnp.ndarray given = _checks.packed(_checks.numbers(sums, "sums", np.ndim(sums), ""))
        cdef Py_ssize_t size = 2 * self.mixture.size * self.mixture.length, count = cnp.PyArray_SIZE(given) // size, row
        shape = (<object>given).shape
        if shape[max(len(shape) - 3, 0) :] != (2, self.mixture.size, self.mixture.length):
            raise ValueError(f"sums must have shape (..., 2, {self.mixture.size}, {self.mixture.length}), "
                             f"got {shape}")
        cdef bint valid = True
        cdef cnp.ndarray vectors = _checks.output(out, (*shape[: len(shape) - 3], size), np.float32)
        with nogil:
            for row in range(count):
                valid &= loops.normalize(self.mixture, <float*>given.data + row * size,
                                         <float*>vectors.data + row * size)
        if not valid:
            raise ValueError("sums must be finite, and small enough to add up in float32")
        return vectors

    def __call__(self, descriptors, *, labels=None, regions=None, out=None):
        return self.normalize(self.sums(descriptors, labels=labels, regions=regions)[0], out=out)

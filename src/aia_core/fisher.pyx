"""Improved Fisher vectors (Perronnin, Sánchez and Mensink, ECCV 2010)."""
cimport numpy as cnp
from libc.math cimport log, sqrt

from aia_core._kernels.limits cimport HUGE, LARGEST_FLOAT, MOST_LANES, MOST_REGIONS
from aia_core._kernels.loops cimport FisherLoops, Mixture
from aia_core._kernels.memory cimport area, empty_scratch, release_areas, round_up, zeros
from aia_core._status cimport invalid

import numpy as np

from aia_core import _checks
from aia_core._dispatch import loops_address

cnp.import_array()

cdef FisherLoops* loops = <FisherLoops*><size_t>loops_address("fisher")

# The bounds of a mixture. Those of FisherEncoder are ten times tighter, so that rounding cannot cross these.
cdef double LARGEST_MEAN = 1e12
cdef double LEAST_VARIANCE = 1e-20
cdef double LARGEST_VARIANCE = 1e20
cdef double LEAST_WEIGHT = 1e-30
cdef double LARGEST_WEIGHT = 1e30
cdef double LEAST_POSTERIOR = 1e-20


cdef enum:
    RUN = 16384  # descriptors that the kernel sums in one call


cdef bint in_bounds(const float* means, const float* variances, const float* weights, Py_ssize_t size,
                    Py_ssize_t length) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(size):
        if not LEAST_WEIGHT <= weights[i] <= LARGEST_WEIGHT:
            return False
    for i in range(size * length):
        if not (LEAST_VARIANCE <= variances[i] <= LARGEST_VARIANCE and abs(means[i]) <= LARGEST_MEAN):
            return False
    return True


cdef void set_gaussian(Mixture* mixture, Py_ssize_t k, const float* mean, const float* variance,
                       float weight) noexcept nogil:
    """Write Gaussian k into each of the mixture's tables."""
    cdef Py_ssize_t padded_size = mixture.padded_size
    cdef Py_ssize_t padded_length = mixture.padded_length
    cdef double constant = -2 * log(weight)
    cdef double scale, shift
    cdef Py_ssize_t i
    for i in range(mixture.length):
        scale = 1 / sqrt(variance[i])
        shift = -mean[i] * scale
        constant -= 2 * log(scale)
        mixture.by_value[2 * i * padded_size + k] = scale
        mixture.by_value[(2 * i + 1) * padded_size + k] = shift
        mixture.by_gaussian[2 * k * padded_length + i] = scale
        mixture.by_gaussian[(2 * k + 1) * padded_length + i] = shift
    mixture.constants[k] = constant
    mixture.gains[k] = 1 / sqrt(weight)
    mixture.gains[mixture.size + k] = 1 / sqrt(2 * weight)


cdef void* fisher_new(const float* means, const float* variances, const float* weights, Py_ssize_t size,
                      Py_ssize_t length, float least_posterior) noexcept nogil:
    if size < 1 or length < 1 or not in_bounds(means, variances, weights, size, length):
        return NULL
    cdef Mixture mixture
    mixture.memory = empty_scratch()
    mixture.size = size
    mixture.length = length
    mixture.padded_size = round_up(size, MOST_LANES)
    mixture.padded_length = round_up(length, MOST_LANES)
    mixture.least_posterior = max(least_posterior, LEAST_POSTERIOR)
    cdef Mixture* kept = <Mixture*>area(&mixture.memory, sizeof(Mixture))
    mixture.by_value = zeros(&mixture.memory, 2 * mixture.padded_size * mixture.padded_length)
    mixture.by_gaussian = zeros(&mixture.memory, 2 * mixture.padded_size * mixture.padded_length)
    mixture.constants = zeros(&mixture.memory, mixture.padded_size)
    mixture.gains = zeros(&mixture.memory, 2 * mixture.padded_size)
    if mixture.memory.failed:
        release_areas(mixture.memory)
        return NULL

    cdef Py_ssize_t k
    for k in range(size):
        set_gaussian(&mixture, k, means + k * length, variances + k * length, weights[k])
    for k in range(size, mixture.padded_size):  # the padding takes no share of any descriptor
        mixture.constants[k] = HUGE
    kept[0] = mixture
    return kept


cdef void fisher_free(void* encoder) noexcept nogil:
    if encoder != NULL:
        release_areas((<Mixture*>encoder).memory)


cdef int fisher_sums(const void* encoder, const float* descriptors, Py_ssize_t n, const unsigned char* labels,
                     int regions, float* sums, float* mass) noexcept nogil:
    return loops.accumulate(<const Mixture*>encoder, descriptors, n, labels, regions, sums, mass)


cdef void fisher_normalize(const void* encoder, const float* sums, float* out) noexcept nogil:
    loops.normalize(<const Mixture*>encoder, sums, out)


cdef class FisherEncoder:
    """FisherEncoder(means, variances, weights, least_posterior=1e-6)\n--\n
    Encodes a set of descriptors by how they depart from a mixture of diagonal Gaussians.

    Call it with the descriptors to get their Fisher vector.

    Parameters
    ----------
    means, variances : array_like, shape (size, length)
    weights : array_like, shape (size,)
        As scikit-learn's ``GaussianMixture(covariance_type="diag")`` gives them.
    least_posterior : float
        A descriptor adds nothing to a Gaussian whose share of it is below this. Higher is faster.

    Attributes
    ----------
    parameters : tuple
        The four arguments, with the arrays copied as float32.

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
    >>> sums, mass = encoder.sums([[1], [1]])
    >>> mass.round(3).tolist()
    [2.0, 0.0]
    >>> encoder.normalize(sums).tolist()
    [1.0, 0.0, 0.0, 0.0]
    """

    cdef Mixture* mixture
    cdef readonly tuple parameters

    def __cinit__(self, means, variances, weights, least_posterior=1e-6):
        means = _checks.numbers(means, "means", 2, "(size, length)")
        variances = _checks.numbers(variances, "variances", 2, "(size, length)")
        weights = _checks.numbers(weights, "weights", 1, "(size,)")
        if not means.size or variances.shape != means.shape or len(weights) != len(means):
            raise ValueError("means, variances and weights must have shapes (size, length) twice and (size,), "
                             f"none empty; got {[means.shape, variances.shape, weights.shape]}")
        _checks.in_range(means, "means", -1e11, 1e11)
        _checks.in_range(variances, "variances", 1e-19, 1e19)
        _checks.in_range(weights, "weights", 1e-29, 1e29)
        _checks.in_range(np.array(least_posterior), "least_posterior", 0, 1)

        cdef cnp.ndarray own_means = np.array(means, np.float32, order="C")
        cdef cnp.ndarray own_variances = np.array(variances, np.float32, order="C")
        cdef cnp.ndarray own_weights = np.array(weights, np.float32, order="C")
        self.parameters = (own_means, own_variances, own_weights, float(least_posterior))
        self.mixture = <Mixture*>fisher_new(<float*>own_means.data, <float*>own_variances.data,
                                            <float*>own_weights.data, own_means.shape[0], own_means.shape[1],
                                            least_posterior)
        if self.mixture == NULL:
            raise MemoryError

    def __dealloc__(self):
        fisher_free(self.mixture)

    @property
    def _address(self):
        return <size_t>self.mixture

    def __reduce__(self):
        return type(self), self.parameters

    cdef tuple sum_run(self, cnp.ndarray rows, Py_ssize_t start, cnp.ndarray labels, int regions):
        """Return each region's sums and mass for the RUN descriptors from row `start`. `labels` may be None."""
        cdef cnp.ndarray run = _checks.packed(rows[start : start + RUN])
        cdef cnp.ndarray sums = np.empty((regions, 2, self.mixture.size, self.mixture.length), np.float32)
        cdef cnp.ndarray mass = np.empty((regions, self.mixture.size), np.float32)
        cdef const unsigned char* run_labels = NULL
        cdef int status
        if labels is not None:
            run_labels = <unsigned char*>labels.data + start
        with nogil:
            status = fisher_sums(self.mixture, <float*>run.data, run.shape[0], run_labels, regions,
                                 <float*>sums.data, <float*>mass.data)
        if invalid(status):
            _checks.in_range(rows, "descriptors", -LARGEST_FLOAT, LARGEST_FLOAT)
            raise ValueError("descriptors has a row more than 1e15 deviations from every Gaussian")
        return sums, mass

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
        cdef cnp.ndarray rows = _checks.numbers(descriptors, "descriptors", 2, "(n, length)")
        if rows.shape[1] != self.mixture.length:
            raise ValueError(f"descriptors have {rows.shape[1]} columns but means have {self.mixture.length}")
        cdef cnp.ndarray label_bytes = None
        cdef int region_count = 1
        if labels is not None or regions is not None:
            region_count = _checks.integer(regions, "regions", 1, MOST_REGIONS)
            label_bytes = _checks.indices(labels, "labels", (rows.shape[0],), region_count, np.uint8)

        cdef Py_ssize_t start
        sums, mass = self.sum_run(rows, 0, label_bytes, region_count)
        for start from RUN <= start < rows.shape[0] by RUN:
            more_sums, more_mass = self.sum_run(rows, start, label_bytes, region_count)
            sums += more_sums
            mass += more_mass
        if label_bytes is None:
            return sums[0], mass[0]
        return sums, mass

    def normalize(self, sums, *, out=None):
        """Turn sums into Fisher vectors.

        Parameters
        ----------
        sums : array_like, shape (..., 2, size, length)
            As the method `sums` gives them.
        out : ndarray of float32, optional
            Receives the vectors.

        Returns
        -------
        ndarray of float32, shape (..., 2 * size * length)
        """
        given = _checks.numbers(sums, "sums", np.ndim(sums), "")
        cdef cnp.ndarray values = _checks.packed(given)
        shape = (<object>values).shape
        cdef Py_ssize_t leading = max(len(shape) - 3, 0)
        if shape[leading:] != (2, self.mixture.size, self.mixture.length):
            raise ValueError(f"sums must have shape (..., 2, {self.mixture.size}, {self.mixture.length}), "
                             f"got {shape}")
        cdef Py_ssize_t vector_size = 2 * self.mixture.size * self.mixture.length
        cdef cnp.ndarray vectors = _checks.output(out, (*shape[:leading], vector_size), np.float32)

        cdef Py_ssize_t total = cnp.PyArray_SIZE(values)
        cdef bint valid = True
        cdef Py_ssize_t start
        with nogil:
            for start from 0 <= start < total by vector_size:
                valid &= loops.normalize(self.mixture, <float*>values.data + start, <float*>vectors.data + start)
        if not valid:
            raise ValueError("sums must be finite, and small enough to add up in float32")
        return vectors

    def __call__(self, descriptors, *, labels=None, regions=None, out=None):
        """Compute the Fisher vector of a set of descriptors, or one for each region.

        Parameters
        ----------
        descriptors, labels, regions
            As in `sums`.
        out : ndarray of float32, optional
            Receives the result.

        Returns
        -------
        ndarray of float32, shape (2 * size * length,), or (regions, 2 * size * length) with `labels`
            The values are in VLFeat's order.
        """
        sums, _ = self.sums(descriptors, labels=labels, regions=regions)
        return self.normalize(sums, out=out)

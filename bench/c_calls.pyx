# cython: language_level=3, boundscheck=False, wraparound=False
"""Repeats C-level calls, as a library that cimports them would."""
from aia_core.distance cimport METRIC_CHI2, distance_pairwise
from aia_core.pooling cimport vlad_bytes
from aia_core.quantize cimport quantizer_assign, quantizer_free, quantizer_new
from aia_core.sift cimport phow_float, sift_float


def pairwise(int times, const float[:, ::1] x, const float[:, ::1] y, float[:, ::1] out):
    for _ in range(times):
        distance_pairwise(&x[0, 0], x.shape[0], &y[0, 0], y.shape[0], bins=y.shape[1], metric=METRIC_CHI2, eps=0,
                          out=&out[0, 0])


def dense_sift(int times, const float[:, ::1] plane, unsigned char[:, ::1] out):
    cdef Py_ssize_t height = plane.shape[0]
    cdef Py_ssize_t width = plane.shape[1]
    for _ in range(times):
        sift_float(&plane[0, 0], height, width, row_stride=width, step=6, bin_size=4, honeycomb=False,
                   descriptors=&out[0, 0])


def phow(int times, const float[:, ::1] plane, unsigned char[:, ::1] out):
    cdef Py_ssize_t height = plane.shape[0]
    cdef Py_ssize_t width = plane.shape[1]
    cdef int[4] bin_sizes = [4, 6, 8, 10]
    for _ in range(times):
        phow_float(&plane[0, 0], height, width, row_stride=width, step=2, bin_sizes=bin_sizes, scales=4,
                   descriptors=&out[0, 0], norms=NULL)


def vlad(int times, const unsigned char[:, ::1] rows, const float[:, ::1] centroids, long long[::1] words,
         float[::1] out):
    cdef Py_ssize_t n = rows.shape[0]
    cdef Py_ssize_t size = centroids.shape[0]
    cdef Py_ssize_t length = centroids.shape[1]
    cdef void* quantizer = quantizer_new(&centroids[0, 0], size, length)
    for _ in range(times):
        quantizer_assign(quantizer, &rows[0, 0], n, &words[0])
        vlad_bytes(&rows[0, 0], &words[0], n, &centroids[0, 0], size, length, root=True, intra=False, out=&out[0])
    quantizer_free(quantizer)

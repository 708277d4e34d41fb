# cython: language_level=3, boundscheck=False, wraparound=False
"""Repeats C-level calls, as a library that cimports them would."""
from aia_core.distance cimport METRIC_CHI2, distance_pairwise
from aia_core.pooling cimport vlad_bytes
from aia_core.quantize cimport quantizer_assign, quantizer_free, quantizer_new
from aia_core.sift cimport phow_float, sift_float


def pairwise(int times, const float[:, ::1] x, const float[:, ::1] y, float[:, ::1] out):
    for _ in range(times):
        distance_pairwise(&x[0, 0], x.shape[0], &y[0, 0], y.shape[0], y.shape[1], METRIC_CHI2, 0, &out[0, 0])


def dense_sift(int times, const float[:, ::1] plane, unsigned char[:, ::1] out):
    for _ in range(times):
        sift_float(&plane[0, 0], plane.shape[0], plane.shape[1], plane.shape[1], 6, 4, False, &out[0, 0])


def phow(int times, const float[:, ::1] plane, unsigned char[:, ::1] out):
    cdef int[4] sizes = [4, 6, 8, 10]
    for _ in range(times):
        phow_float(&plane[0, 0], plane.shape[0], plane.shape[1], plane.shape[1], 2, sizes, 4, &out[0, 0], NULL)


def vlad(int times, const unsigned char[:, ::1] rows, const float[:, ::1] centroids, long long[::1] words,
         float[::1] out):
    cdef void* quantizer = quantizer_new(&centroids[0, 0], centroids.shape[0], 128)
    for _ in range(times):
        quantizer_assign(quantizer, &rows[0, 0], rows.shape[0], &words[0])
        vlad_bytes(&rows[0, 0], &words[0], rows.shape[0], &centroids[0, 0], centroids.shape[0], 128, True, False,
                   &out[0])
    quantizer_free(quantizer)

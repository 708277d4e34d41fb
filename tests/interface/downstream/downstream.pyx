# cython: language_level=3, boundscheck=False
"""Calls every public module's C-level functions without the GIL, as another library would."""
cimport aia_core.distance
from aia_core.color cimport SPACE_GREY, color_bytes, color_floats
from aia_core.distance cimport (METRIC_CHI2, distance_nearest, distance_pairwise, gallery_floats, gallery_nearest,
                                gallery_pairwise, gallery_prepare)
from aia_core.fisher cimport fisher_free, fisher_new, fisher_normalize, fisher_sums
from aia_core.histogram cimport histogram_channels, histogram_joint
from aia_core.jpeg cimport jpeg_eighth_decode, jpeg_eighth_size
from aia_core.local cimport local_contrast, local_moments, local_root_sift, local_root_sift_float
from aia_core.pooling cimport pyramid_of_words, vlad_bytes, vlad_float
from aia_core.quantize cimport quantizer_assign, quantizer_free, quantizer_new
from aia_core.resize cimport resize_bytes
from aia_core.sift cimport (phow_count, phow_float, phow_points, sift_at_float, sift_bytes, sift_count, sift_float,
                            sift_points, sift_with_norms)
from aia_core.tagprop cimport tagprop_evaluate, tagprop_free, tagprop_loss, tagprop_new

import numpy as np


cdef enum:
    SIFT_LENGTH = 128


cdef int check(int status) except -1 nogil:
    if status != 0:
        with gil:
            raise RuntimeError(f"the call gave status {status}")
    return 0


def grey_planes(const unsigned char[:, :, ::1] rgb):
    """Return the grey plane as floats, and as bytes."""
    cdef Py_ssize_t height = rgb.shape[0]
    cdef Py_ssize_t width = rgb.shape[1]
    cdef float[:, ::1] grey = np.empty((height, width), np.float32)
    cdef unsigned char[:, ::1] levels = np.empty((height, width), np.uint8)
    with nogil:
        color_floats(&rgb[0, 0, 0], height * width, SPACE_GREY, &grey[0, 0])
        color_bytes(&rgb[0, 0, 0], height * width, SPACE_GREY, &levels[0, 0])
    return grey, levels


def histograms(const unsigned char[:, :, ::1] rgb):
    """Return 16 bins for each channel, and a joint histogram with 2 bins for each."""
    cdef Py_ssize_t pixels = rgb.shape[0] * rgb.shape[1]
    cdef int[3] joint_bins = [2, 2, 2]
    cdef long long[:, ::1] counts = np.empty((3, 16), np.int64)
    cdef long long[:, :, ::1] joint = np.empty((2, 2, 2), np.int64)
    with nogil:
        check(histogram_channels(&rgb[0, 0, 0], pixels, 3, 16, labels=NULL, regions=1, counts=&counts[0, 0]))
        check(histogram_joint(&rgb[0, 0, 0], pixels, 3, joint_bins, labels=NULL, regions=1, counts=&joint[0, 0, 0]))
    return counts, joint


def local_statistics(const float[:, ::1] plane, int cell):
    """Return the moments of the cells, and the contrast map."""
    cdef Py_ssize_t height = plane.shape[0]
    cdef Py_ssize_t width = plane.shape[1]
    cdef float[:, :, ::1] moments = np.empty((2, height // cell, width // cell), np.float32)
    cdef float[:, ::1] contrast = np.empty((height, width), np.float32)
    with nogil:
        check(local_moments(&plane[0, 0], 1, height, width, cell, &moments[0, 0, 0]))
        check(local_contrast(&plane[0, 0], 1, height, width, &contrast[0, 0]))
    return moments, contrast


def sift_of_floats(const float[:, ::1] plane, int step, int bin_size):
    """Return the points, and the descriptors."""
    cdef Py_ssize_t height = plane.shape[0]
    cdef Py_ssize_t width = plane.shape[1]
    cdef Py_ssize_t n = sift_count(height, width, step, bin_size, honeycomb=False)
    cdef float[:, ::1] points = np.empty((n, 2), np.float32)
    cdef unsigned char[:, ::1] descriptors = np.empty((n, SIFT_LENGTH), np.uint8)
    with nogil:
        sift_points(height, width, step, bin_size, honeycomb=False, points=&points[0, 0])
        check(sift_float(&plane[0, 0], height, width, width, step, bin_size, False, &descriptors[0, 0]))
    return points, descriptors


def sift_of_bytes(const unsigned char[:, ::1] plane, int step, int bin_size):
    cdef Py_ssize_t height = plane.shape[0]
    cdef Py_ssize_t width = plane.shape[1]
    cdef Py_ssize_t n = sift_count(height, width, step, bin_size, honeycomb=False)
    cdef unsigned char[:, ::1] descriptors = np.empty((n, SIFT_LENGTH), np.uint8)
    with nogil:
        check(sift_bytes(&plane[0, 0], height, width, width, step, bin_size, False, &descriptors[0, 0]))
    return descriptors


def sift_norms(const float[:, ::1] plane, int step, int bin_size):
    cdef Py_ssize_t height = plane.shape[0]
    cdef Py_ssize_t width = plane.shape[1]
    cdef Py_ssize_t n = sift_count(height, width, step, bin_size, honeycomb=False)
    cdef unsigned char[:, ::1] descriptors = np.empty((n, SIFT_LENGTH), np.uint8)
    cdef float[::1] norms = np.empty(n, np.float32)
    with nogil:
        check(sift_with_norms(&plane[0, 0], height, width, width, step, bin_size, False, &descriptors[0, 0], &norms[0]))
    return norms


def sift_at(const float[:, ::1] plane, const float[:, ::1] points, int bin_size):
    cdef Py_ssize_t height = plane.shape[0]
    cdef Py_ssize_t width = plane.shape[1]
    cdef Py_ssize_t n = points.shape[0]
    cdef unsigned char[:, ::1] descriptors = np.empty((n, SIFT_LENGTH), np.uint8)
    with nogil:
        check(sift_at_float(&plane[0, 0], height, width, width, &points[0, 0], n, bin_size, &descriptors[0, 0], NULL))
    return descriptors


def phow(const float[:, ::1] plane, int step, const int[::1] bin_sizes):
    """Return the points, and the descriptors."""
    cdef Py_ssize_t height = plane.shape[0]
    cdef Py_ssize_t width = plane.shape[1]
    cdef int scales = len(bin_sizes)
    cdef Py_ssize_t n = phow_count(height, width, step, &bin_sizes[0], scales)
    cdef float[:, ::1] points = np.empty((n, 2), np.float32)
    cdef unsigned char[:, ::1] descriptors = np.empty((n, SIFT_LENGTH), np.uint8)
    with nogil:
        phow_points(height, width, step, &bin_sizes[0], scales, &points[0, 0])
        check(phow_float(&plane[0, 0], height, width, width, step, &bin_sizes[0], scales, &descriptors[0, 0], NULL))
    return points, descriptors


def roots_of_bytes(const unsigned char[:, ::1] rows):
    cdef float[:, ::1] roots = np.empty_like(rows, np.float32)
    with nogil:
        local_root_sift(&rows[0, 0], rows.shape[0], rows.shape[1], &roots[0, 0])
    return roots


def roots_of_floats(const float[:, ::1] rows):
    cdef float[:, ::1] roots = np.empty_like(rows)
    with nogil:
        check(local_root_sift_float(&rows[0, 0], rows.shape[0], rows.shape[1], &roots[0, 0]))
    return roots


def chi2(const float[:, ::1] x, const float[:, ::1] y):
    cdef float[:, ::1] distances = np.empty((len(x), len(y)), np.float32)
    with nogil:
        check(distance_pairwise(&x[0, 0], len(x), &y[0, 0], len(y), x.shape[1], METRIC_CHI2, 0, &distances[0, 0]))
    return distances


def chi2_nearest(const float[:, ::1] x, const float[:, ::1] y, int k):
    """Return the index, and the distances."""
    cdef long long[:, ::1] index = np.empty((len(x), k), np.int64)
    cdef float[:, ::1] least = np.empty((len(x), k), np.float32)
    with nogil:
        check(distance_nearest(&x[0, 0], len(x), &y[0, 0], len(y), x.shape[1], METRIC_CHI2, 0, k, &index[0, 0],
                               &least[0, 0]))
    return index, least


def chi2_by_gallery(const float[:, ::1] x, const float[:, ::1] y, int k):
    """Return all distances, and the index of the k nearest rows."""
    cdef Py_ssize_t n = x.shape[0]
    cdef Py_ssize_t m = y.shape[0]
    cdef Py_ssize_t bins = y.shape[1]
    cdef float[::1] gallery = np.empty(gallery_floats(m, bins), np.float32)
    cdef float[:, ::1] distances = np.empty((n, m), np.float32)
    cdef long long[:, ::1] index = np.empty((n, k), np.int64)
    cdef float[:, ::1] least = np.empty((n, k), np.float32)
    with nogil:
        check(gallery_prepare(&y[0, 0], m, bins, METRIC_CHI2, 0, &gallery[0]))
        check(gallery_pairwise(&x[0, 0], n, &gallery[0], m, bins, METRIC_CHI2, 0, &distances[0, 0]))
        check(gallery_nearest(&x[0, 0], n, &gallery[0], m, bins, METRIC_CHI2, 0, k, &index[0, 0], &least[0, 0]))
    return distances, index


def js_among(const float[:, ::1] x):
    """Reach the names through their module, which works too."""
    cdef int metric = aia_core.distance.METRIC_JS
    cdef float[:, ::1] distances = np.empty((len(x), len(x)), np.float32)
    with nogil:
        check(aia_core.distance.distance_among(&x[0, 0], len(x), x.shape[1], metric, 0, &distances[0, 0]))
    return distances


def quantize(const unsigned char[:, ::1] rows, const float[:, ::1] centroids):
    cdef long long[::1] words = np.empty(len(rows), np.int64)
    cdef void* quantizer
    cdef int status
    with nogil:
        quantizer = quantizer_new(&centroids[0, 0], centroids.shape[0], centroids.shape[1])
        if quantizer == NULL:
            check(-1)
        status = quantizer_assign(quantizer, &rows[0, 0], len(rows), &words[0])
        quantizer_free(quantizer)
    check(status)
    return words


def vlad_of_bytes(const unsigned char[:, ::1] rows, const long long[::1] words, const float[:, ::1] centroids):
    cdef float[::1] vector = np.empty(centroids.size, np.float32)
    with nogil:
        check(vlad_bytes(&rows[0, 0], &words[0], len(rows), &centroids[0, 0], centroids.shape[0], centroids.shape[1],
                         root=True, intra=False, out=&vector[0]))
    return vector


def intra_vlad_of_floats(const float[:, ::1] rows, const long long[::1] words, const float[:, ::1] centroids):
    cdef float[::1] vector = np.empty(centroids.size, np.float32)
    with nogil:
        check(vlad_float(&rows[0, 0], &words[0], len(rows), &centroids[0, 0], centroids.shape[0], centroids.shape[1],
                         root=False, intra=True, out=&vector[0]))
    return vector


def pyramid(const float[:, ::1] points, const long long[::1] words, int size, int height, int width):
    """Count the words in one grid of 2 × 3 cells."""
    cdef int[2] grid = [2, 3]
    cdef float[::1] vector = np.empty(2 * 3 * size, np.float32)
    with nogil:
        check(pyramid_of_words(&points[0, 0], &words[0], len(words), size, height, width, grid, 1, &vector[0]))
    return vector


def fisher(const float[:, ::1] rows, const float[:, ::1] means, const float[:, ::1] variances,
           const float[::1] weights):
    cdef float[::1] vector = np.empty(2 * means.size, np.float32)
    cdef float[::1] mass = np.empty(len(weights), np.float32)
    cdef void* encoder
    cdef int status
    with nogil:
        encoder = fisher_new(&means[0, 0], &variances[0, 0], &weights[0], means.shape[0], means.shape[1], 1e-6)
        if encoder == NULL:
            check(-1)
        status = fisher_sums(encoder, &rows[0, 0], len(rows), labels=NULL, regions=1, sums=&vector[0], mass=&mass[0])
        fisher_normalize(encoder, &vector[0], &vector[0])
        fisher_free(encoder)
    check(status)
    return vector


def thumbnail(const unsigned char[::1] jpeg, int new_height, int new_width):
    cdef Py_ssize_t height, width
    check(jpeg_eighth_size(&jpeg[0], len(jpeg), &height, &width))
    cdef unsigned char[:, :, ::1] eighth = np.empty((height, width, 3), np.uint8)
    cdef unsigned char[:, :, ::1] small = np.empty((new_height, new_width, 3), np.uint8)
    with nogil:
        check(jpeg_eighth_decode(&jpeg[0], len(jpeg), &eighth[0, 0, 0]))
        check(resize_bytes(&eighth[0, 0, 0], height, width, 3, 3 * width, new_height, new_width, &small[0, 0, 0]))
    return small


def two_image_losses(float eps):
    """Return TagProp's loss, unprepared and prepared, for two images that share their one word."""
    cdef float[2] distances = [1, 1]
    cdef int[2] index = [1, 0]
    cdef long long[3] word_starts = [0, 1, 2]
    cdef int[2] words = [0, 0]
    cdef float weight = 1
    cdef double loss, prepared_loss, gradient
    cdef void* objective
    cdef int status
    with nogil:
        check(tagprop_loss(distances, index, word_starts, words, images=2, features=1, neighbours=1, vocabulary=1,
                           eps=eps, weights=&weight, slope=NULL, offset=NULL, loss=&loss, gradient=&gradient,
                           predictions=NULL))
        objective = tagprop_new(distances, index, word_starts, words, images=2, features=1, neighbours=1,
                                vocabulary=1, eps=eps)
        if objective == NULL:
            check(-1)
        status = tagprop_evaluate(objective, &weight, slope=NULL, offset=NULL, loss=&prepared_loss,
                                  gradient=&gradient, predictions=NULL)
        tagprop_free(objective)
    check(status)
    return loss, prepared_loss

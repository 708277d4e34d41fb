# cython: language_level=3, boundscheck=False
"""Calls every public module's C-level functions without the GIL, as another library would."""
cimport aia_core.distance
from aia_core.color cimport SPACE_GREY, color_bytes, color_floats
from aia_core.distance cimport METRIC_CHI2, distance_nearest, gallery_floats, gallery_pairwise, gallery_prepare
from aia_core.fisher cimport fisher_free, fisher_new, fisher_normalize, fisher_sums
from aia_core.histogram cimport histogram_channels, histogram_joint
from aia_core.jpeg cimport jpeg_eighth_decode, jpeg_eighth_size
from aia_core.local cimport local_contrast, local_moments, local_root_sift, local_root_sift_float
from aia_core.pooling cimport pyramid_of_words, vlad_bytes, vlad_float
from aia_core.quantize cimport quantizer_assign, quantizer_free, quantizer_new
from aia_core.resize cimport resize_bytes
from aia_core.sift cimport phow_count, phow_float, phow_points, sift_bytes, sift_count, sift_float, sift_with_norms
from aia_core.tagprop cimport tagprop_evaluate, tagprop_free, tagprop_loss, tagprop_new

import numpy as np


def pairwise(const float[:, ::1] x, const float[:, ::1] y, float[:, ::1] out):
    cdef int status
    with nogil:
        status = aia_core.distance.distance_pairwise(&x[0, 0], x.shape[0], &y[0, 0], y.shape[0], x.shape[1],
                                                     METRIC_CHI2, 0, &out[0, 0])
    return status


def pipeline(const unsigned char[:, :, ::1] rgb):
    """From an image to a dict of results, named after the Python functions that give the same."""
    cdef Py_ssize_t h = rgb.shape[0], w = rgb.shape[1], n = sift_count(h, w, 6, 4, False)
    cdef float[:, ::1] grey = np.empty((h, w), "f4"), contrast = np.empty((h, w), "f4")
    cdef unsigned char[:, ::1] levels = np.empty((h, w), "u1")
    cdef unsigned char[:, ::1] sift = np.empty((n, 128), "u1"), from_bytes = np.empty((n, 128), "u1")
    cdef float[:, ::1] roots = np.empty((n, 128), "f4"), distances = np.empty((n, n), "f4")
    cdef float[::1] gallery = np.empty(gallery_floats(n, 128), "f4"), least = np.empty(2 * n, "f4")
    cdef float[::1] moments = np.empty(2 * (h // 4) * (w // 4), "f4"), fisher = np.empty(512, "f4")
    cdef float[::1] ones = np.ones(256, "f4"), mass = np.empty(2, "f4")
    cdef float[:, ::1] centroids = np.eye(5, 128, dtype="f4") * 200
    cdef long long[::1] counts = np.empty(48, "i8"), joint = np.empty(8, "i8")
    cdef long long[::1] words = np.empty(n, "i8"), index = np.empty(2 * n, "i8")
    cdef int[3] bins = [2, 2, 2]
    cdef int status = 0
    cdef void* prepared
    with nogil:
        color_floats(&rgb[0, 0, 0], h * w, SPACE_GREY, &grey[0, 0])
        color_bytes(&rgb[0, 0, 0], h * w, SPACE_GREY, &levels[0, 0])
        status |= histogram_channels(&rgb[0, 0, 0], h * w, 3, 16, NULL, 1, &counts[0])
        status |= histogram_joint(&rgb[0, 0, 0], h * w, 3, bins, NULL, 1, &joint[0])
        status |= local_moments(&grey[0, 0], 1, h, w, 4, &moments[0])
        status |= local_contrast(&grey[0, 0], 1, h, w, &contrast[0, 0])
        status |= sift_float(&grey[0, 0], h, w, w, 6, 4, False, &sift[0, 0])
        status |= sift_bytes(&levels[0, 0], h, w, w, 6, 4, False, &from_bytes[0, 0])
        local_root_sift(&sift[0, 0], n, 128, &roots[0, 0])
        status |= gallery_prepare(&roots[0, 0], n, 128, METRIC_CHI2, 0, &gallery[0])
        status |= gallery_pairwise(&roots[0, 0], n, &gallery[0], n, 128, METRIC_CHI2, 0, &distances[0, 0])
        status |= distance_nearest(&roots[0, 0], n, &roots[0, 0], n, 128, METRIC_CHI2, 0, 2, &index[0], &least[0])
        prepared = quantizer_new(&centroids[0, 0], 5, 128)
        status |= quantizer_assign(prepared, &sift[0, 0], n, &words[0])
        quantizer_free(prepared)
        prepared = fisher_new(&roots[0, 0], &ones[0], &ones[0], 2, 128, 1e-6)
        status |= fisher_sums(prepared, &roots[0, 0], n, NULL, 1, &fisher[0], &mass[0])
        fisher_normalize(prepared, &fisher[0], &fisher[0])
        fisher_free(prepared)
    assert status == 0
    return dict(histogram=counts, joint_histogram=joint, cell_moments=moments, contrast_map=contrast,
                dense_sift=from_bytes, root_sift=roots, pairwise=distances, nearest=index, quantize=words,
                fisher=fisher)


def classic(const float[:, ::1] grey, const float[:, ::1] centroids):
    """As `pipeline`, for several scales and their pooling."""
    cdef int[2] sizes = [4, 6], grid = [2, 3]
    cdef Py_ssize_t h = grey.shape[0], w = grey.shape[1], n = phow_count(h, w, 5, sizes, 2), size = len(centroids)
    cdef unsigned char[:, ::1] sift = np.empty((n, 128), "u1")
    cdef float[:, ::1] points = np.empty((n, 2), "f4"), roots = np.empty((size, 128), "f4")
    cdef float[::1] vlad = np.empty(128 * size, "f4"), of_floats = np.empty(128 * size, "f4")
    cdef float[::1] pyramid = np.empty(6 * size, "f4"), norms = np.empty(sift_count(h, w, 6, 4, False), "f4")
    cdef float[::1] among = np.empty(size * size, "f4")
    cdef long long[::1] words = np.empty(n, "i8"), own = np.arange(size)
    cdef int status = 0
    cdef void* quantizer
    with nogil:
        status |= sift_with_norms(&grey[0, 0], h, w, w, 6, 4, False, &sift[0, 0], &norms[0])
        phow_points(h, w, 5, sizes, 2, &points[0, 0])
        status |= phow_float(&grey[0, 0], h, w, w, 5, sizes, 2, &sift[0, 0], NULL)
        quantizer = quantizer_new(&centroids[0, 0], size, 128)
        status |= quantizer_assign(quantizer, &sift[0, 0], n, &words[0])
        quantizer_free(quantizer)
        status |= vlad_bytes(&sift[0, 0], &words[0], n, &centroids[0, 0], size, 128, True, False, &vlad[0])
        status |= pyramid_of_words(&points[0, 0], &words[0], n, size, h, w, grid, 1, &pyramid[0])
        status |= local_root_sift_float(&centroids[0, 0], size, 128, &roots[0, 0])
        status |= vlad_float(&roots[0, 0], &own[0], size, &centroids[0, 0], size, 128, False, True, &of_floats[0])
        status |= aia_core.distance.distance_among(&roots[0, 0], size, 128, aia_core.distance.METRIC_JS, 0, &among[0])
    assert status == 0
    return dict(norms=norms, vlad=vlad, spatial_pyramid=pyramid, of_floats=of_floats, among=among)


def thumbnail(const unsigned char[::1] jpeg):
    cdef Py_ssize_t height, width
    assert jpeg_eighth_size(&jpeg[0], len(jpeg), &height, &width) == 0
    cdef unsigned char[:, :, ::1] eighth = np.empty((height, width, 3), "u1"), small = np.empty((3, 4, 3), "u1")
    with nogil:
        jpeg_eighth_decode(&jpeg[0], len(jpeg), &eighth[0, 0, 0])
        resize_bytes(&eighth[0, 0, 0], height, width, 3, 3 * width, 3, 4, &small[0, 0, 0])
    return small


def two_image_loss():
    cdef float[2] distances = [1, 1]
    cdef int[2] index = [1, 0], words = [0, 0]
    cdef long long[3] starts = [0, 1, 2]
    cdef float weight = 1
    cdef double loss, gradient
    tagprop_loss(distances, index, starts, words, 2, 1, 1, 1, 0.25, &weight, NULL, NULL, &loss, &gradient, NULL)
    cdef double again
    cdef void* objective = tagprop_new(distances, index, starts, words, 2, 1, 1, 1, 0.25)
    tagprop_evaluate(objective, &weight, NULL, NULL, &again, &gradient, NULL)
    tagprop_free(objective)
    assert again == loss
    return loss

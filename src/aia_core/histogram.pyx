"""Histograms of images, per channel or joint, of several regions in one pass."""
cimport numpy as cnp
from libc.stdint cimport int64_t, uint8_t

from aia_core._kernels.loops cimport HistogramLoops, Pixels
from aia_core._status cimport invalid

import math

import numpy as np

from aia_core import _checks
from aia_core._dispatch import loops_address

cnp.import_array()

cdef HistogramLoops* loops = <HistogramLoops*><size_t>loops_address("histogram")


cdef int histogram_channels(const unsigned char* image, Py_ssize_t pixels, int channels, int bins,
                            const unsigned char* labels, int regions, long long* counts) noexcept nogil:
    cdef Pixels view = Pixels(image, 1, pixels, channels, 0, channels, 1)
    return loops.per_channel(&view, labels, regions, bins, <int64_t*>counts)


cdef int histogram_joint(const unsigned char* image, Py_ssize_t pixels, int channels, const int* bins,
                         const unsigned char* labels, int regions, long long* counts) noexcept nogil:
    cdef Pixels view = Pixels(image, 1, pixels, channels, 0, channels, 1)
    return loops.joint(&view, labels, regions, bins, <int64_t*>counts)


cdef cnp.ndarray as_image(image):
    cdef cnp.ndarray array = np.asarray(image)
    if array.ndim == 2:
        array = array[:, :, None]
    if array.ndim != 3 or cnp.PyArray_TYPE(array) not in (cnp.NPY_UINT8, cnp.NPY_UINT16):
        raise ValueError("image must be uint8 or uint16 with shape (height, width, channels), got "
                         f"{array.dtype} {np.shape(image)}; scale other types to 0..255 first")
    if array.shape[2] > 16:
        _checks.channels_at(array, "image", -1)
    return array


cdef cnp.ndarray as_labels(cnp.ndarray image, mask, labels, regions):
    """One byte per pixel that names its region, or is one under the mask; or None."""
    if mask is None and labels is None and regions is None:
        return None
    if mask is not None and (labels is not None or regions is not None):
        raise ValueError("give either mask, or labels and regions")
    name = "labels" if mask is None else "mask"
    array = _checks.numbers(labels if mask is None else mask, name, 2, "(height, width)")
    if array.shape != (image.shape[0], image.shape[1]):
        raise ValueError(f"{name} must have the image's shape {np.shape(image)[:2]}, got {array.shape}")
    if array.dtype.kind == "f":
        raise ValueError(f"{name} must hold integers or booleans, got dtype {array.dtype}")
    if mask is not None or array.dtype == bool:
        # Not the booleans themselves: Pillow's hold 255 for true.
        array = ((array.view(np.uint8) if array.dtype == bool else array) != 0).view(np.uint8)
    if mask is None:
        _checks.in_range(array, name, 0, _checks.integer(regions, "regions", 1, 256) - 1)
    return np.ascontiguousarray(array, np.uint8)


cdef void count(cnp.ndarray image, cnp.ndarray labels, int regions, const int* bins, bint joint,
                cnp.ndarray counts) except *:
    cdef const uint8_t* label_data = NULL if labels is None else <uint8_t*>labels.data
    cdef Pixels view = Pixels(<const uint8_t*>image.data, image.shape[0], image.shape[1], image.shape[2],
                              image.strides[0], image.strides[1], image.strides[2])
    cdef int status
    if cnp.PyArray_TYPE(image) == cnp.NPY_UINT16:
        view.data += image.dtype == "<u2"  # to the high byte
    with nogil:
        if joint:
            status = loops.joint(&view, label_data, regions, bins, <int64_t*>counts.data)
        else:
            status = loops.per_channel(&view, label_data, regions, bins[0], <int64_t*>counts.data)
    invalid(status)


cdef tally(cnp.ndarray image, const int* bins, bint joint, tuple shape, mask, labels, regions, out):
    cdef cnp.ndarray label_bytes = as_labels(image, mask, labels, regions)
    counts = _checks.output(out, shape if labels is None else (regions, *shape), np.int64, image, label_bytes)
    count(image, label_bytes, (regions or 1) if mask is None else 0, bins, joint, counts)
    return counts


def histogram(image, bins=16, mask=None, *, labels=None, regions=None, out=None):
    """Count each channel's values in equal bins.

    Parameters
    ----------
    image : array_like of uint8 or uint16, shape (height, width, channels) or (height, width)
        Read in place, in any layout. Of uint16 the high byte is used.
    bins : int
        From 1 to 256. Value v falls in bin ``v * bins // 256``.
    mask : array_like, shape (height, width), optional
        Count only where this is not zero.
    labels : array_like of int or bool, shape (height, width), optional
        Each pixel's region, below `regions`. All regions are counted in one pass.
    regions : int, optional
        The number of regions, at most 256; goes with `labels`.
    out : ndarray of int64, optional
        Receives the counts.

    Returns
    -------
    ndarray of int64, shape (channels, bins), or (regions, channels, bins) with `labels`

    Examples
    --------
    >>> import numpy as np
    >>> from aia_core import histogram
    >>> image = np.array([[[0, 255], [100, 255], [200, 255]]], np.uint8)
    >>> histogram(image, bins=2).tolist()
    [[2, 1], [0, 3]]
    >>> histogram(image[..., 0], bins=2, labels=[[0, 1, 1]], regions=2).tolist()
    [[[1, 0]], [[1, 1]]]
    """
    cdef cnp.ndarray pixels = as_image(image)
    cdef int size = _checks.integer(bins, "bins", 1, 256)
    return tally(pixels, &size, False, (pixels.shape[2], size), mask, labels, regions, out)


def joint_histogram(image, bins=8, mask=None, *, labels=None, regions=None, out=None):
    """Count pixels in the cells of a grid over all channels together.

    Parameters
    ----------
    image : array_like of uint8 or uint16, shape (height, width, channels)
        At most 8 channels.
    bins : int or sequence of int
        From 1 to 256 for each channel, and at most 2²⁴ cells in all. Value v of channel c has the
        index ``v * bins[c] // 256`` on that axis.
    mask, labels, regions, out : optional
        As in `histogram`.

    Returns
    -------
    ndarray of int64, shape bins, or (regions, *bins) with `labels`

    Examples
    --------
    >>> import numpy as np
    >>> from aia_core import joint_histogram
    >>> image = np.array([[[0, 255], [100, 255], [200, 0]]], np.uint8)
    >>> joint_histogram(image, bins=2).tolist()
    [[0, 2], [1, 0]]
    """
    cdef cnp.ndarray pixels = as_image(image)
    cdef int[8] sizes
    channels = _checks.integer(pixels.shape[2], "image's number of channels", 1, 8)
    shape = tuple([_checks.integer(size, "bins", 1, 256)
                   for size in (bins if np.iterable(bins) else [bins] * channels)])
    if len(shape) != channels or math.prod(shape) > 1 << 24:
        raise ValueError(f"bins must give {channels} sizes whose product is at most 2²⁴, got {shape}")
    for channel in range(channels):
        sizes[channel] = shape[channel]
    return tally(pixels, sizes, True, shape, mask, labels, regions, out)

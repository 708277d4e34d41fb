"""Histograms of images, per channel or joint, of several regions in one pass."""
cimport numpy as cnp
from libc.stdint cimport int64_t, uint8_t

from aia_core._kernels.limits cimport MOST_REGIONS
from aia_core._kernels.loops cimport MASKED, HistogramLoops, Pixels
from aia_core._status cimport check_memory

import math

import numpy as np

from aia_core import _checks
from aia_core._dispatch import loops_address

cnp.import_array()

cdef HistogramLoops* loops = <HistogramLoops*><size_t>loops_address("histogram")
cdef Py_ssize_t MANY_CHANNELS = _checks.MANY_CHANNELS


cdef enum:
    MOST_BINS = 256
    MOST_JOINT_CHANNELS = 8
    MOST_CELLS = 1 << 24


cdef enum Kind:
    PER_CHANNEL
    JOINT


cdef inline Pixels one_row(const unsigned char* image, Py_ssize_t pixels, int channels) noexcept nogil:
    return Pixels(data=image, height=1, width=pixels, channels=channels, row_stride=0, column_stride=channels,
                  channel_stride=1)


cdef int histogram_channels(const unsigned char* image, Py_ssize_t pixels, int channels, int bins,
                            const unsigned char* labels, int regions, long long* counts) noexcept nogil:
    cdef Pixels view = one_row(image, pixels, channels)
    return loops.per_channel(&view, labels, regions, bins, <int64_t*>counts)


cdef int histogram_joint(const unsigned char* image, Py_ssize_t pixels, int channels, const int* bins,
                         const unsigned char* labels, int regions, long long* counts) noexcept nogil:
    cdef Pixels view = one_row(image, pixels, channels)
    return loops.joint(&view, labels, regions, bins, <int64_t*>counts)


cdef cnp.ndarray as_image(image):
    """Return the image as an array of three axes. Only floats are copied."""
    cdef cnp.ndarray array = np.asarray(image)
    if cnp.PyArray_ISFLOAT(array):
        array = _checks.as_levels(array, "image")
    if array.ndim == 2:
        array = array[:, :, None]
    if array.ndim != 3 or cnp.PyArray_TYPE(array) not in (cnp.NPY_UINT8, cnp.NPY_UINT16):
        raise ValueError("image must be uint8, uint16 or float with shape (height, width, channels), got "
                         f"{np.asarray(image).dtype} {np.shape(image)}")
    if array.shape[2] > MANY_CHANNELS:  # most images are spared the call
        _checks.channels_last(array, "image")
    return array


cdef Pixels view_of(cnp.ndarray image) except *:
    """Describe the image's bytes, or the high bytes of its 16-bit values."""
    cdef const uint8_t* data = <const uint8_t*>image.data
    if cnp.PyArray_TYPE(image) == cnp.NPY_UINT16 and image.dtype == "<u2":
        data += 1
    return Pixels(data=data, height=image.shape[0], width=image.shape[1], channels=image.shape[2],
                  row_stride=image.strides[0], column_stride=image.strides[1], channel_stride=image.strides[2])


cdef cnp.ndarray per_pixel(value, str name, cnp.ndarray image):
    """Return `value` as an array with an integer or a boolean for each pixel of the image."""
    array = _checks.numbers(value, name, 2, "(height, width)")
    if array.shape != (image.shape[0], image.shape[1]):
        raise ValueError(f"{name} must have the image's shape {np.shape(image)[:2]}, got {array.shape}")
    if array.dtype.kind == "f":
        raise ValueError(f"{name} must hold integers or booleans, got dtype {array.dtype}")
    return array


cdef cnp.ndarray zeros_and_ones(cnp.ndarray array):
    """Return a byte that is 1 wherever the array is not zero."""
    if array.dtype == bool:
        array = array.view(np.uint8)  # Pillow's booleans hold 255 for true
    return (array != 0).view(np.uint8)


cdef cnp.ndarray as_labels(cnp.ndarray image, mask, labels, regions):
    """Return a byte for each pixel that names its region, or is 1 under the mask. Return None if all count alike."""
    cdef bint has_regions = labels is not None or regions is not None
    if mask is not None and has_regions:
        raise ValueError("give either mask, or labels and regions")
    if mask is not None:
        array = zeros_and_ones(per_pixel(mask, "mask", image))
    elif has_regions:
        array = per_pixel(labels, "labels", image)
        if array.dtype == bool:
            array = zeros_and_ones(array)
        region_count = _checks.integer(regions, "regions", 1, MOST_REGIONS)
        _checks.in_range(array, "labels", 0, region_count - 1)
    else:
        return None
    return np.ascontiguousarray(array, np.uint8)


cdef cnp.ndarray count(Kind kind, cnp.ndarray image, const int* bins, tuple shape, mask, labels, regions, out):
    """Return the counts, which have the given shape for each region."""
    cdef cnp.ndarray label_bytes = as_labels(image, mask, labels, regions)
    cdef const uint8_t* label_data = NULL if label_bytes is None else <uint8_t*>label_bytes.data
    cdef int region_count = 1
    if mask is not None:
        region_count = MASKED
    elif labels is not None:
        region_count = regions
        shape = (regions, *shape)
    cdef cnp.ndarray counts = _checks.output(out, shape, np.int64, image, label_bytes)

    cdef Pixels view = view_of(image)
    cdef int status
    with nogil:
        if kind == JOINT:
            status = loops.joint(&view, label_data, region_count, bins, <int64_t*>counts.data)
        else:
            status = loops.per_channel(&view, label_data, region_count, bins[0], <int64_t*>counts.data)
    check_memory(status)
    return counts


def histogram(image, bins=16, mask=None, *, labels=None, regions=None, out=None):
    """Count each channel's values in equal bins.

    Parameters
    ----------
    image : array_like of uint8, uint16 or float, shape (height, width, channels) or (height, width)
        Integers are read in place, in any layout. Of uint16 the high byte is used. Floats lie from 0 to 1,
        and are cut to 256 equal levels first.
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
    cdef int size = _checks.integer(bins, "bins", 1, MOST_BINS)
    shape = (pixels.shape[2], size)
    return count(PER_CHANNEL, pixels, &size, shape, mask, labels, regions, out)


def joint_histogram(image, bins=8, mask=None, *, labels=None, regions=None, out=None):
    """Count pixels in the cells of a grid over all channels together.

    Parameters
    ----------
    image : array_like of uint8, uint16 or float, shape (height, width, channels)
        As in `histogram`, with at most 8 channels.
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
    channels = _checks.integer(pixels.shape[2], "image's number of channels", 1, MOST_JOINT_CHANNELS)
    if not np.iterable(bins):
        bins = [bins] * channels
    shape = tuple([_checks.integer(size, "bins", 1, MOST_BINS) for size in bins])
    if len(shape) != channels or math.prod(shape) > MOST_CELLS:
        raise ValueError(f"bins must give {channels} sizes whose product is at most 2²⁴, got {shape}")
    cdef int[MOST_JOINT_CHANNELS] sizes
    for channel in range(channels):
        sizes[channel] = shape[channel]
    return count(JOINT, pixels, sizes, shape, mask, labels, regions, out)

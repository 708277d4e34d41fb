# The part of sift.pyx that describes an image at several scales.
cimport numpy as cnp

from aia_core._kernels.loops cimport DONE, NO_MEMORY, SIFT_LENGTH, Plane, Sampling
from aia_core._kernels.memory cimport Scratch, empty_scratch, floats, leave

import numpy as np

from aia_core import _checks
from aia_core.color import color_planes

# These are as in vl_phow.
cdef double PHOW_WINDOW = 1.5
cdef double CELL_TO_BLUR = 6  # a cell's side over the deviation of the blur


cdef enum:
    MOST_SCALES = 64


ctypedef struct Scales:
    Py_ssize_t step
    const int* bin_sizes
    int count
    double window


cdef Sampling sampling_at(Scales scales, int scale) noexcept nogil:
    """Return one scale's sampling. Its offset puts its first centre on that of the largest scale."""
    cdef int bin_size = scales.bin_sizes[scale]
    cdef int largest = 0
    cdef int other
    for other in range(scales.count):
        largest = max(largest, scales.bin_sizes[other])
    cdef Py_ssize_t offset = 3 * (largest - bin_size) // 2
    return Sampling(step=scales.step, bin_size=bin_size, offset=offset, honeycomb=False, window=scales.window)


cdef Py_ssize_t list_scales(Py_ssize_t height, Py_ssize_t width, Scales scales, float* points) noexcept nogil:
    """Count the descriptors of all scales, and write their centres unless `points` is NULL."""
    cdef Py_ssize_t total = 0
    cdef Py_ssize_t count
    cdef int scale
    for scale in range(scales.count):
        count = list_points(height, width, sampling_at(scales, scale), points)
        total += count
        if points != NULL:
            points += 2 * count
    return total


cdef int describe_scales(const Plane* plane, Scales scales, unsigned char* descriptors, float* norms) noexcept nogil:
    """Blur and describe a plane at each scale. `norms` may be NULL."""
    cdef Scratch scratch = empty_scratch()
    cdef float* blurred = floats(&scratch, plane.height * plane.width)
    if scratch.failed:
        return leave(&scratch, NO_MEMORY)

    cdef Plane view = float_plane(blurred, plane.height, plane.width, row_stride=plane.width)
    cdef Sampling sampling
    cdef Py_ssize_t count
    cdef int scale, status
    for scale in range(scales.count):
        sampling = sampling_at(scales, scale)
        count = list_points(plane.height, plane.width, sampling, NULL)
        if count == 0:
            continue
        status = loops.smooth(plane, sampling.bin_size / CELL_TO_BLUR, blurred)
        if status != DONE:
            return leave(&scratch, status)
        status = loops.describe(&view, sampling, descriptors, norms)
        if status != DONE:
            return leave(&scratch, status)
        descriptors += SIFT_LENGTH * count
        if norms != NULL:
            norms += count
    return leave(&scratch, DONE)


cdef inline Scales default_scales(Py_ssize_t step, const int* bin_sizes, int count) noexcept nogil:
    return Scales(step=step, bin_sizes=bin_sizes, count=count, window=PHOW_WINDOW)


cdef Py_ssize_t phow_count(Py_ssize_t height, Py_ssize_t width, Py_ssize_t step, const int* bin_sizes,
                           int scales) noexcept nogil:
    return list_scales(height, width, default_scales(step, bin_sizes, scales), NULL)


cdef void phow_points(Py_ssize_t height, Py_ssize_t width, Py_ssize_t step, const int* bin_sizes, int scales,
                      float* points) noexcept nogil:
    list_scales(height, width, default_scales(step, bin_sizes, scales), points)


cdef int phow_float(const float* plane, Py_ssize_t height, Py_ssize_t width, Py_ssize_t row_stride,
                    Py_ssize_t step, const int* bin_sizes, int scales, unsigned char* descriptors,
                    float* norms) noexcept nogil:
    cdef Plane view = float_plane(plane, height, width, row_stride)
    return describe_scales(&view, default_scales(step, bin_sizes, scales), descriptors, norms)


cdef planes_of(image, space):
    """Return the sequence of the image's planes in a colour space."""
    axes = 2 if np.ndim(image) == 2 else 3
    array = _checks.numbers(image, "image", axes, "(height, width) or (height, width, 3)")
    if array.ndim == 3:
        _checks.channels_last(array, "image")
        if array.shape[2] not in (1, 3):
            raise ValueError(f"image must have 1 or 3 channels, last; got shape {array.shape}")
        if array.shape[2] == 1:
            array = array[..., 0]
    if array.ndim == 2:
        if space != "grey":
            raise ValueError(f"space must be 'grey' for an image of one channel, got {space!r}")
        return [array]
    if array.dtype == np.uint8 or space not in ("grey", "rgb"):
        return color_planes(array, space)
    if space == "grey":
        return [array.mean(axis=2)]
    return array.transpose(2, 0, 1)


cdef Scales as_scales(step, bin_sizes, window, int* room) except *:
    """Check the options of `phow`. The bin sizes are copied into `room`, which holds MOST_SCALES."""
    cdef Scales scales
    cdef int scale
    scales.step = _checks.integer(step, "step", 1, LARGEST_STEP)
    sizes = _checks.numbers(bin_sizes, "bin_sizes", 1, "(scales,)")
    scales.count = _checks.integer(len(sizes), "bin_sizes' length", 1, MOST_SCALES)
    for scale in range(scales.count):
        room[scale] = _checks.integer(bin_sizes[scale], "bin_sizes", 1, LARGEST_BIN_SIZE)
    scales.bin_sizes = room
    deviation = _checks.numbers(window, "window", 0, "()")
    _checks.in_range(deviation, "window", 0.5, 1e6)
    scales.window = window
    return scales


cdef int describe_plane(plane, Scales scales, cnp.ndarray descriptors, cnp.ndarray contrasts) except? -1:
    """Run the kernel on one plane, and return its status. `contrasts` may be None."""
    cdef cnp.ndarray values = readable(plane)
    cdef Plane view = view_of(values)
    with nogil:
        return describe_scales(&view, scales, <unsigned char*>descriptors.data, floats_or_null(contrasts))


cdef cnp.ndarray bin_size_of_each(Py_ssize_t height, Py_ssize_t width, Scales scales):
    """Return the bin size of each descriptor."""
    cdef int scale
    bin_sizes = [scales.bin_sizes[scale] for scale in range(scales.count)]
    counts = [list_points(height, width, sampling_at(scales, scale), NULL) for scale in range(scales.count)]
    return np.repeat(np.array(bin_sizes, np.int32), counts)


def phow(image, step=2, bin_sizes=(4, 6, 8, 10), *, space="grey", window=1.5, norms=False, sizes=False, out=None):
    """Compute dense SIFT at several scales, as VLFeat's ``vl_phow`` does (Bosch et al., ICCV 2007).

    Parameters
    ----------
    image : array_like, shape (height, width) or (height, width, 3)
    step : int
        Pixels between descriptors.
    bin_sizes : sequence of int
        The side of a cell at each scale; up to 64 of them, each at most 1,024.
    space : str
        One of `color_planes`, whose planes' descriptors are joined. Other than "grey", the mean of the
        channels, and "rgb", they need uint8, or floats from 0 to 1.
    window : float
        The deviation of the Gaussian over a descriptor, in cells. That of `dense_sift` is 2.
    norms, sizes : bool
        Also return each descriptor's contrast, as in `dense_sift`, and then its bin size.
    out : ndarray of uint8, shape (n, 128 * planes), optional
        Receives the descriptors.

    Returns
    -------
    points : ndarray of float32, shape (n, 2)
        The centres as (row, col), scale by scale.
    descriptors : ndarray of uint8, shape (n, 128 * planes)
    norms : ndarray of float32, shape (n,)
        If asked for; the mean over the planes.
    sizes : ndarray of int32, shape (n,)
        If asked for.

    Notes
    -----
    For bin size b the image is blurred by a Gaussian of deviation b / 6, and described as in `dense_sift`
    from ``floor(1.5 * (max(bin_sizes) - b))`` pixels down and across. All scales then have the same centres,
    or if some sizes are odd and some even, the same within half a pixel.

    ``vl_phow`` sets descriptors with a norm below 0.005 of white to zero. Here they stay, for the caller to drop.

    Examples
    --------
    >>> import numpy as np
    >>> from aia_core import phow
    >>> ramp = np.tile(np.arange(24, dtype=np.uint8), (19, 1))
    >>> points, descriptors, sizes = phow(ramp, step=5, bin_sizes=(4, 6), sizes=True)
    >>> points.tolist(), descriptors.shape, sizes.tolist()
    ([[9.0, 9.0], [9.0, 14.0], [9.0, 9.0], [9.0, 14.0]], (4, 128), [4, 4, 6, 6])
    """
    planes = planes_of(image, space)
    cdef int[MOST_SCALES] room
    cdef Scales scales = as_scales(step, bin_sizes, window, room)
    cdef Py_ssize_t height, width
    height, width = planes[0].shape

    count = list_scales(height, width, scales, NULL)
    cdef cnp.ndarray points = np.empty((count, 2), np.float32)
    descriptors = _checks.output(out, (count, SIFT_LENGTH * len(planes)), np.uint8, image)
    contrasts = np.empty((len(planes), count), np.float32) if norms else None
    # The kernel writes whole rows, so the descriptors of several planes go through an array of their own.
    part = descriptors if len(planes) == 1 else np.empty((count, SIFT_LENGTH), np.uint8)
    cdef Py_ssize_t number
    cdef int status
    for number, plane in enumerate(planes):
        status = describe_plane(plane, scales, part, contrasts[number] if norms else None)
        check(status, image, "image")
        if part is not descriptors:
            descriptors[:, SIFT_LENGTH * number : SIFT_LENGTH * (number + 1)] = part
    with nogil:
        list_scales(height, width, scales, <float*>points.data)

    results = [points, descriptors]
    if norms:
        results.append(contrasts.mean(axis=0))
    if sizes:
        results.append(bin_size_of_each(height, width, scales))
    return tuple(results)

"""Dense SIFT descriptors, at one scale or several."""
cimport numpy as cnp

from aia_core._kernels.loops cimport (DONE, FLOAT32, FLOAT64, NO_MEMORY, UINT8, UINT16, Plane, Sample, Sampling,
                                      SiftLoops, grid_points)
from aia_core._kernels.memory cimport allocate, release
from aia_core._status cimport invalid

import numpy as np

from aia_core import _checks
from aia_core._dispatch import loops_address
from aia_core.color import color_planes

cnp.import_array()

cdef SiftLoops* loops = <SiftLoops*><size_t>loops_address("sift")
cdef dict SAMPLES = {
    np.dtype("u1"): UINT8, np.dtype("u2"): UINT16, np.dtype("f4"): FLOAT32, np.dtype("f8"): FLOAT64
}


cdef double SIFT_WINDOW = 2, PHOW_WINDOW = 1.5, CELL_TO_BLUR = 6  # as in vl_dsift and vl_phow


cdef Py_ssize_t list_points(Py_ssize_t height, Py_ssize_t width, Sampling sampling, float* points) noexcept nogil:
    """Returns their number; `points` may be NULL."""
    cdef Py_ssize_t count = 0, step = sampling.step, grid, offset, rows, columns, row, column
    cdef float centre
    for grid in range(2 if sampling.honeycomb else 1):
        offset = sampling.offset + grid * (step // 2)
        centre = <float>(offset + 1.5 * sampling.bin_size)
        rows = grid_points(height, step, sampling.bin_size, offset)
        columns = grid_points(width, step, sampling.bin_size, offset)
        for row in range(rows if points else 0):
            for column in range(columns):
                points[0], points[1] = centre + row * step, centre + column * step
                points += 2
        count += rows * columns
    return count


cdef Py_ssize_t sift_count(Py_ssize_t height, Py_ssize_t width, Py_ssize_t step, Py_ssize_t bin_size,
                           bint honeycomb) noexcept nogil:
    return list_points(height, width, Sampling(step, bin_size, 0, honeycomb, SIFT_WINDOW), NULL)


cdef void sift_points(Py_ssize_t height, Py_ssize_t width, Py_ssize_t step, Py_ssize_t bin_size,
                      bint honeycomb, float* points) noexcept nogil:
    list_points(height, width, Sampling(step, bin_size, 0, honeycomb, SIFT_WINDOW), points)


cdef int sift_with_norms(const float* plane, Py_ssize_t height, Py_ssize_t width, Py_ssize_t row_stride,
                         Py_ssize_t step, Py_ssize_t bin_size, bint honeycomb, unsigned char* descriptors,
                         float* norms) noexcept nogil:
    cdef Plane view = Plane(<const char*>plane, FLOAT32, height, width, 4 * row_stride, 4)
    return loops.describe(&view, Sampling(step, bin_size, 0, honeycomb, SIFT_WINDOW), descriptors, norms)


cdef int sift_float(const float* plane, Py_ssize_t height, Py_ssize_t width, Py_ssize_t row_stride,
                    Py_ssize_t step, Py_ssize_t bin_size, bint honeycomb,
                    unsigned char* descriptors) noexcept nogil:
    return sift_with_norms(plane, height, width, row_stride, step, bin_size, honeycomb, descriptors, NULL)


cdef int sift_bytes(const unsigned char* plane, Py_ssize_t height, Py_ssize_t width, Py_ssize_t row_stride,
                    Py_ssize_t step, Py_ssize_t bin_size, bint honeycomb,
                    unsigned char* descriptors) noexcept nogil:
    cdef Plane view = Plane(<const char*>plane, UINT8, height, width, row_stride, 1)
    return loops.describe(&view, Sampling(step, bin_size, 0, honeycomb, SIFT_WINDOW), descriptors, NULL)


cdef Sampling scale_of(Py_ssize_t step, const int* bin_sizes, int scales, int scale, double window) noexcept nogil:
    """Its first centre is that of the largest scale."""
    cdef int largest = 0, other
    for other in range(scales):
        largest = max(largest, bin_sizes[other])
    return Sampling(step, bin_sizes[scale], 3 * (largest - bin_sizes[scale]) // 2, False, window)


cdef Py_ssize_t list_scales(Py_ssize_t height, Py_ssize_t width, Py_ssize_t step, const int* bin_sizes, int scales,
                            float* points) noexcept nogil:
    cdef Py_ssize_t count = 0
    cdef int scale
    for scale in range(scales):
        count += list_points(height, width, scale_of(step, bin_sizes, scales, scale, 0),
                             points + 2 * count if points else NULL)
    return count


cdef int describe_scales(const Plane* plane, Py_ssize_t step, const int* bin_sizes, int scales, double window,
                         unsigned char* descriptors, float* norms) noexcept nogil:
    cdef float* blurred = <float*>allocate(plane.height * plane.width * sizeof(float))
    cdef Plane view = Plane(<const char*>blurred, FLOAT32, plane.height, plane.width, 4 * plane.width, 4)
    cdef int status = DONE if blurred else NO_MEMORY, scale
    cdef Py_ssize_t done = 0, count
    cdef Sampling sampling
    for scale in range(scales):
        sampling = scale_of(step, bin_sizes, scales, scale, window)
        count = list_points(plane.height, plane.width, sampling, NULL)
        if count:
            status = status or loops.smooth(plane, sampling.bin_size / CELL_TO_BLUR, blurred)
            status = status or loops.describe(&view, sampling, descriptors + 128 * done,
                                              norms + done if norms else NULL)
        done += count
    release(blurred)
    return status


cdef Py_ssize_t phow_count(Py_ssize_t height, Py_ssize_t width, Py_ssize_t step, const int* bin_sizes,
                           int scales) noexcept nogil:
    return list_scales(height, width, step, bin_sizes, scales, NULL)


cdef void phow_points(Py_ssize_t height, Py_ssize_t width, Py_ssize_t step, const int* bin_sizes, int scales,
                      float* points) noexcept nogil:
    list_scales(height, width, step, bin_sizes, scales, points)


cdef int phow_float(const float* plane, Py_ssize_t height, Py_ssize_t width, Py_ssize_t row_stride,
                    Py_ssize_t step, const int* bin_sizes, int scales, unsigned char* descriptors,
                    float* norms) noexcept nogil:
    cdef Plane view = Plane(<const char*>plane, FLOAT32, height, width, 4 * row_stride, 4)
    return describe_scales(&view, step, bin_sizes, scales, PHOW_WINDOW, descriptors, norms)


cdef cnp.ndarray readable(cnp.ndarray plane):
    return plane if plane.dtype in SAMPLES and cnp.PyArray_ISALIGNED(plane) else _checks.packed(plane)


cdef Plane view_of(cnp.ndarray plane):
    return Plane(<const char*>plane.data, <Sample>SAMPLES[plane.dtype], plane.shape[0], plane.shape[1],
                 plane.strides[0], plane.strides[1])


cdef check(int status, values, name):
    if invalid(status):
        _checks.in_range(np.asarray(values), name, -1e12, 1e12)
        raise ValueError(f"{name} changed during the call, or has values too near ±1e12")


def dense_sift(plane, step=6, bin_size=4, honeycomb=False, *, norms=False, out=None):
    """Compute SIFT descriptors on a regular grid, as VLFeat's flat-window ``vl_dsift`` does.

    Parameters
    ----------
    plane : array_like, shape (height, width)
        One channel of an image. uint8, uint16, float32 and float64 are read in place, in any layout.
    step : int
        Pixels between descriptors.
    bin_size : int
        Side of each of a descriptor's 4 × 4 cells, in pixels; at most 1,024.
    honeycomb : bool
        Append a second grid, shifted ``step // 2`` down and across.
    norms : bool
        Also return each descriptor's contrast.
    out : ndarray of uint8, shape (n, 128), optional
        Receives the descriptors.

    Returns
    -------
    points : ndarray of float32, shape (n, 2)
        The centres as (row, col), row by row. n is 0 if a side is not above ``3 * bin_size``.
    descriptors : ndarray of uint8, shape (n, 128)
        Element ``32 * cell_row + 8 * cell_col + orientation``. A flat patch gives zeros.
    norms : ndarray of float32, shape (n,)
        If asked for: VLFeat's ``Σ h / (3 * bin_size + 1)²``, about the mean gradient in the plane's units.
        Normalising makes a faint patch look like any other, and this tells them apart.

    Raises
    ------
    ValueError
        If `plane` is not 2-D, or a descriptor meets NaN or a value beyond ±1e12.

    Notes
    -----
    Each pixel's gradient magnitude is shared linearly between the two nearest of eight orientations.
    A cell sums these under a triangular filter of half-width `bin_size`, times the mean of a Gaussian
    window over the cell. With h the 128 sums::

        u = min(h / |h|, 0.2),    descriptor = min(floor(512 * u / |u|), 255)

    As in VLFeat, gradients below 1e-4 count as zero.

    Examples
    --------
    >>> import numpy as np
    >>> from aia_core import dense_sift
    >>> ramp = np.tile(np.arange(25, dtype=np.uint8), (13, 1))
    >>> points, descriptors = dense_sift(ramp)
    >>> points.tolist()
    [[6.0, 6.0], [6.0, 12.0], [6.0, 18.0]]
    >>> descriptors[0, :8].tolist()
    [124, 0, 0, 0, 0, 0, 0, 0]
    """
    cdef cnp.ndarray values = readable(_checks.numbers(plane, "plane", 2, "(height, width)"))
    cdef Sampling sampling = Sampling(_checks.integer(step, "step", 1, 1 << 30),
                                      _checks.integer(bin_size, "bin_size", 1, 1024), 0, bool(honeycomb), SIFT_WINDOW)
    cdef Plane view = view_of(values)
    count = list_points(view.height, view.width, sampling, NULL)
    cdef cnp.ndarray points = np.empty((count, 2), np.float32)
    cdef cnp.ndarray descriptors = _checks.output(out, (count, 128), np.uint8, values)
    cdef cnp.ndarray contrasts = np.empty(count, np.float32) if norms else None
    cdef int status
    with nogil:
        list_points(view.height, view.width, sampling, <float*>points.data)
        status = loops.describe(&view, sampling, <unsigned char*>descriptors.data,
                                NULL if contrasts is None else <float*>contrasts.data)
    check(status, plane, "plane")
    return (points, descriptors, contrasts) if norms else (points, descriptors)


cdef planes_of(image, space):
    given = _checks.numbers(image, "image", 2 if np.ndim(image) == 2 else 3, "(height, width) or (height, width, 3)")
    if given.ndim == 3:
        _checks.channels_at(given, "image", 2)
        if given.shape[2] not in (1, 3):
            raise ValueError(f"image must have 1 or 3 channels, last; got shape {given.shape}")
    if given.ndim == 2 or given.shape[2] == 1:
        if space != "grey":
            raise ValueError(f"space must be 'grey' for an image of one channel, got {space!r}")
        return [given if given.ndim == 2 else given[..., 0]]
    if given.dtype == np.uint8 or space not in ("grey", "rgb"):
        return color_planes(given, space)
    return [given.mean(2)] if space == "grey" else given.transpose(2, 0, 1)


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
        channels, and "rgb", they need uint8.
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
    cdef Py_ssize_t spacing = _checks.integer(step, "step", 1, 1 << 30)
    cdef int[64] sides
    cdef int scales = _checks.integer(len(_checks.numbers(bin_sizes, "bin_sizes", 1, "(scales,)")),
                                      "bin_sizes' length", 1, 64), scale, status
    for scale in range(scales):
        sides[scale] = _checks.integer(bin_sizes[scale], "bin_sizes", 1, 1024)
    _checks.in_range(_checks.numbers(window, "window", 0, "()"), "window", 0.5, 1e6)
    cdef double deviation = window
    cdef Py_ssize_t height = planes[0].shape[0], width = planes[0].shape[1]
    count = phow_count(height, width, spacing, sides, scales)
    cdef cnp.ndarray points = np.empty((count, 2), np.float32), values, part, contrasts
    descriptors = _checks.output(out, (count, 128 * len(planes)), np.uint8, image)
    part = descriptors if len(planes) == 1 else np.empty((count, 128), np.uint8)
    all_contrasts = np.empty((len(planes), count if norms else 0), np.float32)
    cdef Plane view
    for number, plane in enumerate(planes):
        values, contrasts = readable(plane), all_contrasts[number]
        view = view_of(values)
        with nogil:
            status = describe_scales(&view, spacing, sides, scales, deviation, <unsigned char*>part.data,
                                     <float*>contrasts.data if contrasts.shape[0] else NULL)
        check(status, image, "image")
        if part is not descriptors:
            descriptors[:, 128 * number : 128 * (number + 1)] = part
    with nogil:
        phow_points(height, width, spacing, sides, scales, <float*>points.data)
    results = [points, descriptors, *([all_contrasts.mean(0)] if norms else [])]
    if sizes:
        counts = [list_points(height, width, scale_of(spacing, sides, scales, scale, 0), NULL)
                  for scale in range(scales)]
        results.append(np.repeat(np.array(bin_sizes, np.int32), counts))
    return tuple(results)

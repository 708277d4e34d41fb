# What dense SIFT keeps while it runs down one strip of a plane (see sift.pyx).
from libc.stdint cimport uint8_t

from aia_core._kernels.loops cimport Plane

cdef extern from *:
    const float EPSILON "1.1920929e-7f"  # VLFeat adds it to whatever it divides by


# The weights of a descriptor's cells.
ctypedef struct Window:
    float corner, edge, inner


# One grid of descriptors. A honeycomb has two.
ctypedef struct Grid:
    Py_ssize_t offset  # of its first descriptor, down and across
    Py_ssize_t rows, columns
    uint8_t* out
    float* norms  # or NULL
    # The rest describes the part that lies in the current strip.
    Py_ssize_t first, count  # its columns of descriptors
    Py_ssize_t cell_columns
    int* cell_x  # the pixel of each cell column, from the strip's left edge
    int* cells_of  # where each descriptor's cell columns start in a cell row
    float* across  # a ring of 2 * bin_size - 1 rows, smoothed across
    float* cells  # a ring of cell rows


ctypedef struct Strip:
    const Plane* plane
    Py_ssize_t step, bin_size
    Py_ssize_t left, width  # it may reach past the plane's edges
    Py_ssize_t pitch  # floats in a row of pixels
    Py_ssize_t spacing  # cell rows lie a multiple of this apart
    Py_ssize_t cell_ring  # rows in a grid's ring of cell rows
    float* pixels  # a ring of the rows that a gradient needs
    float* magnitudes
    float* angles
    float* oriented  # (width, ORIENTATIONS)
    float* clips  # one for each descriptor of a row
    float* gains  # likewise
    const float** taps  # the rows that are smoothed down
    float* triangle  # the weights of pixels 0 to bin_size - 1 away
    Window window

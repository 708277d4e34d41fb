# The part of distance.pyx that keeps prepared rows.
cimport numpy as cnp

from aia_core._kernels.loops cimport HELLINGER, KL, PANEL, Rows, is_for_shares
from aia_core._kernels.memory cimport round_up
from aia_core._status cimport invalid

import numpy as np

from aia_core import _checks


cdef enum:
    LARGEST_FLOAT16 = 65504


cdef int pack_in_chunks(cnp.ndarray y, Rows rows, cnp.ndarray panels, cnp.ndarray sums) except -1:
    """Fill the panels, which may be float16, and the summaries of their rows."""
    cdef bint narrow = panels.dtype == np.float16
    cdef Py_ssize_t step = round_up(_checks.CHUNK_VALUES // (rows.bins + 1) + 1, PANEL)
    cdef cnp.ndarray part, wide
    cdef Py_ssize_t start
    cdef int status
    for start from 0 <= start < y.shape[0] by step:
        part = y[start : start + step]
        target = panels[start // PANEL : (start + step) // PANEL]
        if narrow:  # the summaries must be those of the rounded rows
            part = part.astype(np.float16)
            wide = np.empty(target.shape, np.float32)
        else:
            wide = target
        part = _checks.packed(part)
        rows.data = part.data
        rows.count = part.shape[0]
        with nogil:
            status = loops.pack(&rows, <float*>wide.data, <float*>sums.data + start)
        if invalid(status):
            refuse(rows.metric, x=None, y=y)
        if narrow:
            target[...] = wide
    return 0


cdef class Gallery:
    """Holds rows that are checked and laid out once, for repeated queries.

    A query gives the same result, bit for bit, alone or in a batch. χ² reads only the bins where the query
    is not zero. Any number of threads may query one gallery.

    Parameters
    ----------
    y, metric, eps
        As in `pairwise`. The gallery keeps its own copy of `y`, and rounds it and the queries to float32.
    dtype : {float32, float16}
        float16 rounds `y` further, to halve the memory and the time that a single query waits for it.
        "kl" stores logarithms and "hellinger" roots, always as float32.

    Examples
    --------
    >>> from aia_core import Gallery
    >>> gallery = Gallery([[1, 0], [0, 1], [3, 0]], "chi2")
    >>> gallery.pairwise([[1, 0]]).tolist()
    [[0.0, 2.0, 1.0]]
    >>> index, distances = gallery.nearest([[0, 1]], k=1)
    >>> index.tolist()
    [[1]]
    >>> gallery.take([2]).tolist()
    [[3.0, 0.0]]
    >>> Gallery.from_state(gallery.state()).shape
    (3, 2)
    """

    cdef Rows rows
    cdef cnp.ndarray panels, sums

    def __init__(self, y, metric="chi2", *, eps=1e-10, dtype=np.float32):
        cdef cnp.ndarray source = _checks.numbers(y, "y", 2, "(m, bins)")
        cdef Rows rows = describe_rows(source, metric, eps)
        stored_dtype = np.dtype(dtype)
        if stored_dtype not in (np.float32, np.float16):
            raise ValueError(f"dtype must be float32 or float16, got {stored_dtype}")
        if rows.metric == KL:
            check_shares(source, "y")
        if rows.metric in (KL, HELLINGER):
            stored_dtype = np.float32
        elif stored_dtype == np.float16:
            low = 0 if is_for_shares(rows.metric) else -LARGEST_FLOAT16
            _checks.in_range(source, "y", low, LARGEST_FLOAT16)

        cdef Py_ssize_t padded_count = round_up(rows.count, PANEL)
        panels = _checks.aligned_empty((padded_count // PANEL, rows.bins, PANEL), stored_dtype)
        sums = np.empty(padded_count, np.float32)
        pack_in_chunks(source, rows, panels, sums)
        self.adopt(panels, sums, rows.count, metric, eps)

    cdef int adopt(self, panels, sums, count, metric, eps) except -1:
        """Take packed arrays as the gallery's own, once it is known that they hold `count` rows."""
        if self.panels is not None:
            raise ValueError("a Gallery cannot be changed")
        cdef Py_ssize_t padded_count = round_up(_checks.integer(count, "the gallery's number of rows", 0), PANEL)
        panels_fit = panels.ndim == 3 and panels.shape[0] == padded_count // PANEL and panels.shape[2] == PANEL
        if not panels_fit or sums.shape != (padded_count,):
            raise ValueError(f"panels {panels.shape} and sums {sums.shape} do not hold {count} rows")
        cdef bint narrow = panels.dtype == np.float16
        self.rows = describe_rows(panels, metric, eps)
        self.panels = _checks.packed(panels, np.float16 if narrow else np.float32)
        self.sums = _checks.packed(sums)
        self.rows.data = self.panels.data
        self.rows.sums = <const float*>self.sums.data
        self.rows.count = count
        self.rows.narrow = narrow
        return 0

    @property
    def shape(self):
        """The shape of `y`, (m, bins)."""
        return self.rows.count, self.rows.bins

    @property
    def _address(self):
        return <size_t>&self.rows

    @property
    def metric(self):
        """The name of the metric."""
        return METRICS[self.rows.metric]

    def pairwise(self, x, *, out=None):
        """Compute the distance from every row of `x` to every stored row, as `aia_core.pairwise` does.

        Parameters
        ----------
        x : array_like, shape (n, bins)
        out : ndarray of float32, shape (n, m), optional
            Receives the distances.

        Returns
        -------
        ndarray of float32, shape (n, m)
        """
        return all_distances(x, None, self.rows, out)

    def nearest(self, x, k=10, *, out=None):
        """Find the `k` stored rows nearest to each row of `x`, as `aia_core.nearest` does.

        Parameters
        ----------
        x : array_like, shape (n, bins)
        k : int
            Clamped to the number of stored rows.
        out : tuple of two ndarrays, optional
            Receives (index, distances).

        Returns
        -------
        index : ndarray of int64, shape (n, min(k, m))
            Nearest first; of equal distances, the lower row first.
        distances : ndarray of float32, same shape
        """
        return least_distances(x, None, self.rows, k, out)

    def take(self, rows):
        """Copy some of the stored rows.

        Parameters
        ----------
        rows : array_like of int, shape (n,)

        Returns
        -------
        ndarray of float32, shape (n, bins)
            For "kl" these are ``ln(y + eps)``, and for "hellinger" ``√y``.
        """
        index = _checks.indices(rows, "rows", np.shape(rows), self.rows.count)
        panel = index // <int>PANEL
        place = index % <int>PANEL
        return self.panels[panel, :, place].astype(np.float32)

    def state(self):
        """Give what `from_state` needs to rebuild the gallery.

        Returns
        -------
        dict
            Arrays and plain values, which suit every CPU level. The arrays are not copied.
        """
        return {
            "panels": self.panels,
            "sums": self.sums,
            "rows": self.rows.count,
            "metric": self.metric,
            "eps": self.rows.eps,
        }

    @classmethod
    def from_state(cls, state):
        """Rebuild a gallery around the arrays of a state, without copying them.

        Parameters
        ----------
        state : mapping
            What `state` gave. Its arrays may be memory-mapped.

        Returns
        -------
        Gallery
        """
        cdef Gallery gallery = Gallery.__new__(cls)
        gallery.adopt(state["panels"], state["sums"], state["rows"], state["metric"], state["eps"])
        return gallery

    def __reduce__(self):
        return type(self).from_state, (self.state(),)

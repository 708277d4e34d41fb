# The part of distance.pyx that keeps prepared rows.
cimport cython
cimport numpy as cnp

from aia_core._kernels.loops cimport HELLINGER, KL, PANEL, Rows, is_for_shares
from aia_core._kernels.memory cimport divide_up, round_up
from aia_core._status cimport invalid

from threading import Lock

import numpy as np

from aia_core import _checks


cdef enum:
    LARGEST_FLOAT16 = 65504


cdef int pack_in_chunks(cnp.ndarray y, str name, Rows rows, cnp.ndarray panels, cnp.ndarray sums) except -1:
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
        rows.sums = NULL
        rows.narrow = False
        with nogil:
            status = loops.pack(&rows, <float*>wide.data, <float*>sums.data + start)
        if invalid(status):
            refuse(rows.metric, {name: y})
        if narrow:
            target[...] = wide
    return 0


cdef int check_storable(cnp.ndarray y, str name, int metric, dtype) except -1:
    """Refuse what the kernel that packs the rows would not notice."""
    if metric == KL:
        check_shares(y, name)
    if dtype != np.float16:
        return 0
    if is_for_shares(metric):
        check_bins(y, name, LARGEST_FLOAT16)
    else:
        _checks.in_range(y, name, -LARGEST_FLOAT16, LARGEST_FLOAT16)
    return 0


cdef tuple empty_panels(Py_ssize_t panel_count, Py_ssize_t bins, dtype):
    """Return panels, and the array for the summaries of their rows."""
    panels = _checks.aligned_empty((panel_count, bins, PANEL), dtype)
    return panels, np.empty(panel_count * PANEL, np.float32)


cdef class Gallery:
    """Gallery(y, metric='chi2', *, eps=1e-10, dtype='float32')\n--\n
    Holds rows that are checked and laid out once, for repeated queries.

    A query gives the same result, bit for bit, alone or in a batch. χ² reads only the bins where the query
    is not zero. Any number of threads may query one gallery, also while one adds to it.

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
    cdef readonly str metric
    """The name of the metric."""
    # After the first `add`, the panels and sums are the starts of these longer arrays.
    cdef cnp.ndarray panel_room, sum_room
    cdef object adding

    def __init__(self, y, metric="chi2", *, eps=1e-10, dtype="float32"):
        cdef cnp.ndarray source = as_rows(y, "y", "(m, bins)", metric)
        cdef Rows rows = describe_rows(source, metric, eps)
        stored_dtype = np.dtype(dtype)
        if stored_dtype not in (np.float32, np.float16):
            raise ValueError(f"dtype must be float32 or float16, got {stored_dtype}")
        if rows.metric in (KL, HELLINGER):
            stored_dtype = np.float32
        check_storable(source, "y", rows.metric, stored_dtype)
        panels, sums = empty_panels(divide_up(rows.count, PANEL), rows.bins, stored_dtype)
        pack_in_chunks(source, "y", rows, panels, sums)
        self.adopt(panels, sums, rows.count, metric, eps)

    cdef int adopt(self, panels, sums, count, metric, eps) except -1:
        """Take packed arrays as the gallery's own, once it is known that they hold `count` rows."""
        if self.panels is not None:
            raise ValueError("this Gallery has its rows already; use add for more")
        cdef Py_ssize_t padded_count = round_up(_checks.integer(count, "the gallery's number of rows", 0), PANEL)
        panels_fit = panels.ndim == 3 and panels.shape[0] == padded_count // PANEL and panels.shape[2] == PANEL
        if not panels_fit or sums.shape != (padded_count,):
            raise ValueError(f"panels {panels.shape} and sums {sums.shape} do not hold {count} rows")
        cdef bint narrow = panels.dtype == np.float16
        dtype = np.float16 if narrow else np.float32
        self.rows = describe_rows(panels, metric, eps)
        self.rows.narrow = narrow
        self.metric = str(metric)
        self.adding = Lock()
        self.panel_room, self.sum_room = empty_panels(0, self.rows.bins, dtype)
        self.show(_checks.packed(panels, dtype), _checks.packed(sums), count)
        return 0

    cdef int show(self, cnp.ndarray panels, cnp.ndarray sums, Py_ssize_t count) except -1:
        """Point the queries at these arrays, in one step."""
        _former = self.panels, self.sums  # freeing an array might let another thread in
        with cython.critical_section(self):
            self.panels = panels
            self.sums = sums
            self.rows.data = panels.data
            self.rows.sums = <const float*>sums.data
            self.rows.count = count
        return 0

    cdef tuple snapshot(self, Rows* rows):
        """Describe the rows as they are now, and return their panels and sums, which `add` may soon replace."""
        with cython.critical_section(self):
            rows[0] = self.rows
            return self.panels, self.sums

    cdef int make_room(self, Py_ssize_t panel_count) except -1:
        """Grow by half at a time, so that each row is copied only a few times in all."""
        if panel_count <= len(self.panel_room):
            return 0
        panels, sums = empty_panels(panel_count + panel_count // 2, self.rows.bins, self.panels.dtype)
        panels[: len(self.panels)] = self.panels
        sums[: len(self.sums)] = self.sums
        self.panel_room = panels
        self.sum_room = sums
        return 0

    cdef int fill_last_panel(self, cnp.ndarray y) except -1:
        """Put rows into the free places of the last panel, which queries do not heed."""
        cdef Py_ssize_t count = self.rows.count
        cdef Py_ssize_t place = count % PANEL
        cdef Py_ssize_t added = len(y)
        if added == 0:
            return 0
        panels, sums = empty_panels(1, self.rows.bins, self.panels.dtype)
        pack_in_chunks(y, "rows", self.rows, panels, sums)
        self.panel_room[count // PANEL, :, place : place + added] = panels[0, :, :added]
        self.sum_room[count : count + added] = sums[:added]
        return 0

    def add(self, rows):
        """Store more rows after those that are there.

        The time is in proportion to the new rows. Only the first call, and each that has outgrown the room by
        half, also copies the stored ones. If a row is refused, none is added.

        Parameters
        ----------
        rows : array_like, shape (n, bins)

        Examples
        --------
        >>> from aia_core import Gallery
        >>> gallery = Gallery([[0], [9]], "l1")
        >>> gallery.add([[5]])
        >>> gallery.pairwise([[4]]).tolist()
        [[4.0, 5.0, 1.0]]
        """
        cdef cnp.ndarray y = as_rows(rows, "rows", "(n, bins)", self.metric)
        cdef Py_ssize_t count, used, needed, free
        if y.shape[1] != self.rows.bins:
            raise ValueError(f"rows has {y.shape[1]} columns but the gallery has {self.rows.bins}")
        with self.adding:
            check_storable(y, "rows", self.rows.metric, self.panels.dtype)
            count = self.rows.count + len(y)
            used = len(self.panels)
            needed = divide_up(count, PANEL)
            free = used * PANEL - self.rows.count
            self.make_room(needed)
            panels = self.panel_room[:needed]
            sums = self.sum_room[: needed * PANEL]
            self.fill_last_panel(y[:free])
            pack_in_chunks(y[free:], "rows", self.rows, panels[used:], sums[used * PANEL :])
            self.show(panels, sums, count)

    @property
    def shape(self):
        """The shape of `y`, (m, bins)."""
        return self.rows.count, self.rows.bins

    @property
    def _address(self):
        return <size_t>&self.rows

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
        queries = as_rows(x, "x", "(n, bins)", self.metric)
        cdef Rows stored
        _held = self.snapshot(&stored)
        return all_distances(queries, None, stored, out)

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
        queries = as_rows(x, "x", "(n, bins)", self.metric)
        cdef Rows stored
        _held = self.snapshot(&stored)
        return least_distances(queries, None, stored, k, out)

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
        cdef Rows stored
        panels, _ = self.snapshot(&stored)
        index = _checks.indices(rows, "rows", np.shape(rows), stored.count)
        panel = index // <int>PANEL
        place = index % <int>PANEL
        return panels[panel, :, place].astype(np.float32)

    def state(self):
        """Give what `from_state` needs to rebuild the gallery.

        Returns
        -------
        dict
            Arrays and plain values, which suit every CPU level. The arrays are not copied.
        """
        cdef Rows stored
        panels, sums = self.snapshot(&stored)
        return {
            "panels": panels,
            "sums": sums,
            "rows": stored.count,
            "metric": self.metric,
            "eps": stored.eps,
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

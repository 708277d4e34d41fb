"""VLFeat through ctypes, with its buffers reused between calls."""

import ctypes
from ctypes import POINTER, c_double, c_float, c_int, c_size_t, c_ssize_t, c_void_p
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

_vl = ctypes.CDLL(str(Path(__file__).parent / ".peers" / "vlfeat" / "lib" / "libvl.so"))
L1, L2, CHI2 = range(3)
_FLOAT, _IMPROVED, _SQUARE_ROOT, _CONTINUED_AND_TURNED = 1, 3, 2, 5


class _Filter(ctypes.Structure):
    _fields_ = (
        ("sizes_and_geometry", c_int * 13),
        ("flat_window", c_int),
        ("window_size", c_double),
        ("count", c_int),
        ("length", c_int),
        ("frames", POINTER(c_double)),
        ("descriptors", POINTER(c_float)),
    )


_vl.vl_dsift_new_basic.restype = POINTER(_Filter)
for _name in "get_vector_comparison_function_f", "kmeans_new", "gmm_new":
    getattr(_vl, f"vl_{_name}").restype = c_void_p
_vl.vl_set_num_threads(c_size_t(1))


def _pointer(array: NDArray[np.float32]) -> c_void_p:
    assert array.dtype == np.float32 and array.flags.c_contiguous
    return c_void_p(array.ctypes.data)


class DenseSift:
    """``vl_dsift`` with a flat window, for planes of one shape."""

    def __init__(
        self, shape: tuple[int, ...], step: int, offset: tuple[int, int] = (0, 0), size: int = 4
    ) -> None:
        height, width = shape
        self.filter = _vl.vl_dsift_new_basic(width, height, step, size)
        self.filter.contents.flat_window = 1
        self.filter.contents.sizes_and_geometry[4:6] = offset[::-1]  # the lower bounds; the setter is inline
        _vl._vl_dsift_update_buffers(self.filter)

    def __call__(self, plane: NDArray[np.float32]) -> None:
        _vl.vl_dsift_process(self.filter, _pointer(plane))

    def descriptors(self) -> NDArray[np.uint8]:
        values = np.ctypeslib.as_array(self.filter.contents.descriptors, (self.filter.contents.count, 128))
        return np.minimum(512 * values, 255).astype(np.uint8)

    def __del__(self) -> None:
        _vl.vl_dsift_delete(self.filter)


class Phow:
    """``vl_phow``, which is MATLAB, from the C functions that it calls."""

    def __init__(self, shape: tuple[int, ...], step: int) -> None:
        self.turned, self.blurred = np.empty((2, *shape), np.float32)
        self.scales = {
            size: DenseSift(shape, step, (3 * (10 - size) // 2,) * 2, size) for size in (4, 6, 8, 10)
        }
        for scale in self.scales.values():
            scale.filter.contents.window_size = 1.5

    def __call__(self, plane: NDArray[np.float32]) -> None:
        for size, scale in self.scales.items():
            reach = int(np.ceil(size / 1.5))
            taps = np.exp(-0.5 * (np.arange(-reach, reach + 1, dtype=np.float32) * 6 / size) ** 2)
            taps /= taps.sum()
            for source, target, sides in (
                (plane, self.turned, plane.shape),
                (self.turned, self.blurred, plane.shape[::-1]),
            ):
                height, width = map(c_size_t, sides)
                span = c_ssize_t(-reach), c_ssize_t(reach)
                _vl.vl_imconvcol_vf(
                    _pointer(target),
                    height,
                    _pointer(source),
                    width,
                    height,
                    width,
                    _pointer(taps),
                    *span,
                    1,
                    _CONTINUED_AND_TURNED,
                )
            scale(self.blurred)

    def descriptors(self) -> NDArray[np.uint8]:
        return np.vstack([scale.descriptors() for scale in self.scales.values()])

    def norms(self) -> NDArray[np.float64]:
        filters = (scale.filter.contents for scale in self.scales.values())
        return np.concatenate([np.ctypeslib.as_array(each.frames, (each.count, 4))[:, 3] for each in filters])


class Vlad:
    """``vl_kmeans_quantize`` and ``vl_vlad_encode``, for n descriptors."""

    def __init__(self, centroids: NDArray[np.float32], n: int) -> None:
        self.centroids, self.kmeans = centroids, c_void_p(_vl.vl_kmeans_new(_FLOAT, L2))
        self.length, self.size = map(c_size_t, centroids.shape[::-1])
        _vl.vl_kmeans_set_centers(self.kmeans, _pointer(centroids), self.length, self.size)
        self.words, self.out = np.empty(n, np.uint32), np.empty(centroids.size, np.float32)
        self.shares = np.zeros((n, len(centroids)), np.float32)

    def __call__(self, rows: NDArray[np.float32]) -> NDArray[np.float32]:
        data, n = _pointer(rows), c_size_t(len(rows))
        _vl.vl_kmeans_quantize(self.kmeans, c_void_p(self.words.ctypes.data), None, data, n)
        self.shares[:] = 0
        self.shares[np.arange(len(rows)), self.words] = 1
        _vl.vl_vlad_encode(
            _pointer(self.out),
            _FLOAT,
            _pointer(self.centroids),
            self.length,
            self.size,
            data,
            n,
            _pointer(self.shares),
            _SQUARE_ROOT,
        )
        return self.out


def mixture(rows: NDArray[np.float32], size: int, iterations: int) -> list[NDArray[np.float64]]:
    """Means, variances and weights from ``vl_gmm_cluster``, with its default start."""
    model = c_void_p(_vl.vl_gmm_new(_FLOAT, c_size_t(rows.shape[1]), c_size_t(size)))
    _vl.vl_gmm_set_max_num_iterations(model, c_size_t(iterations))
    _vl.vl_gmm_cluster(model, _pointer(rows), c_size_t(len(rows)))
    found = []
    for name, shape in {
        "means": (size, rows.shape[1]),
        "covariances": (size, rows.shape[1]),
        "priors": (size,),
    }.items():
        getter = getattr(_vl, f"vl_gmm_get_{name}")
        getter.restype = POINTER(c_float)
        found.append(np.ctypeslib.as_array(getter(model), shape).astype(float))
    _vl.vl_gmm_delete(model)
    return found


def compare(
    kind: int, x: NDArray[np.float32], y: NDArray[np.float32], out: NDArray[np.float32]
) -> NDArray[np.float32]:
    """Fill `out`, (len(x), len(y)), using VLFeat's vector code."""
    function = c_void_p(_vl.vl_get_vector_comparison_function_f(kind))
    _vl.vl_eval_vector_comparison_on_all_pairs_f(
        _pointer(out),
        c_size_t(x.shape[1]),
        _pointer(y),
        c_size_t(len(y)),
        _pointer(x),
        c_size_t(len(x)),
        function,
    )
    return out


def fisher(rows: NDArray[np.float32], mixture: tuple, out: NDArray[np.float32]) -> NDArray[np.float32]:
    """Fill `out` with the improved Fisher vector."""
    means, variances, weights = map(_pointer, mixture)
    length, size, count = map(c_size_t, (rows.shape[1], len(mixture[0]), len(rows)))
    _vl.vl_fisher_encode(
        _pointer(out), _FLOAT, means, length, size, variances, weights, _pointer(rows), count, _IMPROVED
    )
    return out

"""VLFeat through ctypes, with its buffers reused between calls."""

import ctypes
from ctypes import POINTER, c_double, c_float, c_int, c_size_t, c_void_p
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

_vl = ctypes.CDLL(str(Path(__file__).parent / ".peers" / "vlfeat" / "lib" / "libvl.so"))
_FLOAT, _CHI2, _IMPROVED = 1, 2, 3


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
_vl.vl_get_vector_comparison_function_f.restype = c_void_p
_vl.vl_set_num_threads(c_size_t(1))


def _pointer(array: NDArray[np.float32]) -> c_void_p:
    assert array.dtype == np.float32 and array.flags.c_contiguous
    return c_void_p(array.ctypes.data)


class DenseSift:
    """``vl_dsift`` with a flat window, for planes of one shape."""

    def __init__(self, shape: tuple[int, ...], step: int, offset: tuple[int, int] = (0, 0)) -> None:
        height, width = shape
        self.filter = _vl.vl_dsift_new_basic(width, height, step, 4)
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


def chi2(x: NDArray[np.float32], y: NDArray[np.float32], out: NDArray[np.float32]) -> NDArray[np.float32]:
    """Fill `out`, (len(x), len(y)), using VLFeat's vector code."""
    function = c_void_p(_vl.vl_get_vector_comparison_function_f(_CHI2))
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

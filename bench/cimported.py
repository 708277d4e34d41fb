"""Times primitives through cimport beside the Python call, on small and large inputs."""

import importlib
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import aia_core
from bench.common import duration, interleaved, print_row, print_table
from bench.inputs import descriptors, histograms, photo

TIMES = 20


def calls() -> Iterator[tuple[str, str, Callable[..., Any], tuple[Any, ...]]]:
    for rows in 16, 4500:
        x, y = histograms(48, True)[-1:], histograms(48, True)[:rows]
        yield "pairwise", f"1 × {rows:,} × 48", partial(aia_core.pairwise, x, y), (x, y)
    for width, height in (32, 32), (640, 480):
        plane = photo(width, height).mean(2, dtype=np.float32)
        for name in "dense_sift", "phow":
            yield name, f"{width}×{height}", partial(getattr(aia_core, name), plane), (plane,)
    quantizer = aia_core.Quantizer(descriptors(1)[-6400::100])
    for n in 20, 20_000:
        rows = descriptors(1)[:n]
        arguments = rows, quantizer.centroids, np.empty(n, np.longlong)
        yield "vlad", f"{n:,} × 128, 64 centroids", partial(aia_core.vlad, rows, quantizer), arguments


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        source = shutil.copy(Path(__file__).with_name("c_calls.pyx"), folder)
        subprocess.run(
            [sys.executable, "-m", "Cython.Build.Cythonize", "-qi", source], check=True, capture_output=True
        )
        sys.path.append(folder)
        compiled = importlib.import_module("c_calls")
    print_table(["Primitive", "Input", "Python", "cimport"], [])
    for name, inputs, call, arguments in calls():
        expected = found[1] if isinstance(found := call(), tuple) else found
        repeated = partial(getattr(compiled, name), TIMES, *arguments, out := np.zeros_like(expected))
        from_python, from_c = interleaved(partial(call, out=expected), repeated)
        assert np.array_equal(out, expected)
        print_row(name, inputs, duration(from_python), duration(from_c / TIMES))


if __name__ == "__main__":
    main()

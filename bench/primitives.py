"""Times each primitive against its peers on one thread, at the best CPU level and with all at AVX2."""

import os
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import click
import cv2
import numkong
import numpy as np
from threadpoolctl import threadpool_limits

import aia_core
from bench import cases, cimported, inputs
from bench.common import duration, interleaved, machine, print_row, print_table, seconds_of


def multiply_adds_per_second() -> float:
    square = np.ones((1024, 1024), np.float32)
    return 1024**3 / interleaved(partial(np.matmul, square, square, out=square.copy()))[0]


def measure(case: inputs.Case, peak: float) -> tuple[str, float]:
    """Print the case's row, and return its fastest peer and the ratio to that."""
    assert case.error <= case.allowed, f"{case.primitive}, {case.inputs}: disagrees by {case.error}"
    values = case.reads.reshape(-1).view(np.uint8)
    # A peer that is far behind on a first try is not timed again.
    tried = {name: seconds_of(call) for name, call in case.peers.items()}
    peers = {name: case.peers[name] for name in tried if tried[name] < 3 * min(tried.values())}
    ours, reading, *times = interleaved(case.ours, values.max, *peers.values())
    peer, name = min(zip(times, peers, strict=True))
    limit, kind = max((reading, "read"), (case.operations / peak, "FMA"))
    print_row(
        case.primitive,
        case.inputs,
        duration(ours),
        name,
        duration(peer),
        f"{peer / ours:.1f}×",
        f"{case.error:.1g}",
        f"{limit / ours:.0%} of {kind}",
    )
    return name, peer / ours


def two_threads() -> None:
    image, rows = inputs.photo(640, 480), inputs.histograms(333, False)
    calls = {
        "dense_sift": partial(aia_core.dense_sift, image[..., 1], 4),
        "histogram": partial(aia_core.histogram, inputs.photo(1920, 1080)),
        "pairwise": partial(aia_core.pairwise, rows[:100], rows),
        "quantize": partial(aia_core.quantize, inputs.descriptors(1)[:5000], inputs.descriptors(1)[-512:]),
    }
    print_table(["Two threads", "Throughput"], [])
    with ThreadPoolExecutor(2) as pool:
        for name, call in calls.items():

            def work(_: int = 0, call: partial = call) -> None:
                for _ in range(20):
                    call()

            one, two = interleaved(work, lambda work=work: list(pool.map(work, range(2))), seconds=2)
            print_row(name, f"{2 * one / two:.2f}×")


@click.command(help=__doc__)
@click.argument("groups", nargs=-1, type=click.Choice(list(cases.GROUPS)))
def main(groups: tuple[str, ...]) -> None:
    cv2.setNumThreads(1)
    threadpool_limits(1)
    for capability in (
        () if aia_core.cpu_level() == "avx512" else ("alder", "skylake", "icelake", "genoa", "turin")
    ):
        numkong.disable_capability(capability)
    peak, ratios, peers = multiply_adds_per_second(), defaultdict(list), defaultdict(set)
    print(f"\n{machine()}; BLAS does {peak / 1e9:.0f} G float32 multiply-adds a second")
    print_table(["Primitive", "Input", "Time", "Peer", "Its time", "Ratio", "Error", "Share of limit"], [])
    for group in groups or cases.GROUPS:
        for case in cases.GROUPS[group]():
            name, ratio = measure(case, peak)
            ratios[case.primitive].append(ratio)
            peers[case.primitive].add(name)
    summary = (
        (name, ", ".join(sorted(peers[name])), *(f"{r:.1f}×" for r in np.percentile(found, [0, 50, 100])))
        for name, found in ratios.items()
    )
    print_table(["Primitive", "Fastest peer", "Worst", "Median", "Best"], summary)
    if not groups:
        two_threads()
        cimported.main()
    if aia_core.cpu_level() == "avx512":
        without = {
            "AIA_CPU": "avx2",
            "OPENBLAS_CORETYPE": "Haswell",
            "FAISS_OPT_LEVEL": "avx2",
            "FAISS_SIMD_LEVEL": "AVX2",
        }
        without |= {
            "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
            "OPENCV_CPU_DISABLE": "AVX512-SKX",
        }
        subprocess.run([sys.executable, "-m", __spec__.name, *groups], env=os.environ | without, check=True)


if __name__ == "__main__":
    main()

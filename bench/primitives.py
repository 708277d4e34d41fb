"""Times each primitive against its peers on one thread, at AVX2 and at the best CPU level."""

import os
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import click
import cv2
import matplotlib.pyplot as plt
import numpy as np
from threadpoolctl import threadpool_limits

import aia_core
from bench import cases
from bench.common import DOCS, duration, interleaved, machine, print_row, print_table


def multiply_adds_per_second() -> float:
    square = np.ones((1024, 1024), np.float32)
    return 1024**3 / interleaved(partial(np.matmul, square, square, out=square.copy()))[0]


def measure(case: cases.Case, peak: float) -> float:
    """Print the case's row and return its ratio."""
    assert case.error <= case.allowed, f"{case.primitive}, {case.inputs}: disagrees by {case.error}"
    values = case.reads.reshape(-1).view(np.uint8)
    ours, peer, reading = interleaved(case.ours, case.peer, values.max)
    peer /= case.peer_share
    limit, kind = max((reading, "read"), (case.operations / peak, "FMA"))
    print_row(
        case.primitive,
        case.inputs,
        duration(ours),
        case.peer_name,
        duration(peer),
        f"{peer / ours:.1f}×",
        f"{case.error:.1g}",
        f"{limit / ours:.0%} of {kind}",
    )
    return peer / ours


def two_threads() -> None:
    image, rows = cases.photo(640, 480), cases.histograms(333, False)
    calls = {
        "dense_sift": partial(aia_core.dense_sift, image[..., 1], 4),
        "histogram": partial(aia_core.histogram, cases.photo(1920, 1080)),
        "pairwise": partial(aia_core.pairwise, rows[:100], rows),
        "quantize": partial(aia_core.quantize, cases.descriptors(1)[:5000], cases.descriptors(1)[-512:]),
    }
    print_table(["Two threads", "Throughput"], [])
    with ThreadPoolExecutor(2) as pool:
        for name, call in calls.items():

            def work(_: int = 0, call: partial = call) -> None:
                for _ in range(20):
                    call()

            one, two = interleaved(work, lambda work=work: list(pool.map(work, range(2))), seconds=2)
            print_row(name, f"{2 * one / two:.2f}×")


def draw(ratios: dict[str, list[float]]) -> None:
    figure, axes = plt.subplots(figsize=(7.5, 0.3 * len(ratios) + 1), layout="constrained")
    for row, found in enumerate(ratios.values()):
        axes.plot(found, [row] * len(found), "o", color="tab:blue", alpha=0.6)
    axes.axvline(1, color="grey")
    axes.set(xscale="log", xlabel="times as fast as the peer (a dot per case)", title=machine())
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.set_yticks(range(len(ratios)), list(ratios))
    axes.invert_yaxis()
    axes.grid(axis="x", which="both", alpha=0.3)
    figure.savefig(DOCS / "primitives.png", dpi=110)


@click.command(help=__doc__)
@click.argument("groups", nargs=-1, type=click.Choice(list(cases.GROUPS)))
@click.option("--chart", is_flag=True, help="Redraw docs/primitives.png.")
def main(groups: tuple[str, ...], chart: bool) -> None:
    cv2.setNumThreads(1)
    threadpool_limits(1)
    peak, ratios = multiply_adds_per_second(), defaultdict(list)
    print(f"\n{machine()}; BLAS does {peak / 1e9:.0f} G float32 multiply-adds a second")
    print_table(["Primitive", "Input", "Time", "Peer", "Its time", "Ratio", "Error", "Share of limit"], [])
    for group in groups or cases.GROUPS:
        for case in cases.GROUPS[group]():
            ratios[f"{case.primitive} / {case.peer_name}"].append(measure(case, peak))
    if not groups:
        two_threads()
    if chart:
        draw(ratios)
    if aia_core.cpu_level() == "avx512":
        subprocess.run(
            [sys.executable, "-m", __spec__.name, *groups], env={**os.environ, "AIA_CPU": "avx2"}, check=True
        )


if __name__ == "__main__":
    main()

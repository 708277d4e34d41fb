"""What the benchmarks share: data, interleaved timing and tables."""

import os
import re
import statistics
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from aia_core._dispatch import LEVEL

DATA = Path(os.environ.get("AIA_DATA", Path(__file__).parents[2] / "shared" / "data"))
DOCS = Path(__file__).parents[1] / "docs"


def interleaved(*calls: Callable[[], object], seconds: float = 0.5) -> list[float]:
    """The median seconds of each call. They take turns, so that all meet the same noise."""
    repeats = [max(1, int(0.01 / seconds_of(call))) for call in calls]
    samples: list[list[float]] = [[] for _ in calls]
    end = time.perf_counter() + seconds
    while len(samples[0]) < 3 or time.perf_counter() < end:
        for call, count, found in zip(calls, repeats, samples, strict=True):
            found.append(seconds_of(call, count))
    return [statistics.median(found) for found in samples]


def seconds_of(call: Callable[[], object], repeats: int = 1) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    return (time.perf_counter() - start) / repeats


def duration(seconds: float) -> str:
    scale, unit = (1e6, "µs") if seconds < 0.9995e-3 else (1e3, "ms") if seconds < 0.9995 else (1, "s")
    return f"{seconds * scale:.3g} {unit}"


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{model[1] if model else 'unknown CPU'}, {os.cpu_count()} cores, level {LEVEL}"


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print()
    print_row(*header)
    print("|" + "---|" * len(header))
    for row in rows:
        print_row(*row)

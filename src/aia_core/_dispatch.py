"""Picks the kernel level once, before any kernel is imported."""

import importlib
import os
from types import ModuleType

from aia_core._cpu import supported_levels

LEVELS = ("baseline", "dotprod", "avx2", "avx512bw", "avx512")
# These levels only multiply bytes faster, so they have only the jobs that do so, as in _kernels/meson.build.
BYTE_JOBS = {"dotprod": ("network", "quantize"), "avx512": ("distance", "network", "quantize")}


def _choose_level() -> str:
    """Return the best level that the processor supports and ``AIA_CPU`` allows."""
    cap = os.environ.get("AIA_CPU", "").strip().lower() or LEVELS[-1]
    if cap not in LEVELS:
        raise ValueError(f"AIA_CPU is {cap!r}; use one of {', '.join(LEVELS)}, or unset it")
    allowed = LEVELS[: LEVELS.index(cap) + 1]
    usable = [level for level in supported_levels() if level in allowed]
    return usable[-1]


LEVEL = _choose_level()


def cpu_level() -> str:
    """Name the instruction set that the kernels use.

    It is the best one that the processor supports, capped by the environment variable ``AIA_CPU`` as it
    stood when `aia_core` was imported.

    Returns
    -------
    str
        ``"baseline"``, ``"avx2"`` (with FMA) or ``"avx512"`` (with or without VNNI); on ARM
        ``"baseline"``, which is NEON, or ``"dotprod"``.

    Examples
    --------
    >>> from aia_core import cpu_level
    >>> cpu_level() in ("baseline", "dotprod", "avx2", "avx512")
    True
    """
    return "avx512" if LEVEL == "avx512bw" else LEVEL


def kernel_module(job: str) -> ModuleType:
    """Import a job's kernel, as it was built for the chosen level."""
    level = LEVEL
    if level in BYTE_JOBS and job not in BYTE_JOBS[level]:
        level = LEVELS[LEVELS.index(level) - 1]
    return importlib.import_module(f"aia_core._kernels.{job}_{level}")


def loops_address(job: str) -> int:
    """Return the address of a job's table of loops (see ``_kernels/loops.pxd``)."""
    return kernel_module(job).address

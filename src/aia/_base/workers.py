"""Runs independent tasks on threads or on the caller's executor, in order, with a progress bar."""

import math
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from aia._base.options import check_range

Item = TypeVar("Item")
Result = TypeVar("Result")


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(min([cores, *map(math.ceil, _cpu_quotas())]), 1)


@cache
def _cpu_quotas(root: Path = Path("/")) -> list[float]:
    """In cores: of the process's control groups and those above them, in both of Linux's versions."""
    quotas = []
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            names = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
            own = Path(path.lstrip("/"))
            for group in [own, *own.parents] if not controllers or "cpu" in controllers.split(",") else []:
                folder = root / "sys/fs/cgroup" / ("cpu" if controllers else "") / group
                with suppress(OSError, ValueError):  # no such file, or "max"
                    quota, period = map(int, " ".join((folder / name).read_text() for name in names).split())
                    quotas.append(quota / period)
    return [quota for quota in quotas if quota > 0]


def batches(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    source = iter(items)
    return iter(lambda: list(islice(source, size)), [])


def one_blas_thread() -> AbstractContextManager[Any]:
    """Tasks bring the threads. BLAS's own would exceed `jobs`, and make rounding depend on their number."""
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be limited)
    from threadpoolctl import threadpool_limits

    return threadpool_limits(1)


@dataclass
class Workers:
    jobs: int | None = None
    progress: bool = False
    executor: Executor | None = None
    pools: list[ThreadPoolExecutor] | None = None  # within `for_one_call`

    def __post_init__(self) -> None:
        if self.jobs is not None:
            check_range("jobs", self.jobs, 1, whole=True)

    @property
    def count(self) -> int:
        return self.jobs or usable_cores()

    @contextmanager
    def for_one_call(self, executor: Executor | None = None) -> Iterator["Workers"]:
        """Workers whose threads have all ended once the block is left, however that happens."""
        pools: list[ThreadPoolExecutor] = []
        try:
            yield Workers(self.jobs, self.progress, executor, pools)
        finally:
            for pool in pools:
                pool.shutdown(cancel_futures=True)

    def map(self, task: Callable[[Item], Result], items: Iterable[Item], title: str = "") -> Iterator[Result]:
        """Run tasks that share this process's memory."""
        size = len(items) if isinstance(items, Sized) else None
        return self.track(self._run(task, items, None, size), title, size)

    def spread(self, task: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Run tasks that can be pickled, on the executor if there is one."""
        executor = self.executor
        if type(executor).__module__.startswith("distributed."):  # from a Dask client's get_executor
            from aia._base.cluster import ClusterExecutor

            executor = ClusterExecutor(executor)
        return self._run(task, items, executor, len(items) if isinstance(items, Sized) else None)

    def track(self, items: Iterable[Item], title: str, total: int | None = None) -> Iterator[Item]:
        if not (self.progress and title):
            return iter(items)
        from tqdm import tqdm

        return iter(tqdm(items, title, total, leave=False, disable=None, delay=0.3))

    def _run(
        self,
        task: Callable[[Item], Result],
        items: Iterable[Item],
        executor: Executor | None,
        size: int | None,
    ) -> Iterator[Result]:
        if executor is None and (self.count == 1 or size == 1):
            yield from map(task, items)
            return
        pending: deque[Future[Result]] = deque()
        pool = executor or ThreadPoolExecutor(self.count)
        if isinstance(pool, ThreadPoolExecutor) and executor is None and self.pools is not None:
            self.pools.append(pool)
        in_flight, abandoned = 2 * getattr(pool, "_max_workers", self.count), False
        try:
            for item in items:
                pending.append(pool.submit(task, item))
                if len(pending) > in_flight:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        except GeneratorExit:
            abandoned = True
            raise
        finally:
            for future in pending:
                future.cancel()
            if executor is None:
                # The garbage collector may close this on any thread, even one that a task is waiting for.
                pool.shutdown(wait=not abandoned)

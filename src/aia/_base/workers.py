"""Runs independent tasks on threads or on the caller's executor, in order, with a progress bar."""

import math
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

from aia._base.options import check_range


def usable_cores() -> int:
    """Count the cores that the process may use, within its container's quota."""
    return min([os.process_cpu_count() or 1, *map(math.ceil, _cpu_quotas())])


@cache
def _cpu_quotas(root: Path = Path("/")) -> list[float]:
    """Return the quotas, in cores, of the process's control groups and of those above them."""
    quotas = []
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            for files in _quota_files(root / "sys/fs/cgroup", line):
                with suppress(OSError, ValueError):  # no such file, or "max"
                    quota, period = " ".join(file.read_text() for file in files).split()
                    quotas.append(int(quota) / int(period))
    return [quota for quota in quotas if quota > 0]


def _quota_files(mount: Path, line: str) -> Iterator[list[Path]]:
    """Yield the files with the quota and period of a group, and of each above it."""
    _, controllers, path = line.split(":", 2)
    own = Path(path.lstrip("/"))
    for group in own, *own.parents:
        if not controllers:  # version 2
            yield [mount / group / "cpu.max"]
        elif "cpu" in controllers.split(","):
            yield [mount / "cpu" / group / name for name in ("cpu.cfs_quota_us", "cpu.cfs_period_us")]


def known_length(items: Iterable[Any]) -> int | None:
    return len(items) if isinstance(items, Sized) else None


def batches[Item](items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    source = iter(items)
    while batch := list(islice(source, size)):
        yield batch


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
    pools: set[ThreadPoolExecutor] = field(default_factory=set)  # that may still have threads

    def __post_init__(self) -> None:
        if self.jobs is not None:
            check_range("jobs", self.jobs, 1, whole=True)

    @property
    def count(self) -> int:
        return self.jobs or usable_cores()

    def __reduce__(self) -> tuple[Any, ...]:
        return Workers, (self.jobs, self.progress)

    @contextmanager
    def for_one_call(self, executor: Executor | None = None) -> Iterator[Workers]:
        """Give workers whose threads have all ended once the block is left, however that happens."""
        workers = Workers(self.jobs, self.progress, executor)
        try:
            yield workers
        finally:
            for pool in list(workers.pools):
                pool.shutdown(cancel_futures=True)

    def map[Item, Result](
        self, task: Callable[[Item], Result], items: Iterable[Item], title: str = ""
    ) -> Iterator[Result]:
        """Run tasks that share this process's memory."""
        return self.track(self._on_threads(task, items), title, known_length(items))

    def spread[Item, Result](self, task: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Run tasks that can be pickled, on the executor if there is one."""
        executor = self.executor
        if executor is None:
            return self._on_threads(task, items)
        if type(executor).__module__.startswith("distributed."):  # from a Dask client's get_executor
            from aia._base.cluster import ClusterExecutor

            executor = ClusterExecutor(executor)
        return _in_order(executor, getattr(executor, "_max_workers", self.count), task, items)

    def track[Item](self, items: Iterable[Item], title: str, total: int | None = None) -> Iterator[Item]:
        if not (self.progress and title):
            return iter(items)
        from aia._base.progress import ProgressBar

        return iter(ProgressBar(items, title, total, leave=False, disable=None, delay=0.3))

    def _on_threads[Item, Result](
        self, task: Callable[[Item], Result], items: Iterable[Item]
    ) -> Iterator[Result]:
        if self.count == 1 or known_length(items) == 1:
            yield from map(task, items)
            return
        pool = ThreadPoolExecutor(self.count)
        self.pools.add(pool)
        try:
            yield from _in_order(pool, self.count, task, items)
        except GeneratorExit:
            # The garbage collector may close this on any thread, even one that a task is waiting for.
            pool.shutdown(wait=False)
            raise
        except BaseException:
            self._end(pool)
            raise
        self._end(pool)

    def _end(self, pool: ThreadPoolExecutor) -> None:
        pool.shutdown()
        self.pools.discard(pool)


def _in_order[Item, Result](
    executor: Executor, worker_count: int, task: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    """Yield the results in order, with at most two tasks in flight for each worker."""
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(executor.submit(task, item))
            if len(pending) > 2 * worker_count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()

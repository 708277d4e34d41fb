"""Runs independent tasks on threads or on the caller's executor, in order, with a progress bar."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

from aia._base.options import check_range

Item = TypeVar("Item")
Result = TypeVar("Result")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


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

    def __post_init__(self) -> None:
        if self.jobs is not None:
            check_range("jobs", self.jobs, 1, whole=True)

    @property
    def count(self) -> int:
        return self.jobs or usable_cores()

    def map(self, task: Callable[[Item], Result], items: Iterable[Item], title: str = "") -> Iterator[Result]:
        """Run tasks that share this process's memory."""
        size = len(items) if isinstance(items, Sized) else None
        return self.track(self._run(task, items, None, size), title, size)

    def spread(self, task: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Run tasks that can be pickled, on the executor if there is one."""
        executor = self.executor
        if type(executor).__module__.startswith("distributed."):  # from a Dask client's get_executor
            from aia._base.cluster import ClusterExecutor

            executor = ClusterExecutor(executor._client)  # type: ignore[union-attr]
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
        with ExitStack() as stack:
            pool = executor or stack.enter_context(ThreadPoolExecutor(self.count))
            stack.callback(lambda: [future.cancel() for future in pending])
            in_flight = 2 * getattr(pool, "_max_workers", self.count)
            for item in items:
                pending.append(pool.submit(task, item))
                if len(pending) > in_flight:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()

"""Forked workers for long runs. Threads would wait for each other during the Python part of each image."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from typing import Any

from aia.images import reading

_inherited: list[Callable[..., Any]] = []


def _start(task: Callable[..., Any], large_image_lock: Any) -> None:
    def end_with_parent() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()
    reading.large_image_lock = large_image_lock
    _inherited.append(task)


def _call(*arguments: Any) -> Any:
    return _inherited[0](*arguments)


class Forks(Executor):
    """Runs one function, which the workers inherit, with its model, when the first task comes."""

    def __init__(self, jobs: int) -> None:
        self._max_workers = jobs
        self.pool: ProcessPoolExecutor | None = None

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        if self.pool is None:
            context = multiprocessing.get_context("fork")
            self.pool = ProcessPoolExecutor(self._max_workers, context, _start, (fn, context.Lock()))
        return self.pool.submit(_call, *args, **kwargs)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        if self.pool is not None:
            for worker in multiprocessing.active_children():  # Ctrl-C must not wait for their batches
                worker.terminate()
            self.pool.shutdown(cancel_futures=True)

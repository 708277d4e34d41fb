"""Worker threads, for an app inside someone else's process, which is not ours to fork."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from time import monotonic

from aia.annotator import Annotator
from aia.server.labelling import Outcome, Task, label
from aia.server.limits import Limits
from aia.server.pool import Job, WorkerPool


class ThreadPool(WorkerPool):
    """A pool of threads, tied to no event loop. Each outcome goes to the loop that submitted its job."""

    def __init__(self, model: Annotator, size: int, limits: Limits) -> None:
        super().__init__(model.info(), size, limits)
        self._model = model
        self._executor = ThreadPoolExecutor(size, "aia")
        self._lock = threading.Lock()  # It guards the queue and the count of busy threads.
        self._busy_threads = 0

    def has_workers(self) -> bool:
        return True

    def submit(self, job: Job) -> None:
        loop = asyncio.get_running_loop()
        # A timer may fire one tick of the clock early, and the job must have expired by then.
        timer = loop.call_later(self.limits.wait_seconds + 0.02, self._expire)
        job.on_done = _called_in_loop(job.on_done, loop, timer)
        with self._lock:
            self.queue.add(job)
            if self._busy_threads < self.size:
                self._executor.submit(self._work)
                self._busy_threads += 1

    def withdraw(self, job: Job) -> None:
        with self._lock:
            self.queue.remove(job)

    def _expire(self) -> None:
        with self._lock:
            self.queue.expire()

    def _work(self) -> None:
        while batch := self._next_batch():
            started = monotonic()
            tasks = [Task(b"".join(job.pieces), job.options) for job in batch]
            outcomes = label(self._model, tasks, self.limits.pixels)
            self.queue.record_time(batch, monotonic() - started)
            for job, outcome in zip(batch, outcomes, strict=True):
                job.on_done(outcome)

    def _next_batch(self) -> list[Job]:
        """Return the calling thread's next jobs. If there are none, it counts as idle from now on."""
        with self._lock:
            if self.queue:
                return self.queue.next_batch()
            self._busy_threads -= 1
            return []


def _called_in_loop(
    on_done: Callable[[Outcome], None], loop: asyncio.AbstractEventLoop, timer: asyncio.TimerHandle
) -> Callable[[Outcome], None]:
    """Return a function for any thread, which has the loop cancel the timer and call `on_done`."""

    def finish(outcome: Outcome) -> None:
        timer.cancel()
        on_done(outcome)

    def hand_over(outcome: Outcome) -> None:
        with suppress(RuntimeError):  # The loop has been closed.
            loop.call_soon_threadsafe(finish, outcome)

    return hand_over

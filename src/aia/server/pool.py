"""A model with the workers that run it, away from the event loop."""

import asyncio
import threading
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from time import monotonic
from typing import NamedTuple

from aia.annotator import Annotator
from aia.server.labelling import Outcome, failed, label
from aia.server.limits import Limits
from aia.server.messages import Headers
from aia.server.options import Options

Done = Callable[[Outcome], None]
# Small images that wait anyway are done together, which saves a tenth of their time and most of the
# hand-overs.
BATCH_SECONDS, BATCH_BYTES = 0.008, 1 << 18


class Job(NamedTuple):
    image: list[bytes]
    size: int
    options: Options
    done: Done
    arrived: float
    suspect: bool = False  # it was in a batch that ended its worker, so it now goes alone


class WorkerPool(ABC):
    def __init__(self, model: Annotator, size: int, limits: Limits) -> None:
        self.model, self.size, self.limits = model, size, limits
        self.requests = 0  # that are using this pool
        self.headers: Headers = ((b"aia-model", model.fingerprint.encode()),) if model.fingerprint else ()
        self.waiting: deque[Job] = deque()
        self.seconds_each = 1.0  # of the last images

    @abstractmethod
    def submit(self, image: list[bytes], options: Options, done: Done) -> None:
        """Images come in pieces, and get a worker in the order of their arrival. `done` is called later."""

    def next_batch(self) -> list[Job]:
        """At most one worker's share of those that wait."""
        waiting = self.waiting
        batch = [waiting.popleft()]
        room = 0 if batch[0].suspect else BATCH_BYTES - batch[0].size
        for _ in range(min(len(waiting) // self.size, int(BATCH_SECONDS / (self.seconds_each + 1e-6)) - 1)):
            if (room := room - waiting[0].size) < 0 or waiting[0].suspect:
                break
            batch.append(waiting.popleft())
        return batch

    def expire(self, now: float) -> None:
        while self.waiting and now > self.waiting[0].arrived + self.limits.wait_seconds:
            self.waiting.popleft().done(
                failed(503, f"no worker was free within {self.limits.wait_seconds:g} s")
            )


class Threads(WorkerPool):
    """For an app inside someone else's process, which is not ours to fork."""

    def __init__(self, model: Annotator, size: int, limits: Limits) -> None:
        super().__init__(model, size, limits)
        self._threads, self._lock, self._working = ThreadPoolExecutor(size, "aia"), threading.Lock(), 0

    def submit(self, image: list[bytes], options: Options, done: Done) -> None:
        loop = asyncio.get_running_loop()
        timer = loop.call_later(self.limits.wait_seconds + 0.01, self._expire)

        def finish(outcome: Outcome) -> None:
            timer.cancel()
            done(outcome)

        def hand_over(outcome: Outcome) -> None:
            with suppress(RuntimeError):  # the loop has been closed
                loop.call_soon_threadsafe(finish, outcome)

        with self._lock:
            self.waiting.append(Job(image, sum(map(len, image)), options, hand_over, monotonic()))
            if self._working < self.size:
                self._working += 1
                self._threads.submit(self._work)

    def _expire(self) -> None:
        with self._lock:
            self.expire(monotonic())

    def _work(self) -> None:
        while True:
            with self._lock:
                if not self.waiting:
                    self._working -= 1
                    return
                batch, start = self.next_batch(), monotonic()
            outcomes = label(
                self.model, [(b"".join(job.image), job.options) for job in batch], self.limits.pixels
            )
            self.seconds_each = (monotonic() - start) / len(batch)
            for job, outcome in zip(batch, outcomes, strict=True):
                job.done(outcome)

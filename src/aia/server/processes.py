"""Worker processes, forked once the model is loaded and warm, so that they share it and start at once.

They have their own interpreter locks, and a decoder that crashes or hangs costs one image. A pool of the
standard library would pass each image through two more threads, and break as a whole when one process dies.
"""

import asyncio
import marshal
import os
import signal
from collections import deque
from contextlib import suppress
from time import monotonic
from typing import NamedTuple

from aia.annotator import Annotator
from aia.server.labelling import Outcome, failed
from aia.server.limits import Limits
from aia.server.options import Options
from aia.server.pool import Done, WorkerPool
from aia.server.worker import LENGTH, fork_worker, framed

# Small images that wait anyway travel together: waking a process costs a tenth of such an image.
BATCH_SECONDS, BATCH_BYTES = 0.008, 1 << 18


class Job(NamedTuple):
    image: list[bytes]
    size: int
    options: Options
    done: Done
    arrived: float
    suspect: bool = False  # it was in a batch that ended its worker, so it now goes alone


class Worker(asyncio.Protocol):
    transport: asyncio.Transport

    def __init__(self, pool: "Processes") -> None:
        self.pool, self.answer = pool, b""
        self.batch: list[Job] = []
        self.started, self.tidy = monotonic(), True
        self.pid, channel = fork_worker(pool.model, pool.limits.pixels)
        self.connecting = asyncio.ensure_future(pool.loop.connect_accepted_socket(lambda: self, channel))

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self.transport = transport
        self.pool.offer(self)

    def take(self, batch: list[Job]) -> None:
        self.batch, self.started, self.tidy = batch, monotonic(), False
        pieces = [framed([(tuple(job.options), job.size) for job in batch])]
        for job in batch:
            pieces += job.image
        self.transport.writelines(pieces)

    def data_received(self, data: bytes) -> None:
        self.answer += data
        if (
            len(self.answer) > LENGTH.size
            and len(self.answer) == LENGTH.size + LENGTH.unpack_from(self.answer)[0]
        ):
            batch, outcomes = self.batch, marshal.loads(self.answer[LENGTH.size :])
            self.batch, self.answer = [], b""
            if batch:
                self.pool.seconds_each = (monotonic() - self.started) / len(batch)
                self.pool.offer(self)
            for job, outcome in zip(batch, outcomes, strict=False):
                job.done(outcome)

    def connection_lost(self, exc: Exception | None) -> None:
        self.pool.lose(self, failed(422, "the worker ended while it had this image"))

    def end(self) -> None:
        os.kill(self.pid, signal.SIGKILL)
        os.waitpid(self.pid, 0)  # its socket then closes by itself


class Processes(WorkerPool):
    """Make it inside the running loop, and call `sweep` a few times a second."""

    def __init__(self, model: Annotator, size: int, limits: Limits) -> None:
        super().__init__(model, size, limits)
        self.loop, self.seconds_each = asyncio.get_running_loop(), 1.0
        self.waiting: deque[Job] = deque()
        self.idle: list[Worker] = []
        self.workers: list[Worker] = []
        try:
            self._hire()
        except OSError:
            self.end()
            raise

    def submit(self, image: list[bytes], options: Options, done: Done) -> None:
        self.waiting.append(Job(image, sum(map(len, image)), options, done, monotonic()))
        if self.idle:
            self.offer(self.idle.pop())  # the last one used has the warmest caches

    def offer(self, worker: Worker) -> None:
        """It has nothing to do."""
        waiting = self.waiting
        if worker not in self.workers:
            return
        if not waiting:
            self.idle.append(worker)
            return
        batch = [waiting.popleft()]
        room = 0 if batch[0].suspect else BATCH_BYTES - batch[0].size
        for _ in range(min(len(waiting) // self.size, int(BATCH_SECONDS / self.seconds_each) - 1)):
            if (room := room - waiting[0].size) < 0 or waiting[0].suspect:
                break
            batch.append(waiting.popleft())
        worker.take(batch)

    def lose(self, worker: Worker, outcome: Outcome) -> None:
        """`outcome` is for the image that it had. Of several, none is known to be the cause yet."""
        if worker not in self.workers:
            return
        self.workers.remove(worker)
        self.idle = [each for each in self.idle if each is not worker]
        worker.end()
        batch, worker.batch = worker.batch, []
        if len(batch) == 1:
            batch[0].done(outcome)
        else:
            self.waiting.extendleft(
                job._replace(suspect=True, arrived=monotonic()) for job in reversed(batch)
            )

    def sweep(self, now: float) -> None:
        while self.waiting and now > self.waiting[0].arrived + self.limits.wait_seconds:
            self.waiting.popleft().done(self.no_worker)
        for worker in list(self.workers):
            if worker.batch and now > worker.started + self.limits.image_seconds:
                self.lose(worker, failed(422, f"the image took over {self.limits.image_seconds:g} s"))
            elif not (worker.batch or worker.tidy) and now > worker.started + 1:
                worker.tidy = True
                worker.transport.write(framed([]))
        with suppress(OSError):  # no memory for a fork; the next sweep tries again
            self._hire()

    def _hire(self) -> None:
        while len(self.workers) < self.size:
            self.workers.append(Worker(self))

    def end(self) -> None:
        while self.workers:
            self.workers.pop().end()

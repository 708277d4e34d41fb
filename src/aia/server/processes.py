"""Worker processes, forked once the model is loaded and warm, so that they share it and start at once.

They have their own interpreter locks, and a decoder that crashes or hangs costs one image. A pool of the
standard library would pass each image through two more threads, and break as a whole when one process dies.
"""

import asyncio
import marshal
import mmap
import os
import signal
import sys
from contextlib import suppress
from time import monotonic

from aia.annotator import Annotator
from aia.server.labelling import Outcome, failed
from aia.server.limits import Limits
from aia.server.options import Options
from aia.server.pool import Done, Job, WorkerPool
from aia.server.worker import LENGTH, SHARED_BYTES, fork_worker, framed


class Worker(asyncio.Protocol):
    transport: asyncio.Transport

    def __init__(self, pool: "Processes") -> None:
        self.pool, self.answer = pool, b""
        self.batch: list[Job] = []
        self.started, self.tidy = monotonic(), True
        self.shared = mmap.mmap(-1, SHARED_BYTES)
        self.pid, channel = fork_worker(pool.model, self.shared, pool.limits.pixels)
        self.connecting = asyncio.ensure_future(pool.loop.connect_accepted_socket(lambda: self, channel))

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self.transport = transport
        self.pool.offer(self)

    def take(self, batch: list[Job]) -> None:
        self.batch, self.started, self.tidy = batch, monotonic(), False
        pieces = [framed([(tuple(job.options), job.size) for job in batch])]
        self.shared.seek(0)
        for job in batch:
            for piece in job.image:
                (self.shared.write if job.size <= SHARED_BYTES else pieces.append)(piece)
        self.transport.writelines(pieces)

    def give_back_memory(self) -> None:
        self.tidy = True
        self.transport.write(framed([]))
        self.empty_shared()

    def empty_shared(self) -> None:
        if sys.platform == "linux":
            self.shared.madvise(mmap.MADV_REMOVE)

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
        self.empty_shared()  # younger workers have inherited the mapping


class Processes(WorkerPool):
    """Make it inside the running loop, and call `sweep` a few times a second."""

    def __init__(self, model: Annotator, size: int, limits: Limits) -> None:
        super().__init__(model, size, limits)
        self.loop = asyncio.get_running_loop()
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
        if worker not in self.workers:
            return
        if self.waiting:
            worker.take(self.next_batch())
        else:
            self.idle.append(worker)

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
        self.expire(now)
        for worker in list(self.workers):
            if worker.batch and now > worker.started + self.limits.image_seconds:
                self.lose(worker, failed(422, f"the image took over {self.limits.image_seconds:g} s"))
            elif not (worker.batch or worker.tidy) and now > worker.started + 1:
                worker.give_back_memory()
        with suppress(OSError):  # no memory for a fork; the next sweep tries again
            self._hire()

    def _hire(self) -> None:
        while len(self.workers) < self.size:
            self.workers.append(Worker(self))

    def end(self) -> None:
        while self.workers:
            self.workers.pop().end()

"""The worker processes of one model, as the server's event loop sees them.

Each has its own interpreter lock, and a decoder that crashes or hangs costs one image. A pool of the standard
library would pass each image through two more threads, and break as a whole when one process dies.
"""

import asyncio
import mmap
import sys
from time import monotonic
from typing import Any, cast

from aia.server.forking import LENGTH, Child, encode
from aia.server.labelling import Outcome, failed
from aia.server.limits import Limits
from aia.server.messages import logger
from aia.server.pool import Job, WorkerPool
from aia.server.worker import BUFFER_BYTES, decode_outcomes, encode_orders

SWEEP_SECONDS = 0.1
# A worker that has been idle for this long gives its memory back to the system.
IDLE_SECONDS = 1.0


class Worker(asyncio.Protocol):
    """The server's end of one worker's channel."""

    _transport: asyncio.Transport

    def __init__(self, pool: ProcessPool, process: Child, buffer: mmap.mmap) -> None:
        self.batch: list[Job] = []
        self.started_at = monotonic()  # Of its latest batch.
        self.holds_memory = False
        self.ended = asyncio.Event()
        self._pool = pool
        self._process = process
        self._buffer = buffer
        self._received = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._pool.worker_started(self)

    def data_received(self, data: bytes) -> None:
        # A worker has at most one answer on its way.
        self._received += data
        if len(self._received) < LENGTH.size:
            return
        (length,) = LENGTH.unpack_from(self._received)
        if len(self._received) < LENGTH.size + length:
            return
        outcomes = decode_outcomes(self._received[LENGTH.size :])
        self._received = b""
        self._pool.worker_answered(self, outcomes)

    def connection_lost(self, exc: Exception | None) -> None:
        if not self.ended.is_set():
            logger.error("aia: a worker ended, and is replaced")
            self._pool.worker_failed(self, failed(422, "the worker ended while it had this image"))

    def start(self, batch: list[Job]) -> None:
        """Hand a batch to the worker, which must be idle."""
        self.batch = batch
        self.started_at = monotonic()
        self.holds_memory = True
        message = [encode_orders(batch)]
        self._buffer.seek(0)
        for job in batch:
            if job.size > BUFFER_BYTES:
                message += job.pieces
                continue
            for piece in job.pieces:
                self._buffer.write(piece)
        self._transport.writelines(message)

    def give_back_memory(self) -> None:
        """Return the memory of past images to the system. The worker must be idle."""
        self.holds_memory = False
        self._transport.write(encode_orders([]))
        self._empty_buffer()

    def end(self) -> None:
        """End the worker, whatever it is doing."""
        if not self._transport.is_closing():
            self._process.kill()
            self._transport.abort()
        self._empty_buffer()
        self.ended.set()

    def _empty_buffer(self) -> None:
        if sys.platform == "linux":
            self._buffer.madvise(mmap.MADV_REMOVE)


class ProcessPool(WorkerPool):
    """Keeps one worker alive for each buffer. They are forked from the holder, which has loaded the model."""

    def __init__(
        self, holder: Child, model_info: dict[str, Any], buffers: dict[int, mmap.mmap], limits: Limits
    ) -> None:
        super().__init__(model_info, len(buffers), limits)
        self.holder = holder
        self.buffers = buffers  # By the numbers under which the workers know them.
        self._workers: list[Worker] = []
        self._idle: list[Worker] = []
        self._tasks: list[asyncio.Task[None]] = []

    async def start(self) -> None:
        """Start all workers. Raise an `OSError` if one cannot be started."""
        for number in self.buffers:
            worker = await self._start_worker(number)
            self._tasks.append(asyncio.create_task(self._keep_replacing(worker, number)))
        self._tasks.append(asyncio.create_task(self._keep_sweeping()))

    def end(self) -> None:
        """End the workers and the holder."""
        for task in self._tasks:
            task.cancel()
        while self._workers:
            self._workers.pop().end()
        self._idle.clear()
        self.holder.channel.close()

    def has_workers(self) -> bool:
        return bool(self._workers)

    def submit(self, job: Job) -> None:
        self.queue.add(job)
        if self._idle:
            self._employ(self._idle.pop())  # The one that worked last has the warmest caches.

    def withdraw(self, job: Job) -> None:
        self.queue.remove(job)

    def worker_started(self, worker: Worker) -> None:
        """Take in a new worker."""
        self._workers.append(worker)
        self._employ(worker)

    def worker_answered(self, worker: Worker, outcomes: list[Outcome]) -> None:
        """Give a worker its next batch, and then pass on the outcomes of its last."""
        batch = worker.batch
        worker.batch = []
        self.queue.record_time(batch, monotonic() - worker.started_at)
        self._employ(worker)
        for job, outcome in zip(batch, outcomes, strict=True):
            job.on_done(outcome)

    def worker_failed(self, worker: Worker, outcome: Outcome) -> None:
        """End a worker that has died or hangs. If it had just one image, that gets the outcome."""
        self._workers.remove(worker)
        if worker in self._idle:
            self._idle.remove(worker)
        worker.end()
        batch = worker.batch
        worker.batch = []
        if len(batch) == 1:
            batch[0].on_done(outcome)
            return
        self.queue.retry_singly(batch)
        while self.queue and self._idle:
            self._employ(self._idle.pop())

    def _employ(self, worker: Worker) -> None:
        if self.queue:
            worker.start(self.queue.next_batch())
        else:
            self._idle.append(worker)

    async def _start_worker(self, number: int) -> Worker:
        process = await self.holder.fork()
        worker = Worker(self, process, self.buffers[number])
        try:
            process.channel.sendall(encode(number))
            await asyncio.get_running_loop().connect_accepted_socket(lambda: worker, process.channel)
        except OSError:
            process.channel.close()
            raise
        return worker

    async def _keep_replacing(self, worker: Worker, number: int) -> None:
        while True:
            await worker.ended.wait()
            try:
                worker = await self._start_worker(number)
            except OSError:  # There is no memory for a fork just now, or the holder is gone.
                await asyncio.sleep(SWEEP_SECONDS)

    async def _keep_sweeping(self) -> None:
        limit = self.limits.image_seconds
        while True:
            await asyncio.sleep(SWEEP_SECONDS)
            self.queue.expire()
            for worker in list(self._workers):
                seconds = monotonic() - worker.started_at
                if worker.batch and seconds > limit:
                    logger.error("aia: a worker took over %g s, and is replaced", limit)
                    self.worker_failed(worker, failed(422, f"the image took over {limit:g} s"))
                elif not worker.batch and worker.holds_memory and seconds > IDLE_SECONDS:
                    worker.give_back_memory()

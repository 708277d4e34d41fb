"""What the pools of worker threads and of worker processes share: the jobs, and the order of the work."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from time import monotonic
from typing import Any

from aia.server.labelling import Outcome, failed
from aia.server.limits import Limits
from aia.server.messages import Headers
from aia.server.options import Options

# Small images that wait anyway go to a worker together. That saves a quarter of their time.
BATCH_SECONDS = 0.016
BATCH_BYTES = 1 << 18


class Job:
    """One image for a worker. `on_done` gets its outcome, in a later turn of the event loop."""

    __slots__ = ("on_done", "options", "pieces", "queued_at", "runs_alone", "size")

    def __init__(self, pieces: list[bytes], options: Options, on_done: Callable[[Outcome], None]) -> None:
        self.pieces = pieces
        self.size = sum(map(len, pieces))
        self.options = options
        self.on_done = on_done
        self.queued_at = monotonic()
        self.runs_alone = False


class JobQueue:
    """The jobs that wait for a worker, in the order of their arrival."""

    def __init__(self, workers: int, wait_seconds: float) -> None:
        self._workers = workers
        self._wait_seconds = wait_seconds
        self._jobs: deque[Job] = deque()
        self._seconds_per_image = 1.0

    def __len__(self) -> int:
        return len(self._jobs)

    def add(self, job: Job) -> None:
        """Put a job at the end."""
        self._jobs.append(job)

    def remove(self, job: Job) -> None:
        """Take a job out, unless a worker has it already."""
        with suppress(ValueError):
            self._jobs.remove(job)

    def retry_singly(self, batch: list[Job]) -> None:
        """Put a batch that ended its worker back at the front. Each job now goes alone, to find the cause."""
        for job in reversed(batch):
            job.runs_alone = True
            job.queued_at = monotonic()
            self._jobs.appendleft(job)

    def next_batch(self) -> list[Job]:
        """Take the first job, and with it at most one worker's share of the others."""
        first = self._jobs.popleft()
        batch = [first]
        if first.runs_alone:
            return batch
        share = 1 + len(self._jobs) // self._workers
        max_jobs = min(share, int(BATCH_SECONDS / self._seconds_per_image))
        size = first.size
        while len(batch) < max_jobs:
            following = self._jobs[0]
            size += following.size
            if size > BATCH_BYTES or following.runs_alone:
                break
            batch.append(self._jobs.popleft())
        return batch

    def record_time(self, batch: list[Job], seconds: float) -> None:
        """Note how long a batch took, which sets the size of the next ones."""
        self._seconds_per_image = max(seconds / len(batch), 1e-6)  # A coarse clock can give 0.

    def expire(self) -> None:
        """Fail the jobs that have waited too long."""
        cutoff = monotonic() - self._wait_seconds
        while self._jobs and self._jobs[0].queued_at < cutoff:
            job = self._jobs.popleft()
            job.on_done(failed(503, f"no worker was free within {self._wait_seconds:g} s"))


class WorkerPool(ABC):
    """The workers that run one model, away from the event loop."""

    def __init__(self, model_info: dict[str, Any], size: int, limits: Limits) -> None:
        self.model_info = model_info  # What `Annotator.info` returns.
        self.fingerprint: str | None = model_info["fingerprint"]
        self.size = size
        self.limits = limits
        self.queue = JobQueue(size, limits.wait_seconds)
        self.open_requests = 0
        self.reply_headers: Headers = ()
        if self.fingerprint:
            self.reply_headers = ((b"aia-model", self.fingerprint.encode()),)

    @abstractmethod
    def has_workers(self) -> bool:
        """Return whether any worker is alive."""

    @abstractmethod
    def submit(self, job: Job) -> None:
        """Queue a job."""

    @abstractmethod
    def withdraw(self, job: Job) -> None:
        """Drop a job, unless a worker has it already."""

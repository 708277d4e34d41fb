"""A model with the workers that run it, away from the event loop."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from aia.annotator import Annotator
from aia.server.labelling import Outcome, failed, label
from aia.server.limits import Limits
from aia.server.messages import Headers
from aia.server.options import Options

Done = Callable[[Outcome], None]


class WorkerPool(ABC):
    def __init__(self, model: Annotator, size: int, limits: Limits) -> None:
        self.model, self.size, self.limits = model, size, limits
        self.requests = 0  # that are using this pool
        self.headers: Headers = ((b"aia-model", model.fingerprint.encode()),) if model.fingerprint else ()
        self.no_worker = failed(503, f"no worker was free within {limits.wait_seconds:g} s")

    @abstractmethod
    def submit(self, image: list[bytes], options: Options, done: Done) -> None:
        """Images come in pieces, and get a worker in the order of their arrival. `done` is called later."""


class Threads(WorkerPool):
    """For an app inside someone else's process, which is not ours to fork."""

    def __init__(self, model: Annotator, size: int, limits: Limits) -> None:
        super().__init__(model, size, limits)
        self._threads = ThreadPoolExecutor(size, "aia")

    def submit(self, image: list[bytes], options: Options, done: Done) -> None:
        loop = asyncio.get_running_loop()
        work = self._threads.submit(label, self.model, b"".join(image), options, self.limits.pixels)
        timer = loop.call_later(self.limits.wait_seconds, work.cancel)  # which does nothing once it has begun

        def finish() -> None:
            timer.cancel()
            done(self.no_worker if work.cancelled() else work.result())

        def hand_over(_: Future[Outcome]) -> None:
            with suppress(RuntimeError):  # the loop has been closed
                loop.call_soon_threadsafe(finish)

        work.add_done_callback(hand_over)

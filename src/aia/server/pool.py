"""A model with the workers that run it, away from the event loop."""

import asyncio
from abc import ABC, abstractmethod
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

from aia.annotator import Annotator
from aia.server.labelling import Options, Outcome, label
from aia.server.limits import Limits


class WorkerPool(ABC):
    def __init__(self, model: Annotator, size: int, limits: Limits) -> None:
        self.model, self.size, self.limits = model, size, limits
        self.requests = 0  # that are using this pool
        self._free = asyncio.Semaphore(size)

    async def label(self, image: bytes | bytearray, options: Options) -> Outcome:
        """Images get a worker in the order of their arrival."""
        try:
            async with asyncio.timeout(self.limits.wait_seconds) if self._free.locked() else nullcontext():
                await self._free.acquire()
        except TimeoutError:
            return Outcome.failed(503, f"no worker was free within {self.limits.wait_seconds:g} s")
        try:
            return await self._label(image, options)
        finally:
            self._free.release()

    @abstractmethod
    async def _label(self, image: bytes | bytearray, options: Options) -> Outcome: ...


class Threads(WorkerPool):
    """For an app inside someone else's process, which is not ours to fork."""

    def __init__(self, model: Annotator, size: int, limits: Limits) -> None:
        super().__init__(model, size, limits)
        self._threads = ThreadPoolExecutor(size, "aia")

    async def _label(self, image: bytes | bytearray, options: Options) -> Outcome:
        return await asyncio.get_running_loop().run_in_executor(
            self._threads, label, self.model, bytes(image), options, self.limits.pixels
        )

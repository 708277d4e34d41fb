"""Replaces the pool of ``aia serve`` while it runs: on SIGHUP, or if the holder of its model is killed."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from aia.errors import InputError
from aia.server.launcher import Launcher
from aia.server.processes import SWEEP_SECONDS, ProcessPool
from aia.server.service import Service


class Swapper:
    """Owns the pool that takes the new requests, and replaces it when that is wanted or needed."""

    def __init__(
        self, launcher: Launcher, pool: ProcessPool, service: Service, say: Callable[[str], None]
    ) -> None:
        self._launcher = launcher
        self._pool = pool
        self._service = service
        self._say = say

    async def run(self, swap_wanted: asyncio.Event) -> None:
        """Swap the model whenever the event is set. Set during a swap, it causes one more."""
        while True:
            await _wait_at_most(swap_wanted, SWEEP_SECONDS)
            if swap_wanted.is_set():
                swap_wanted.clear()
                await self._swap()
            elif self._pool.holder.has_ended():
                await self._restore(swap_wanted)

    def close(self) -> None:
        """End the pool."""
        self._pool.end()

    async def _swap(self) -> None:
        try:
            pool = await self._launcher.start_pool(self._pool.buffers)
        except InputError as error:
            self._service.metrics.reloads_failed.inc()
            self._say(f"the model was not swapped: {error}")
            return
        self._service.metrics.reloads_done.inc()
        await self._switch_to(pool)

    async def _restore(self, swap_wanted: asyncio.Event) -> None:
        """Replace a holder that was killed. A file that has changed meanwhile still waits for the signal."""
        self._say(
            "the process that holds the model ended; it is replaced if the file is unchanged, or on SIGHUP"
        )
        pause = 0.5
        while not swap_wanted.is_set():
            with suppress(InputError):
                pool = await self._launcher.start_pool(self._pool.buffers)
                if pool.fingerprint == self._pool.fingerprint:
                    await self._switch_to(pool)
                    return
                pool.end()
            await _wait_at_most(swap_wanted, pause)
            pause *= 2

    async def _switch_to(self, pool: ProcessPool) -> None:
        """Send the new requests to this pool, and end the old one once it has answered its own."""
        old_pool = self._pool
        self._pool = pool
        self._service.workload.pool = pool
        self._say(f"now serving model {pool.fingerprint}")
        try:
            while old_pool.open_requests:
                await asyncio.sleep(SWEEP_SECONDS)
        finally:
            old_pool.end()


async def _wait_at_most(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()

"""Starts pools of worker processes, each from a clean process that holds the model.

The server forks the launcher before it loads a model or takes a request. For each model, the launcher forks
a holder, which loads it and forks the workers. So the workers share the holder's one copy of the model, and
inherit neither uploads nor an earlier model.
"""

import mmap
from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import Any

from aia.errors import InputError
from aia.server.forking import Child, start_fork_server, stop_fork_server
from aia.server.limits import Limits
from aia.server.processes import ProcessPool
from aia.server.worker import BUFFER_BYTES, Setup, hold_model

# At the end, this is how long the server waits for its processes.
EXIT_SECONDS = 5.0


class Launcher:
    """Starts pools for the model in a file. Two can exist at a time: the old and the new one of a swap."""

    def __init__(self, model_path: Path, workers: int, limits: Limits) -> None:
        self._workers = workers
        self._limits = limits
        buffers = [mmap.mmap(-1, BUFFER_BYTES) for _ in range(2 * workers)]
        self._setup = Setup(model_path=model_path, max_pixels=limits.pixels, buffers=buffers)
        self._process = self._start_process()

    async def start_pool(self, buffers_in_use: Collection[int] = ()) -> ProcessPool:
        """Read the model file, and return its pool once all workers run. Raise `InputError` if that fails."""
        free = [number for number in range(len(self._setup.buffers)) if number not in buffers_in_use]
        buffers = {number: self._setup.buffers[number] for number in free[: self._workers]}
        try:
            holder = await self._fork_holder()
            model_info = await _wait_until_loaded(holder)
            pool = ProcessPool(holder, model_info, buffers, self._limits)
            await _start(pool)
        except OSError as error:
            raise InputError(f"{self._setup.model_path}: {error.strerror or error}") from None
        return pool

    def close(self) -> None:
        """Wait for all processes to end. The pools must have been ended."""
        stop_fork_server(self._process, EXIT_SECONDS)

    def _start_process(self) -> Child:
        return start_fork_server(partial(hold_model, self._setup))

    async def _fork_holder(self) -> Child:
        if self._process.has_ended():
            # Somebody killed it. A new one may inherit uploads, but without it no model could be loaded.
            killed = self._process
            self._process = self._start_process()
            stop_fork_server(killed, EXIT_SECONDS)
        return await self._process.fork()


async def _wait_until_loaded(holder: Child) -> dict[str, Any]:
    """Return the `info` of the holder's model. On a failure or a cancellation, end the holder."""
    try:
        failure = await holder.receive()
        if failure is not None:
            raise InputError(failure)
        return await holder.receive()
    except BaseException:
        holder.kill()
        holder.channel.close()
        raise


async def _start(pool: ProcessPool) -> None:
    """Start a pool. On a failure or a cancellation, end the part of it that runs."""
    try:
        await pool.start()
    except BaseException:
        pool.end()
        raise

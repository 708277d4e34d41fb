"""``aia serve``: one process speaks HTTP and keeps the queue, and worker processes annotate."""

import asyncio
import dataclasses
import gc
import logging
import signal
import socket
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import uvloop
from threadpoolctl import threadpool_limits

from aia._base.memory import give_back_memory
from aia.server.access import Access
from aia.server.access_log import AccessLog
from aia.server.connections import Connection, Connections
from aia.server.launcher import Launcher
from aia.server.limits import Limits
from aia.server.listening import make_room_for_connections, url_of
from aia.server.metrics import import_prometheus
from aia.server.processes import ProcessPool
from aia.server.service import Service
from aia.server.swapping import Swapper

# This often, the deadlines of the connections are checked. With thousands, each check takes milliseconds.
SWEEP_SECONDS = 0.25
# This often, a server that holds no body gives its free memory back to the system.
TIDY_SECONDS = 2.0

Say = Callable[[str], None]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """What the command line has chosen."""

    model_path: Path
    workers: int
    limits: Limits
    access: Access
    log: AccessLog | None


def run(listener: socket.socket, settings: Settings, say: Say) -> None:
    """Serve until SIGTERM or SIGINT, and finish the requests under way."""
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # It would log clients' mistakes.
    # NumPy's BLAS was loaded before the command could limit its threads. The workers inherit this limit.
    threadpool_limits(1)
    connections = make_room_for_connections(settings.limits.connections, settings.workers)
    limits = dataclasses.replace(settings.limits, connections=connections)
    with closing(Launcher(settings.model_path, settings.workers, limits)) as launcher:
        uvloop.run(_Server(listener, launcher, settings, say).serve())


class _Server:
    """The life of the first process, from loading the model to the last reply."""

    def __init__(self, listener: socket.socket, launcher: Launcher, settings: Settings, say: Say) -> None:
        self._listener = listener
        self._launcher = launcher
        self._settings = settings
        self._say = say
        self._stop_wanted = asyncio.Event()
        self._swap_wanted = asyncio.Event()

    async def serve(self) -> None:
        with self._handling_signals():
            starting = asyncio.create_task(self._launcher.start_pool())
            stopping = asyncio.create_task(self._stop_wanted.wait())
            await asyncio.sleep(0)  # The model now loads in another process, and this one has time to spare.
            import_prometheus()
            gc.freeze()  # A collection that visits the libraries' objects would stall a request.
            await asyncio.wait([starting, stopping], return_when=asyncio.FIRST_COMPLETED)
            if starting.done():
                await self._serve_with(starting.result())

    async def _serve_with(self, pool: ProcessPool) -> None:
        service = Service(pool, self._settings.access, self._settings.log)
        connections = Connections(service)
        swapper = Swapper(self._launcher, pool, service, self._say)
        # A fault in one of these tasks ends the server, which is better than going on without it.
        with closing(swapper):
            async with asyncio.TaskGroup() as group:
                tasks = [
                    group.create_task(swapper.run(self._swap_wanted)),
                    group.create_task(_keep_sweeping(connections)),
                    group.create_task(_keep_tidying(service)),
                ]
                await self._accept_until_stopped(connections)
                for task in tasks:
                    task.cancel()

    async def _accept_until_stopped(self, connections: Connections) -> None:
        wanted = self._settings.limits.connections
        allowed = connections.service.limits.connections
        server = await asyncio.get_running_loop().create_server(
            partial(Connection, connections), sock=self._listener, backlog=wanted
        )
        self._say(f"serving {self._settings.model_path} at {url_of(self._listener)}")
        if allowed < wanted:
            self._say(f"the limit on open files leaves room for {allowed} connections, not {wanted}")
        await self._stop_wanted.wait()
        server.close()
        connections.stop()
        while connections:
            await asyncio.sleep(0.01)

    @contextmanager
    def _handling_signals(self) -> Iterator[None]:
        """Set the events on signals. Afterwards signals are ignored, so that none spoils the exit."""
        loop = asyncio.get_running_loop()
        events = {
            signal.SIGINT: self._stop_wanted,
            signal.SIGTERM: self._stop_wanted,
            signal.SIGHUP: self._swap_wanted,
        }

        def on_signal(number: int, frame: object) -> None:
            loop.call_soon_threadsafe(events[signal.Signals(number)].set)

        for number in events:
            signal.signal(number, on_signal)
        try:
            yield
        finally:
            for number in events:
                signal.signal(number, signal.SIG_IGN)


async def _keep_sweeping(connections: Connections) -> None:
    while True:
        await asyncio.sleep(SWEEP_SECONDS)
        connections.sweep()


async def _keep_tidying(service: Service) -> None:
    while True:
        await asyncio.sleep(TIDY_SECONDS)
        if not service.workload.held_bytes:
            gc.collect()
            give_back_memory()

"""``aia serve``: one process speaks HTTP and keeps the queue, and worker processes annotate."""

import asyncio
import gc
import logging
import resource
import signal
import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from time import monotonic

import uvloop

from aia._base.memory import give_back_memory
from aia.annotator import Annotator, load
from aia.errors import InputError
from aia.server.access import Access, is_loopback
from aia.server.access_log import AccessLog
from aia.server.connections import Connection, Connections
from aia.server.labelling import warm_up
from aia.server.limits import Limits
from aia.server.processes import Processes
from aia.server.service import Service

SWEEP_SECONDS, SWEEPS_TO_TIDY = 0.1, 20


def listen(host: str, port: int, *, loopback_only: bool) -> socket.socket:
    """The address that is checked is the one that is bound, whatever name stands for it."""
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, *_, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        if loopback_only and not is_loopback(str(address[0])):
            raise InputError(
                f"other machines can reach {host}, so a token is needed: set AIA_TOKEN or give --token-file; "
                "or give --no-token to let anybody in"
            )
        return socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"cannot listen on {host!r}, port {port}: {cause}") from None


def _ready_model(path: Path) -> Annotator:
    """It is read into memory, which the workers inherit. What then becomes of the file does not matter."""
    model = load(path, jobs=1, cache=False)
    warm_up(model)
    return model


class Standalone:
    def __init__(self, path: Path, workers: int, limits: Limits, say: Callable[[str], None]) -> None:
        self.path, self.workers, self.limits, self.say = path, workers, limits, say
        self.pools: list[Processes] = []  # the last takes the new requests
        self.swap_wanted = False

    def run(self, listener: socket.socket, access: Access, log: AccessLog | None) -> None:
        """Serve until SIGTERM or SIGINT, and finish the requests under way."""
        logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # it logs clients' mistakes
        _allow_open_files(2 * self.limits.connections)
        try:
            uvloop.run(self._serve(listener, access, log))
        finally:
            for pool in self.pools:
                pool.end()

    async def _serve(self, listener: socket.socket, access: Access, log: AccessLog | None) -> None:
        loop = asyncio.get_running_loop()
        gc.freeze()  # a full collection of the libraries' objects would stall a request
        service = Service(self._new_pool(_ready_model(self.path)), access, log)
        connections = Connections(service)
        server = await loop.create_server(
            partial(Connection, connections), sock=listener, backlog=self.limits.connections
        )

        def stop() -> None:
            connections.stopping = True
            server.close()

        for number in signal.SIGINT, signal.SIGTERM:
            loop.add_signal_handler(number, stop)
        loop.add_signal_handler(signal.SIGHUP, setattr, self, "swap_wanted", True)
        host, port = listener.getsockname()[:2]
        self.say(f"serving {self.path} at http://{f'[{host}]' if ':' in host else host}:{port}")
        swapping: asyncio.Task[None] | None = None
        sweeps = 0
        while connections or not connections.stopping:
            await asyncio.sleep(SWEEP_SECONDS)
            self._sweep(connections)
            if self.swap_wanted and (swapping is None or swapping.done()):
                self.swap_wanted, swapping = False, asyncio.create_task(self._swap(service))
            if (sweeps := sweeps + 1) % SWEEPS_TO_TIDY == 0 and not service.held:
                gc.collect()
                give_back_memory()

    def _new_pool(self, model: Annotator) -> Processes:
        self.pools.append(Processes(model, self.workers, self.limits))
        return self.pools[-1]

    def _sweep(self, connections: Connections) -> None:
        now = monotonic()
        for pool in [pool for pool in self.pools[:-1] if not pool.requests]:
            pool.end()
            self.pools.remove(pool)
        for pool in self.pools:
            pool.sweep(now)
        for connection in list(connections):
            connection.sweep(now)

    async def _swap(self, service: Service) -> None:
        try:
            with ThreadPoolExecutor(1) as thread:  # it is gone again before the fork
                model = await asyncio.wrap_future(thread.submit(_ready_model, self.path))
            service.pool = self._new_pool(model)
        except Exception as error:  # no file may end the service
            service.metrics.reloads.labels("failed").inc()
            self.say(f"the model was not swapped: {error}")
        else:
            service.metrics.reloads.labels("done").inc()
            self.say(f"now serving model {model.fingerprint}")


def _allow_open_files(count: int) -> None:
    """The usual soft limit of 1024 would come before the limit on connections."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < count:
        resource.setrlimit(resource.RLIMIT_NOFILE, (count if hard < 0 else min(count, hard), hard))

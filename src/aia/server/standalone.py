"""``aia serve``: one process speaks HTTP and keeps the queue, and worker processes annotate."""

import asyncio
import gc
import logging
import os
import resource
import signal
import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from weakref import WeakKeyDictionary, finalize

import uvicorn
import uvloop

from aia.annotator import Annotator, load
from aia.errors import InputError
from aia.server.access import Access, is_loopback
from aia.server.app import Service
from aia.server.connections import Connection
from aia.server.labelling import warm_up
from aia.server.limits import Limits, Refusal
from aia.server.pool import WorkerPool
from aia.server.processes import Processes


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


def _stamp(file: int | Path) -> tuple[int, ...]:
    status = os.stat(file)  # noqa: PTH116  (it may be a descriptor)
    return status.st_ino, status.st_size, status.st_mtime_ns


class _MappedModel:
    """Writing to a mapped file changes the model under its workers, so this keeps an eye on the file."""

    def __init__(self, path: Path) -> None:
        self._file = os.open(path, os.O_RDONLY)
        finalize(self, os.close, self._file)
        self._stamp = _stamp(self._file)
        self.model: Annotator = load(path, jobs=1, mmap=True)
        warm_up(self.model)

    @property
    def overwritten(self) -> bool:
        return _stamp(self._file) != self._stamp


class Standalone(Service):
    pool: Processes

    def __init__(
        self, path: Path, workers: int, limits: Limits, access: Access, say: Callable[[str], None]
    ) -> None:
        self._path, self._workers, self._say, self.limits = path, workers, say, limits
        self._sources: WeakKeyDictionary[WorkerPool, _MappedModel] = WeakKeyDictionary()
        self._swapping = asyncio.Lock()
        self._tasks: set[asyncio.Task[None]] = set()
        self._last_tried: tuple[int, ...] = ()
        super().__init__(self._start_workers(_MappedModel(path)), access)

    def run(self, listener: socket.socket) -> None:
        """Serve until SIGTERM or SIGINT, and finish the requests under way."""
        config = uvicorn.Config(
            self.shortcut,
            interface="asgi3",
            http=partial(Connection, self.limits, self.metrics),  # type: ignore[arg-type]
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            backlog=self.limits.connections,
        )
        logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # it logs clients' mistakes
        _allow_open_files(2 * self.limits.connections)
        server = uvicorn.Server(config)
        # uvicorn raises the signal again when it is done, which would make a clean stop look like a failure.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: setattr(server, "should_exit", True))

        async def serve() -> None:
            asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, self._on_hangup)
            host, port = listener.getsockname()[:2]
            self._say(f"serving {self._path} at http://{f'[{host}]' if ':' in host else host}:{port}")
            try:
                await server.serve([listener])
            finally:
                self.pool.end()

        gc.freeze()  # a full collection of the libraries' objects would stall a request
        uvloop.run(serve())

    async def check_model(self, pool: WorkerPool | None = None) -> None:
        if not self._sources[pool or self.pool].overwritten:
            return
        async with self._swapping:
            with suppress(OSError):
                if self._sources[self.pool].overwritten and _stamp(self._path) != self._last_tried:
                    await self._swap()
        if self._sources[pool or self.pool].overwritten:
            raise Refusal(503, "the model file was written over while in use; try again")

    def _start_workers(self, source: _MappedModel) -> Processes:
        pool = Processes(source.model, self._workers, self.limits)
        self._sources[pool] = source
        return pool

    def _on_hangup(self) -> None:
        async def swap() -> None:
            async with self._swapping:
                await self._swap()

        self._in_background(asyncio.create_task(swap()))

    async def _swap(self) -> None:
        try:
            self._last_tried = _stamp(self._path)
            with ThreadPoolExecutor(1) as thread:  # it is gone again before the fork
                source = await asyncio.wrap_future(thread.submit(_MappedModel, self._path))
            old, self.pool = self.pool, self._start_workers(source)
        except Exception as error:  # no file may end the service
            self.metrics.reloads.labels("failed").inc()
            self._say(f"the model was not swapped: {error}")
            return
        self.metrics.reloads.labels("done").inc()
        self._say(f"now serving model {source.model.fingerprint}")
        self._in_background(asyncio.create_task(_end_when_idle(old)))

    def _in_background(self, task: asyncio.Task[None]) -> None:
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)


async def _end_when_idle(pool: Processes) -> None:
    try:
        while pool.requests:
            await asyncio.sleep(0.05)
    finally:
        pool.end()


def _allow_open_files(count: int) -> None:
    """The usual soft limit of 1024 would come before the limit on connections."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < count:
        resource.setrlimit(resource.RLIMIT_NOFILE, (count if hard < 0 else min(count, hard), hard))

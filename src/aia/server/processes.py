"""Worker processes, forked once the model is loaded and warm, so that they share it and start at once.

They have their own interpreter locks, and a decoder that crashes or hangs costs one image. A pool of the
standard library would pass each image through two more threads, and break as a whole when one process dies.
"""

import asyncio
import gc
import json
import os
import signal
import socket
import struct
import warnings

from aia.annotator import Annotator
from aia.server.labelling import Options, Outcome, label
from aia.server.limits import Limits
from aia.server.pool import WorkerPool

_SIZES = struct.Struct("=QQ")  # of the options, as JSON, and the image that follow; the answer is a JSON line


def _work(channel: socket.socket, model: Annotator, max_pixels: int) -> None:
    # Terminals and systemd signal every process, but a worker must stay until the server lets go of it.
    signal.set_wakeup_fd(-1)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    gc.freeze()  # collecting inherited objects would copy their pages, and close their descriptors again
    os.closerange(3, channel.fileno())
    os.closerange(channel.fileno() + 1, os.sysconf("SC_OPEN_MAX"))
    warnings.simplefilter("ignore")  # about clients' files; each new text would be logged and remembered
    with channel.makefile("rb") as incoming:
        while sizes := incoming.read(_SIZES.size):
            options_size, image_size = _SIZES.unpack(sizes)
            options = Options(*json.loads(incoming.read(options_size)))
            outcome = label(model, incoming.read(image_size), options, max_pixels)
            channel.sendall(json.dumps(outcome).encode() + b"\n")


class _Worker(asyncio.Protocol):
    def __init__(self, model: Annotator, max_pixels: int) -> None:
        self._channel, theirs = socket.socketpair()
        with theirs:
            self._pid = os.fork()
            if not self._pid:
                try:
                    _work(theirs, model, max_pixels)
                finally:
                    os._exit(0)
        self._transport: asyncio.Transport | None = None
        self._outcome: asyncio.Future[Outcome] | None = None
        self._answer = b""

    @property
    def alive(self) -> bool:
        if self._transport is None and self._pid and os.waitpid(self._pid, os.WNOHANG)[0]:
            self._pid = 0
        return bool(self._pid) and not (self._transport and self._transport.is_closing())

    async def label(self, image: bytes | bytearray, options: Options, seconds: float) -> Outcome:
        loop, settings = asyncio.get_running_loop(), json.dumps(options).encode()
        if self._transport is None:
            self._transport, _ = await loop.connect_accepted_socket(lambda: self, self._channel)
        self._outcome = loop.create_future()
        self._transport.writelines([_SIZES.pack(len(settings), len(image)) + settings, image])
        timer = loop.call_later(seconds, self._fail, TimeoutError)
        try:
            return await self._outcome
        finally:
            timer.cancel()

    def data_received(self, data: bytes) -> None:
        self._answer += data
        if data.endswith(b"\n") and self._outcome and not self._outcome.done():
            self._outcome.set_result(Outcome(*json.loads(self._answer)))
            self._answer = b""

    def connection_lost(self, exc: Exception | None) -> None:
        self._fail(ConnectionResetError)

    def _fail(self, error: type[OSError]) -> None:
        if self._outcome and not self._outcome.done():
            self._outcome.set_exception(error)

    def end(self) -> None:
        if self._pid:
            os.kill(self._pid, signal.SIGKILL)
            os.waitpid(self._pid, 0)
            self._pid = 0
        if self._transport:
            self._transport.abort()
        else:
            self._channel.close()


class Processes(WorkerPool):
    def __init__(self, model: Annotator, size: int, limits: Limits) -> None:
        super().__init__(model, size, limits)
        self._idle = [_Worker(model, limits.pixels) for _ in range(size)]

    async def _label(self, image: bytes | bytearray, options: Options) -> Outcome:
        worker = self._idle.pop()  # the last one used has the warmest caches
        try:
            if not worker.alive:
                worker.end()
                worker = _Worker(self.model, self.limits.pixels)
            try:
                return await worker.label(image, options, self.limits.image_seconds)
            except BaseException:
                worker.end()  # or its late answer would go to the next image
                raise
        except TimeoutError:
            return Outcome.failed(422, f"the image took over {self.limits.image_seconds:g} s")
        except OSError:
            return Outcome.failed(503, "the worker ended while it had this image")
        finally:
            self._idle.append(worker)

    def end(self) -> None:
        for worker in self._idle:
            worker.end()

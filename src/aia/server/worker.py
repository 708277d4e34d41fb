"""The life of a forked worker: it takes batches of images from a socket, and answers each batch."""

import gc
import marshal
import mmap
import os
import signal
import socket
import struct
import warnings
from typing import Any

from aia._base.memory import give_back_memory
from aia.annotator import Annotator
from aia.server.labelling import label
from aia.server.options import Options

LENGTH = struct.Struct("=Q")
SHARED_BYTES = 1 << 25  # images pass through shared memory, and only larger ones through the socket


def framed(message: list[Any]) -> bytes:
    """A batch lists each image's options and size. An answer lists their outcomes."""
    content = marshal.dumps(message)
    return LENGTH.pack(len(content)) + content


def fork_worker(model: Annotator, shared: mmap.mmap, max_pixels: int) -> tuple[int, socket.socket]:
    ours, theirs = socket.socketpair()
    with theirs:
        if not (pid := os.fork()):
            try:
                _work(theirs, shared, model, max_pixels)
            finally:
                os._exit(0)
    return pid, ours


def _work(channel: socket.socket, shared: mmap.mmap, model: Annotator, max_pixels: int) -> None:
    # Terminals and systemd signal every process, but a worker must stay until the server lets go of it.
    signal.set_wakeup_fd(-1)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    gc.freeze()  # collecting inherited objects would copy their pages, and close their descriptors again
    os.closerange(3, channel.fileno())
    os.closerange(channel.fileno() + 1, os.sysconf("SC_OPEN_MAX"))
    warnings.simplefilter("ignore")  # about clients' files; each new text would be logged and remembered
    with open(channel.fileno(), "rb", 1 << 16, closefd=False) as incoming:
        while length := incoming.read(LENGTH.size):
            if batch := marshal.loads(incoming.read(*LENGTH.unpack(length))):
                shared.seek(0)
                images = ((shared if size <= SHARED_BYTES else incoming).read(size) for _, size in batch)
                options = (Options(*asked) for asked, _ in batch)
                channel.sendall(framed(label(model, list(zip(images, options, strict=True)), max_pixels)))
            else:
                give_back_memory()

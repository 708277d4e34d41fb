"""What the forked processes run. A holder loads one model and forks its workers, which annotate."""

import gc
import mmap
import pickle
import socket
import warnings
from collections.abc import Iterable
from functools import lru_cache, partial
from pathlib import Path
from typing import BinaryIO, NamedTuple

from aia._base.memory import give_back_memory
from aia.annotator import Annotator, load
from aia.errors import InputError
from aia.server.forking import encode, read_message, serve_forks
from aia.server.labelling import Outcome, Task, label, warm_up
from aia.server.pool import Job

# Each worker gets its images through a shared buffer of this size. Only larger ones take its channel.
BUFFER_BYTES = 1 << 25


class Setup(NamedTuple):
    """What all processes inherit from the server."""

    model_path: Path
    max_pixels: int
    buffers: list[mmap.mmap]  # They are anonymous memory, so they need neither a file nor /dev/shm.


# Pickle takes several times as long over a class's instance as over a plain tuple, and every request would
# pay for that. So orders and outcomes travel as plain tuples, and each set of options is pickled once.
_pickle_options = lru_cache(64)(pickle.dumps)
_unpickle_options = lru_cache(64)(pickle.loads)

Order = tuple[int, bytes]  # An image's size, and its pickled options.


def encode_orders(batch: Iterable[Job]) -> bytes:
    """Return the message that tells a worker all about these images but their bytes."""
    return encode([(job.size, _pickle_options(job.options)) for job in batch])


def decode_outcomes(content: bytes) -> list[Outcome]:
    """Return the outcomes in a worker's answer."""
    return [Outcome(*fields) for fields in pickle.loads(content)]


def hold_model(setup: Setup, channel: socket.socket) -> None:
    """Load the model, and fork workers on request.

    The server is sent two messages: why the model is unusable, or else None; and then the model's `info`.
    The model is read into memory, so what later becomes of its file does not matter.
    """
    try:
        model = load(setup.model_path, jobs=1, cache=False)
        warm_up(model)
        model_info = model.info()
    except Exception as error:  # No file may end the service.
        channel.sendall(encode(_reason(error, setup.model_path)))
        return
    gc.collect()
    give_back_memory()
    channel.sendall(encode(None) + encode(model_info))
    serve_forks(channel, partial(_work, setup, model))


def _reason(error: Exception, path: Path) -> str:
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, MemoryError):
        return f"{path}: out of memory"
    return f"{path}: {error}"


def _work(setup: Setup, model: Annotator, channel: socket.socket) -> None:
    """Answer each list of orders with a list of outcomes, until the channel is closed.

    The first message is the number of this worker's buffer. An empty list asks it to give back memory.
    """
    warnings.simplefilter("ignore")  # They are about clients' files, and each new text would be remembered.
    # The socket's own `makefile` would run Python code for each read.
    with open(channel.fileno(), "rb", closefd=False) as stream:
        buffer = setup.buffers[read_message(stream)]
        while True:
            orders: list[Order] = read_message(stream)
            if orders:
                outcomes = label(model, _read_tasks(orders, buffer, stream), setup.max_pixels)
                channel.sendall(encode([tuple(outcome) for outcome in outcomes]))
            else:
                give_back_memory()


def _read_tasks(orders: list[Order], buffer: mmap.mmap, stream: BinaryIO) -> list[Task]:
    buffer.seek(0)
    tasks = []
    for size, options in orders:
        source = buffer if size <= BUFFER_BYTES else stream
        tasks.append(Task(source.read(size), _unpickle_options(options)))
    return tasks

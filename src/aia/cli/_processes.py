"""Worker processes for the papers' methods, whose Python parts would make threads wait for each other."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

from aia._base.prediction import Prediction
from aia._base.workers import Workers, batches
from aia.annotator import Annotator, load
from aia.cli._process_settings import set_up_process
from aia.errors import ImageError, InputError
from aia.features.batches import BATCH
from aia.images import reading

_WORKER_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    # After a kill, Python's helper removes the pool's semaphores, which is nothing to warn of.
    "PYTHONWARNINGS": "ignore:resource_tracker",
}


def predict_on_processes(
    model_file: Path, fingerprint: str | None, jobs: int, paths: Iterator[str]
) -> Iterator[Prediction | ImageError]:
    """Workers start afresh, since a fork would inherit held locks. All map the model's one file."""
    os.environ.update(_WORKER_ENVIRONMENT)
    context = multiprocessing.get_context("spawn")
    pool = ProcessPoolExecutor(jobs, context, initializer=_start, initargs=(context.Lock(),))
    task = partial(_predict, model_file.absolute(), fingerprint)
    try:
        with _without_interrupts():
            for _ in range(jobs):  # each starts a worker
                pool.submit(task, [])
        for results in Workers(jobs, executor=pool).spread(task, batches(paths, BATCH)):
            yield from results
    except BrokenExecutor:
        raise InputError("a worker process was killed, perhaps for memory; run again to go on") from None
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def _without_interrupts() -> Iterator[None]:
    """Ctrl-C reaches every process of a terminal. Workers inherit this mask, and leave it to their parent."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _start(large_image_lock: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    set_up_process()
    reading.large_image_lock = large_image_lock


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


@cache
def _model(file: Path, fingerprint: str | None) -> Annotator:
    model = load(file, mmap=True)
    if model.fingerprint != fingerprint:
        raise InputError(f"{file}: it was replaced during the run; run again")
    return model


def _predict(file: Path, fingerprint: str | None, paths: list[str]) -> list[Prediction | ImageError]:
    return _model(file, fingerprint).predict_batch(paths)

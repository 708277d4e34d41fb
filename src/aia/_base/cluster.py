"""Dask as an executor that sends each task's model to a worker only once."""

import os
import pickle
import warnings
from collections.abc import Callable
from concurrent.futures import Executor, Future
from typing import Any

from aia._base.extras import require
from aia.errors import InputError


def connect(address: str) -> Any:
    distributed = require("distributed", "dask")
    try:
        client = distributed.Client(address, timeout=10, set_as_default=False)
        client.wait_for_workers(1, timeout=60)
    except (OSError, ValueError) as error:
        raise InputError(f"{address}: no Dask cluster with a worker answers there ({error})") from None
    return client


# The last argument of both keeps Dask from giving the result of an earlier call that looked the same.
def _own_address(_unique: bytes) -> str:
    return require("distributed", "dask").get_worker().address


def _call(task: Callable[..., Any], arguments: bytes, _unique: bytes) -> Any:
    return task(*pickle.loads(arguments))


class ClusterExecutor(Executor):
    """The function becomes a result on the cluster, which Dask copies to workers and remakes if all die."""

    def __init__(self, runner: Any) -> None:
        """`runner` is from a client's `get_executor`, and its options hold. Only it knows its client."""
        self.runner = runner
        self.client = runner._client
        self._max_workers = max(sum(self.client.nthreads().values()), 1)
        self.task: Callable[..., Any] | None = None

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            if fn is not self.task:
                self._send(fn)
            # The arguments are pickled, or Dask would search them for its own keys and collections.
            return self.runner.submit(_call, self.remote, pickle.dumps(args), os.urandom(8), **kwargs)

    def _send(self, task: Callable[..., Any]) -> None:
        allowed_worker = self.runner.submit(_own_address, os.urandom(8)).result()
        self.task = task
        self.remote = self.client.submit(
            pickle.loads, pickle.dumps(task), pure=False, workers=[allowed_worker], allow_other_workers=True
        )

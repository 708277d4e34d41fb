"""The option that sends work to a Dask cluster."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager

import click

scheduler_option = click.option(
    "--scheduler",
    metavar="ADDRESS",
    help="Describe images on a Dask cluster, whose workers see the same paths. Needs the extra 'dask'.",
)


@contextmanager
def cluster(address: str | None) -> Iterator[Executor | None]:
    if address is None:
        yield None
        return
    from aia._base.cluster import connect

    with connect(address) as client:
        yield client.get_executor()

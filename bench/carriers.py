"""Serves aia's ASGI app and its worker processes through another server, for ``bench/run serve carriers``.

    python -m bench.carriers CARRIER MODEL

Only the connection code differs from ``aia serve``.
"""

import socket
import sys
from collections.abc import Awaitable, Callable
from contextlib import closing
from functools import partial
from pathlib import Path

import uvloop
from starlette.types import ASGIApp
from threadpoolctl import threadpool_limits

from aia._base.workers import usable_cores
from aia.cli._process_settings import set_up_process
from aia.server import Limits
from aia.server.access import choose_access
from aia.server.app import Endpoint
from aia.server.launcher import Launcher
from aia.server.service import Service

Carrier = Callable[[ASGIApp, int], Awaitable[None]]

LIMITS = Limits()


async def under_uvicorn(parser: str, app: ASGIApp, port: int) -> None:
    import uvicorn

    config = uvicorn.Config(
        app,
        port=port,
        http=parser,
        ws="none",
        lifespan="off",
        log_level="error",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        limit_concurrency=LIMITS.connections,
        timeout_keep_alive=int(LIMITS.idle_seconds),
    )
    await uvicorn.Server(config).serve()


async def under_granian(app: ASGIApp, port: int) -> None:
    from granian.http import HTTP1Settings
    from granian.server.embed.asyncio import Server

    settings = HTTP1Settings(header_read_timeout=int(1000 * LIMITS.client_seconds))
    server = Server(
        app,
        port=port,
        interface="asginl",
        http="1",
        websockets=False,
        http1_settings=settings,
        log_enabled=False,
    )
    await server.serve()


CARRIERS: dict[str, Carrier] = {
    "uvicorn with httptools": partial(under_uvicorn, "httptools"),
    "uvicorn with zttp": partial(under_uvicorn, "zttp"),
    "Granian": under_granian,
}


def free_port() -> int:
    """Return a port that is free now. Granian takes no open socket."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        _, port = listener.getsockname()
        return port


async def serve(carrier: Carrier, launcher: Launcher) -> None:
    pool = await launcher.start_pool()
    service = Service(pool, choose_access(None, ()), None)
    port = free_port()
    print(":", port, file=sys.stderr)
    try:
        await carrier(Endpoint(service), port)
    finally:
        pool.end()


def main(name: str, model: str) -> None:
    set_up_process()
    threadpool_limits(1)
    with closing(Launcher(Path(model), usable_cores(), LIMITS)) as launcher:
        uvloop.run(serve(CARRIERS[name], launcher))


if __name__ == "__main__":
    main(*sys.argv[1:])

"""The service as an ASGI app."""

import asyncio
import os
from collections.abc import Iterable
from contextlib import closing
from time import monotonic
from typing import TYPE_CHECKING

from starlette.types import Receive, Scope, Send

from aia._base.workers import usable_cores
from aia.annotator import Annotator, load
from aia.errors import InputError
from aia.server.access import choose_access
from aia.server.access_log import AccessLog
from aia.server.exchanges import Exchange
from aia.server.labelling import warm_up
from aia.server.limits import Limits
from aia.server.messages import Reply, Request
from aia.server.service import Service
from aia.server.threads import ThreadPool

if TYPE_CHECKING:
    from starlette.applications import Starlette

# Watching for a disconnect takes a task, which only a request that waits this long is worth.
_UNWATCHED_SECONDS = 0.1


def create_app(
    model: Annotator | str | os.PathLike[str],
    *,
    token: str | None = None,
    allow_hosts: Iterable[str] = (),
    workers: int | None = None,
    limits: Limits | None = None,
    access_log: str | os.PathLike[str] | None = None,
) -> Starlette:
    """Make an ASGI app with the routes of ``aia serve``.

    Parameters
    ----------
    model : Annotator or path
        A trained model that reads images, or its file.
    token : str, optional
        The bearer token, which every route but /health, /openapi.json and the page then needs.
    allow_hosts : iterable of str
        Names besides localhost by which the app may be reached on a loopback address, and whose pages
        may post to it. They matter only without a token.
    workers : int, optional
        The number of threads that annotate. The default is one for each core that the process may use.
    limits : Limits, optional
        The limits on requests. The default is ``Limits()``.
    access_log : path, optional
        A file that gets a line of JSON for each reply, or "-" for standard output.

    Returns
    -------
    starlette.applications.Starlette
        The app, to run under any asyncio server or to mount in another app.

    Examples
    --------
    >>> import aia
    >>> from aia.scenes import draw_scenes
    >>> from aia.server import Limits, create_app
    >>> from starlette.testclient import TestClient
    >>> model = aia.Annotator().fit(*draw_scenes(20))
    >>> app = create_app(model, limits=Limits(files=10))
    >>> TestClient(app).get("/health").json()["status"]
    'ok'
    """
    # ``aia serve`` imports this module too, and starts sooner without these.
    from starlette.applications import Starlette
    from starlette.routing import Mount

    if workers is not None and workers < 1:
        raise InputError(f"workers must be at least 1, got {workers!r}")
    access = choose_access(token, allow_hosts)
    log = None if access_log is None else AccessLog(access_log)
    if not isinstance(model, Annotator):
        model = load(model)
    warm_up(model)
    pool = ThreadPool(model, workers or usable_cores(), limits or Limits())
    return Starlette(routes=[Mount("", Endpoint(Service(pool, access, log)))])


class Endpoint:
    """Hands each ASGI request to the service."""

    def __init__(self, service: Service) -> None:
        self._service = service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await send({"type": "websocket.close"})
            return
        reply = await self._answer(Request.from_scope(scope), receive)
        headers = [*reply.headers, (b"content-length", b"%d" % len(reply.body))]
        await send({"type": "http.response.start", "status": reply.status, "headers": headers})
        await send({"type": "http.response.body", "body": reply.body})

    async def _answer(self, request: Request, receive: Receive) -> Reply:
        answer: asyncio.Future[Reply] = asyncio.get_running_loop().create_future()

        def respond(reply: Reply) -> None:
            if not answer.cancelled():
                answer.set_result(reply)

        exchange = self._service.begin(request, respond)
        try:
            while exchange.is_reading:
                exchange = await _read_piece(exchange, receive)
            with closing(_DisconnectWatch(exchange, receive)):
                return await answer
        finally:
            exchange.abandon()  # This has an effect only if the task was cancelled, or `receive` failed.


async def _read_piece(exchange: Exchange, receive: Receive) -> Exchange:
    """Pass on the next piece of the body, and return the exchange that stands for the request now."""
    try:
        async with asyncio.timeout(exchange.deadline - monotonic()):
            message = await receive()
    except TimeoutError:
        exchange.time_out()
        return exchange
    if message["type"] == "http.disconnect":
        exchange.abandon()
        return exchange
    exchange.feed(bytes(message.get("body", b"")))
    if message.get("more_body"):
        return exchange
    return exchange.finish()


class _DisconnectWatch:
    """Drops a request's work if its client leaves before `close` is called."""

    def __init__(self, exchange: Exchange, receive: Receive) -> None:
        self._exchange = exchange
        self._receive = receive
        timer = asyncio.get_running_loop().call_later(_UNWATCHED_SECONDS, self._start)
        self._pending: asyncio.TimerHandle | asyncio.Task[None] = timer

    def close(self) -> None:
        self._pending.cancel()

    def _start(self) -> None:
        self._pending = asyncio.create_task(self._watch())

    async def _watch(self) -> None:
        message = await self._receive()
        if message["type"] == "http.disconnect":
            self._exchange.abandon()

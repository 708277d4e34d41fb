"""The service as an ASGI app."""

import asyncio
import os
from collections.abc import Iterable
from time import monotonic

from starlette.applications import Starlette
from starlette.routing import Mount
from starlette.types import Receive, Scope, Send

from aia._base.workers import usable_cores
from aia.annotator import Annotator, load
from aia.errors import InputError
from aia.server.access import Access
from aia.server.access_log import AccessLog
from aia.server.labelling import warm_up
from aia.server.limits import Limits
from aia.server.messages import Reply, Request
from aia.server.pool import Threads
from aia.server.service import CLIENT_LEFT, Service, Upload


def create_app(
    model: Annotator | str | os.PathLike[str],
    *,
    token: str | None = None,
    allow_hosts: Iterable[str] = (),
    workers: int | None = None,
    limits: Limits | None = None,
    access_log: str | os.PathLike[str] | None = None,
) -> Starlette:
    """The service as an ASGI app, to run under any asyncio server or to mount in another app.

    Parameters
    ----------
    model : Annotator or path
    token : str, optional
        The bearer token that every route but /health, /openapi.json and the page then needs.
    allow_hosts : iterable of str
        Without a token: names, besides localhost, by which the app may be reached through a loopback
        address, and whose pages may post to it.
    workers : int, optional
        Threads that annotate; by default the cores that the process may use.
    limits : Limits, optional
    access_log : path, optional
        A file that gets a line of JSON for each reply, or "-" for standard output.
    """
    if workers is not None and workers < 1:
        raise InputError(f"workers must be at least 1, got {workers!r}")
    access, log = Access(token, allow_hosts), None if access_log is None else AccessLog(access_log)
    model = model if isinstance(model, Annotator) else load(model)
    warm_up(model)
    service = Service(Threads(model, workers or usable_cores(), limits or Limits()), access, log)

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await send({"type": "websocket.close"})
        answer: asyncio.Future[Reply] = asyncio.get_running_loop().create_future()
        if upload := service.begin(
            _request(scope), lambda reply: None if answer.done() else answer.set_result(reply)
        ):
            await _read(upload, receive)
        status, body, headers = await answer
        listed = [*headers, (b"content-length", b"%d" % len(body))]
        await send({"type": "http.response.start", "status": status, "headers": listed})
        await send({"type": "http.response.body", "body": body})

    return Starlette(routes=[Mount("", serve)])


def _request(scope: Scope) -> Request:
    root, headers = scope.get("root_path", ""), dict(reversed(list(scope["headers"])))
    path, address = scope["path"].removeprefix(root), (scope.get("server") or [""])[0]
    return Request(scope["method"], path, scope["query_string"], headers, address, root)


async def _read(upload: Upload, receive: Receive) -> None:
    try:
        while upload.reading:
            async with asyncio.timeout(upload.deadline - monotonic()):
                message = await receive()
            if message["type"] == "http.disconnect":
                break
            upload.feed(bytes(message.get("body", b"")))
            if not message.get("more_body"):
                upload.finish()
    except TimeoutError:
        upload.break_off()
    finally:
        upload.break_off(CLIENT_LEFT)

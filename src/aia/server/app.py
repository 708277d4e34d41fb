"""The ASGI app: its routes, and the admission of requests."""

import asyncio
import os
import time
from collections.abc import Awaitable, Callable, Iterable
from typing import Any

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from aia._base.workers import usable_cores
from aia.annotator import Annotator, load
from aia.errors import InputError
from aia.server.access import Access
from aia.server.labelling import Outcome, warm_up
from aia.server.limits import Limits, Refusal
from aia.server.metrics import Metrics
from aia.server.openapi import describe
from aia.server.page import page
from aia.server.pool import Threads, WorkerPool
from aia.server.replies import refused, reply
from aia.server.uploads import Content, Uploads


def create_app(
    model: Annotator | str | os.PathLike[str],
    *,
    token: str | None = None,
    allow_hosts: Iterable[str] = (),
    workers: int | None = None,
    limits: Limits | None = None,
) -> Starlette:
    """The service as an ASGI app, to run under any asyncio server or to mount in another app.

    Parameters
    ----------
    model : Annotator or path
    token : str, optional
        The bearer token that /annotate, /vocabulary and /metrics then need.
    allow_hosts : iterable of str
        Without a token: names, besides localhost, by which the app may be reached through a loopback
        address, and whose pages may post to it.
    workers : int, optional
        Threads that annotate; by default the cores that the process may use.
    limits : Limits, optional
    """
    if workers is not None and workers < 1:
        raise InputError(f"workers must be at least 1, got {workers!r}")
    access = Access(token, allow_hosts)
    model = model if isinstance(model, Annotator) else load(model)
    warm_up(model)
    return Service(Threads(model, workers or usable_cores(), limits or Limits()), access).app


class Service:
    def __init__(self, pool: WorkerPool, access: Access) -> None:
        self.pool, self.access, self.limits = pool, access, pool.limits
        self.uploads, self.queued, self.metrics = Uploads(self.limits), 0, Metrics()
        self.metrics.watch("aia_queue_requests", "Requests waiting or being worked on.", lambda: self.queued)
        self.metrics.watch("aia_upload_bytes", "Bytes of bodies in memory.", lambda: self.uploads.held)
        self._annotation = self._route("/annotate", self._annotate, method="POST")
        routes = [
            self._annotation,
            self._route("/health", self._health, public=True),
            self._route("/vocabulary", self._vocabulary),
            self._route("/metrics", self._metrics),
            self._route("/openapi.json", self._openapi, public=True),
            self._route("/", self._page, public=True),
        ]
        self.app = Starlette(routes=routes, exception_handlers={404: self._no_route, 405: self._no_route})
        self.app.router.redirect_slashes = False  # a redirect would repeat the client's Host header

    async def shortcut(self, scope: Scope, receive: Receive, send: Send) -> None:
        """As `app` where it is not mounted, but images skip Starlette's routing and middleware."""
        if scope["method"] == "POST" and scope["path"] == self._annotation.path:
            response = await self._annotation.endpoint(Request(scope, receive))
            await response(scope, receive, send)
        else:
            await self.app(scope, receive, send)

    async def check_model(self, pool: WorkerPool | None = None) -> None:
        """Raise a `Refusal` if the model of this pool, or else of the current one, cannot be trusted."""

    def _route(
        self,
        path: str,
        answer: Callable[[Request], Awaitable[Response]],
        *,
        method: str = "GET",
        public: bool = False,
    ) -> Route:
        async def endpoint(request: Request) -> Response:
            try:
                self.access.check(request, public=public)
                response = await answer(request)
            except Refusal as refusal:
                response = refused(refusal)
            self.metrics.requests(path, response.status_code).inc()
            return response

        return Route(path, endpoint, methods=[method], name=answer.__name__.lstrip("_"))

    async def _no_route(self, request: Request, error: Any) -> Response:
        self.metrics.requests("other", error.status_code).inc()
        reason = f"{error.detail.lower()}; post images to /annotate, and see /openapi.json for the rest"
        return refused(Refusal(error.status_code, reason), error.headers)

    async def _annotate(self, request: Request) -> Response:
        start = time.perf_counter()
        # Refuse before reading, but give no place in the queue until the body is in: slow clients hold none.
        self._check_queue()
        with self.uploads.of(request) as upload:
            content = await upload.read()
            await self.check_model()
            self._check_queue()
            pool = self.pool  # one model answers the whole request, even if it is swapped meanwhile
            self.queued += 1
            pool.requests += 1
            try:
                outcomes = await _label_all(pool, content)
            finally:
                self.queued -= 1
                pool.requests -= 1
        await self.check_model(pool)
        results = []
        for (name, _), outcome in zip(content.images, outcomes, strict=True):
            self.metrics.images(outcome.status).inc()
            results.append({"image": name, **outcome.fields})
        status = min(outcome.status for outcome in outcomes)
        if status == 200:
            self.metrics.seconds.observe(time.perf_counter() - start)
        headers = {"aia-model": pool.model.fingerprint} if pool.model.fingerprint else None
        return reply(results if content.multipart else results[0], status, headers)

    def _check_queue(self) -> None:
        if self.queued >= self.limits.queue:
            raise Refusal(503, f"the queue of {self.limits.queue} requests is full; try again")

    async def _health(self, request: Request) -> Response:
        await self.check_model()
        return reply({"status": "ok", "model": self.pool.model.fingerprint})

    async def _vocabulary(self, request: Request) -> Response:
        return reply({"vocabulary": self.pool.model.vocabulary})

    async def _metrics(self, request: Request) -> Response:
        return self.metrics.response()

    async def _openapi(self, request: Request) -> Response:
        return reply(describe(self.limits, request.scope.get("root_path", ""), self.access.needs_token))

    async def _page(self, request: Request) -> Response:
        return page()


async def _label_all(pool: WorkerPool, content: Content) -> list[Outcome]:
    """A request offers each worker one image at a time, so that other requests get their turns between."""
    outcomes: dict[int, Outcome] = {}
    remaining = enumerate(content.images)

    async def lane() -> None:
        for index, (_, image) in remaining:
            outcomes[index] = await pool.label(image, content.options)

    lanes = min(pool.size, len(content.images))
    await (lane() if lanes == 1 else asyncio.gather(*(lane() for _ in range(lanes))))
    return [outcomes[index] for index in range(len(outcomes))]

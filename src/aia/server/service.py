"""The routes. They know neither sockets nor ASGI."""

from collections.abc import Callable
from time import monotonic

from aia.server.access import Access
from aia.server.access_log import AccessLog
from aia.server.exchanges import ANSWERED, Exchange, Upload, Workload
from aia.server.messages import Refusal, Reply, Request, Respond, json_reply, refusal_for
from aia.server.metrics import Metrics
from aia.server.openapi import describe
from aia.server.page import page
from aia.server.pool import WorkerPool

_IMAGE_PATHS = ("/annotate", "/embed")
_PUBLIC_PATHS = ("/health", "/openapi.json", "/")
_HINT = "post images to /annotate, and see /openapi.json for the rest"


class Service:
    """Answers the requests that a transport hands over."""

    def __init__(self, pool: WorkerPool, access: Access, log: AccessLog | None) -> None:
        self.limits = pool.limits
        self.metrics = Metrics()
        self.workload = Workload(pool, self.limits, self.metrics)
        self._access = access
        self._log = log
        self._get_routes: dict[str, Callable[[Request], Reply]] = {
            "/": self._page,
            "/health": self._health,
            "/metrics": self._metrics,
            "/model": self._model,
            "/openapi.json": self._openapi,
            "/vocabulary": self._vocabulary,
        }
        self.metrics.add_gauge(
            "aia_queue_requests",
            "Requests waiting or being worked on.",
            lambda: self.workload.queued_requests,
        )
        self.metrics.add_gauge(
            "aia_upload_bytes", "Bytes of bodies in memory.", lambda: self.workload.held_bytes
        )

    def begin(self, request: Request, respond: Respond) -> Exchange:
        """Take a request's head, and return the exchange that takes its body.

        `respond` is called exactly once, and perhaps before this returns.
        """
        started = monotonic()
        route = self._route(request)

        def record_and_respond(reply: Reply) -> None:
            seconds = monotonic() - started
            respond(self._logged(request, reply, seconds))
            self._count(route, reply.status, seconds)  # The client need not wait for this.

        try:
            if route in _IMAGE_PATHS:
                self._access.check(request)
                # A full queue refuses before the body. A place is given after it, so slow clients hold none.
                if not self.workload.queue_is_full():
                    return Upload(self.workload, request, record_and_respond)
                reply = self.workload.queue_full_reply
            elif route in self._get_routes:
                reply = self._get(request)
            else:
                reply = self._no_route(request)
        except Exception as error:
            reply = refusal_for(error).reply()
        record_and_respond(reply)
        return ANSWERED

    def reply_to_unread(self, refusal: Refusal) -> Reply:
        """Return the reply to a request whose head was not read, and record it like any other."""
        self._count("other", refusal.status, 0.0)
        return self._logged(None, refusal.reply(), 0.0)

    def _route(self, request: Request) -> str:
        """Return the request's path if a route takes it, and otherwise "other"."""
        if request.method == "POST" and request.path in _IMAGE_PATHS:
            return request.path
        if request.method in ("GET", "HEAD") and request.path in self._get_routes:
            return request.path
        return "other"

    def _count(self, route: str, status: int, seconds: float) -> None:
        self.metrics.requests(route, status).inc()
        if status == 200 and route in _IMAGE_PATHS:
            self.metrics.seconds.observe(seconds)

    def _logged(self, request: Request | None, reply: Reply, seconds: float) -> Reply:
        """Log a reply, and return it as it is to be sent."""
        if self._log is None:
            return reply
        return self._log.write(request, reply, seconds)

    def _get(self, request: Request) -> Reply:
        if request.path in _PUBLIC_PATHS:
            self._access.check_public(request)
        else:
            self._access.check(request)
        return self._get_routes[request.path](request)

    def _no_route(self, request: Request) -> Reply:
        if request.path in _IMAGE_PATHS:
            methods = b"POST"
        elif request.path in self._get_routes:
            methods = b"GET, HEAD"
        else:
            return Refusal(404, f"not found; {_HINT}").reply()
        return Refusal(405, f"method not allowed; {_HINT}").reply(((b"allow", methods),))

    def _page(self, request: Request) -> Reply:
        return page()

    def _health(self, request: Request) -> Reply:
        pool = self.workload.pool
        if not pool.has_workers():
            return json_reply({"status": "no worker", "model": pool.fingerprint}, 503)
        return json_reply({"status": "ok", "model": pool.fingerprint})

    def _metrics(self, request: Request) -> Reply:
        return self.metrics.reply(self.workload.pool.model_info)

    def _model(self, request: Request) -> Reply:
        return json_reply(self.workload.pool.model_info)

    def _openapi(self, request: Request) -> Reply:
        return json_reply(describe(self.limits, request.root, needs_token=self._access.needs_token))

    def _vocabulary(self, request: Request) -> Reply:
        return json_reply({"vocabulary": self.workload.pool.model_info["vocabulary"]})

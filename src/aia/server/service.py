"""The routes, and the admission of requests. It knows neither sockets nor ASGI."""

import json
from collections.abc import Callable
from functools import partial
from time import monotonic

from aia.server.access import Access
from aia.server.access_log import AccessLog
from aia.server.forms import Form
from aia.server.labelling import Outcome
from aia.server.limits import Refusal
from aia.server.messages import Reply, Request, encoded_reply, json_reply, refused
from aia.server.metrics import Metrics
from aia.server.openapi import describe
from aia.server.options import options_of, query_options
from aia.server.page import page
from aia.server.pool import WorkerPool

Respond = Callable[[Reply], None]
FOR_IMAGES = "/annotate", "/embed"
PUBLIC = "/health", "/openapi.json", "/"


class Service:
    def __init__(self, pool: WorkerPool, access: Access, log: AccessLog | None) -> None:
        self.pool, self.access, self.log, self.limits = pool, access, log, pool.limits
        self.queued = 0  # requests that have arrived whole and are not answered yet
        self.held = (
            0  # bytes of bodies, counted as they arrive: a length that is only announced holds no memory
        )
        self.metrics = Metrics(lambda: self.pool.model)
        self.metrics.watch("aia_queue_requests", "Requests waiting or being worked on.", lambda: self.queued)
        self.metrics.watch("aia_upload_bytes", "Bytes of bodies in memory.", lambda: self.held)
        self.queue_is_full = refused(
            Refusal(503, f"the queue of {self.limits.queue} requests is full; try again")
        )
        self.pages: dict[str, Callable[[Request], Reply]] = {
            "/health": lambda _: json_reply({"status": "ok", "model": self.pool.model.fingerprint}),
            "/vocabulary": lambda _: json_reply({"vocabulary": self.pool.model.vocabulary}),
            "/model": lambda _: json_reply(self.pool.model.info()),
            "/metrics": lambda _: self.metrics.reply(),
            "/openapi.json": lambda asked: json_reply(describe(self.limits, asked.root, access.needs_token)),
            "/": lambda _: page(),
        }

    def begin(self, request: Request, respond: Respond) -> "Upload | None":
        """Respond now, or give what takes the body and will."""
        start, path = monotonic(), request.path
        try:
            if request.method == "POST" and path in FOR_IMAGES:
                self.access.check(request, public=False)
                # Refuse before reading, but give no place until the body is in: slow clients hold none.
                if self.queued < self.limits.queue:
                    return Upload(self, request, respond, start)
                reply = self.queue_is_full
            elif request.method in ("GET", "HEAD") and path in self.pages:
                self.access.check(request, public=path in PUBLIC)
                reply = self.pages[path](request)
            else:
                allowed = b"POST" if path in FOR_IMAGES else b"GET, HEAD" if path in self.pages else b""
                cause = "method not allowed" if allowed else "not found"
                reason = f"{cause}; post images to /annotate, and see /openapi.json for the rest"
                reply = refused(
                    Refusal(405 if allowed else 404, reason), ((b"allow", allowed),) if allowed else ()
                )
                path = "other"
        except Refusal as refusal:
            reply = refused(refusal)
        respond(self.recorded(request, path, reply, start))
        return None

    def recorded(self, request: Request | None, route: str, reply: Reply, start: float) -> Reply:
        self.metrics.requests(route, reply.status).inc()
        return self.log.logged(request, reply, monotonic() - start) if self.log else reply


class Upload:
    """A request with images, from its headers to its reply. It responds once, and then ignores the rest."""

    def __init__(self, service: Service, request: Request, respond: Respond, start: float) -> None:
        self.service, self.request, self.respond, self.start = service, request, respond, start
        self.options, self.size = query_options(request.path == "/embed", request.query), 0
        self.deadline = start + service.limits.client_seconds  # for the next piece of the body
        self.pieces: list[bytes] = []
        if (length := request.headers.get(b"content-length", b"")).isdigit():
            self._check_size(float(length))
        kind = request.headers.get(b"content-type", b"")
        self.form = Form(kind, service.limits.files) if kind[:19].lower() == b"multipart/form-data" else None
        self.reading = True

    def feed(self, piece: bytes) -> None:
        if not self.reading:
            return
        limits = self.service.limits
        # Bytes buy time, but it cannot be saved up: a quick start does not pay for a long trickle.
        self.deadline = min(
            self.deadline + len(piece) / limits.upload_rate, monotonic() + limits.client_seconds
        )
        self.size += len(piece)
        self.service.held += len(piece)
        try:
            self._check_size(self.size)
            if self.service.held > max(limits.held_bytes, limits.body_bytes):
                raise Refusal(503, "the memory for uploads is full; try again")
            (self.form.write if self.form else self.pieces.append)(piece)
        except Refusal as refusal:
            self._answer(refused(refusal))

    def break_off(self, refusal: Refusal | None = None) -> None:
        """The body will not end; by default since its deadline has passed."""
        limits = self.service.limits
        slow = f"came at under {limits.upload_rate} bytes a second"
        reason = f"the body paused for {limits.client_seconds:g} s, or {slow}"
        if self.reading:
            self._answer(refused(refusal or Refusal(408, reason)))

    def finish(self) -> None:
        """The body is whole."""
        service = self.service
        if not self.reading:
            return
        try:
            if self.form:
                self.form.check_whole()
                self.options = options_of(self.options.embed, self.request.query, self.form.fields)
            elif not self.size:
                raise Refusal(400, "the body is empty; send an image as the body, or as multipart files")
        except Refusal as refusal:
            return self._answer(refused(refusal))
        if service.queued >= service.limits.queue:
            return self._answer(service.queue_is_full)
        self.reading, self.pool = False, service.pool  # one model answers it all, even if swapped meanwhile
        service.queued += 1
        self.pool.requests += 1
        if self.form is None:
            return self.pool.submit(self.pieces, self.options, self._on_body_done)
        # A form offers each worker one image at a time, so that other requests get their turns between.
        self.outcomes: dict[int, Outcome] = {}
        self.offered = 0
        for _ in range(self.pool.size):
            self._offer(self.form)

    def _offer(self, form: Form) -> None:
        if (place := self.offered) < len(form.files):
            self.offered += 1
            self.pool.submit(form.files[place][1], self.options, partial(self._on_file_done, form, place))

    def _on_body_done(self, outcome: Outcome) -> None:
        self._done(outcome[0], self._named(b'"body"', outcome))

    def _on_file_done(self, form: Form, place: int, outcome: Outcome) -> None:
        self.outcomes[place] = outcome
        self._offer(form)
        if len(self.outcomes) == len(form.files):
            each = (
                self._named(json.dumps(name).encode(), self.outcomes[n])
                for n, (name, _) in enumerate(form.files)
            )
            self._done(min(self.outcomes.values())[0], b"[%s]" % b", ".join(each))

    def _named(self, name: bytes, outcome: Outcome) -> bytes:
        self.service.metrics.images(outcome[0]).inc()
        return b'{"image": %s, %s' % (name, outcome[1][1:])

    def _done(self, status: int, content: bytes) -> None:
        self.service.queued -= 1
        self.pool.requests -= 1
        if status == 200:
            self.service.metrics.seconds.observe(monotonic() - self.start)
        self._answer(encoded_reply(content, status, self.pool.headers))

    def _answer(self, reply: Reply) -> None:
        self.reading, self.pieces = False, []
        self.service.held -= self.size
        if self.form:
            self.form.close()
        self.respond(self.service.recorded(self.request, self.request.path, reply, self.start))

    def _check_size(self, size: float) -> None:
        if size > self.service.limits.body_bytes:
            raise Refusal(413, f"the body is over the limit of {self.service.limits.body_bytes} bytes")


CLIENT_LEFT = Refusal(400, "the client left before the body ended")

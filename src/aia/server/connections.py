"""The limits that an ASGI app cannot keep, since it sees a request only once its headers are whole.

This extends uvicorn's protocol class, which is why the `server` extra names uvicorn's minor version.
"""

import asyncio
from collections import deque
from types import SimpleNamespace
from typing import Any

import httptools
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol, RequestResponseCycle

from aia.server.limits import Limits, Refusal
from aia.server.metrics import Metrics
from aia.server.replies import refused


class Connection(HttpToolsProtocol):
    def __init__(self, limits: Limits, metrics: Metrics, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._limits, self._metrics = limits, metrics
        self._unanswered: deque[RequestResponseCycle] = deque()
        self._in_headers = self._in_body = self._hung_up = False
        self._overhead = 0  # bytes since the last that were of use: headers, chunk sizes or trailers
        self._reply: list[bytes] = []
        self._timers: dict[str, asyncio.TimerHandle] = {}

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._for_replies = SimpleNamespace(
            write=self._write, is_closing=transport.is_closing, close=self._hang_up
        )
        self._start("read", self._limits.client_seconds, self._time_out)
        if len(self.connections) > self._limits.connections:
            self._refuse(Refusal(503, f"all {self._limits.connections} connections are in use; try again"))

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._abandon_requests()
        self._stop("read")
        self._stop("write")
        del self._for_replies
        self.cycle = None  # type: ignore[assignment]  # with no circle left, buffers are freed at once

    def data_received(self, data: bytes) -> None:
        if self._hung_up:
            return
        self._unset_keepalive_if_required()
        self._overhead += len(data)
        try:
            while data := self._parse(data):
                pass
            self._check_header_size(self._overhead)
        except Refusal as refusal:
            self._refuse(refusal)
        except httptools.HttpParserError as error:
            cause = error.__context__
            self._refuse(cause if isinstance(cause, Refusal) else Refusal(400, "not a valid HTTP request"))

    def _parse(self, data: bytes) -> bytes:
        """Parse the data, and return any that must be parsed again."""
        try:
            self.parser.feed_data(data)
        except httptools.HttpParserUpgrade as upgrade:
            # Clients such as Java's offer HTTP/2 unasked. The parser then skips the body, so drop the offer.
            method, version = self.parser.get_method(), self.parser.get_http_version().encode()
            if method == b"CONNECT":
                raise Refusal(400, "this is not a proxy") from None
            lines = [b"%s: %s\r\n" % header for header in self.headers if header[0] != b"upgrade"]
            self.parser = httptools.HttpRequestParser(self)
            return b"%s %s HTTP/%s\r\n%s\r\n%s" % (
                (method, self.url, version, b"".join(lines), data[upgrade.args[0] :])
            )
        return b""

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._in_headers = True
        if not self._unanswered:
            self._start("read", self._limits.client_seconds, self._time_out)

    def on_headers_complete(self) -> None:
        self._check_header_size(len(self.url) + sum(len(name) + len(text) + 4 for name, text in self.headers))
        if len(self._unanswered) >= self._limits.pipelined:
            raise Refusal(429, f"over {self._limits.pipelined} requests are unanswered on this connection")
        if self.parser.should_upgrade():
            return
        super().on_headers_complete()
        self._stop("read")  # the app times the body
        self._in_headers, self._in_body, self._overhead = False, True, 0
        self.cycle.transport = self._for_replies  # type: ignore[assignment]
        self._unanswered.append(self.cycle)

    def on_body(self, body: bytes) -> None:
        self._overhead = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        if self._in_body:
            self._in_body, self._overhead = False, 0
            super().on_message_complete()

    def on_response_complete(self) -> None:
        if self._hung_up:
            return
        self._flush()
        self._unanswered.popleft()
        super().on_response_complete()
        if not self._unanswered:
            # Unlike uvicorn's timer, this one goes on while the rest of a refused body arrives.
            self._unset_keepalive_if_required()
            self._start("read", self._limits.idle_seconds, self._time_out)

    def pause_writing(self) -> None:
        super().pause_writing()
        self._start("write", self._limits.client_seconds, self.transport.abort)

    def resume_writing(self) -> None:
        super().resume_writing()
        self._stop("write")

    def shutdown(self) -> None:
        if self._in_headers and not self._hung_up:
            self.retire(0)  # a request that has begun is under way too
        else:
            super().shutdown()

    def _write(self, data: bytes) -> None:
        """No reply is streamed, so its headers can wait for its body and go in one packet."""
        self._reply.append(data)
        if not self._unanswered[0].response_started:  # "100 Continue"
            self._flush()

    def _flush(self) -> None:
        if self._reply and not self.transport.is_closing():
            self.transport.write(b"".join(self._reply))
        self._reply.clear()

    def _check_header_size(self, size: int) -> None:
        if size > self._limits.header_bytes:
            raise Refusal(431, f"the headers are over the limit of {self._limits.header_bytes} bytes")

    def _time_out(self) -> None:
        if self._in_headers:
            self._refuse(Refusal(408, f"the headers took over {self._limits.client_seconds:g} s"))
        else:
            self._hang_up()

    def _refuse(self, refusal: Refusal) -> None:
        self._metrics.requests("other", refusal.status).inc()
        response = refused(refusal, {"connection": "close"})
        lines = b"".join(b"%s: %s\r\n" % header for header in response.raw_headers)
        self.transport.write(STATUS_LINE[refusal.status] + lines + b"\r\n" + response.body)
        self._in_body = True  # for all we know
        self._hang_up()

    def _hang_up(self) -> None:
        """Closing on a client that is still sending resets the connection, and it would never see why."""
        self._flush()
        self._hung_up = True
        self._abandon_requests()
        if self._in_body and not self.transport.is_closing():
            self.transport.write_eof()
            self.flow.resume_reading()
        else:
            self.transport.close()
        self._start("read", self._limits.client_seconds, self.transport.abort)

    def _abandon_requests(self) -> None:
        self.pipeline.clear()
        while self._unanswered:
            cycle = self._unanswered.pop()
            cycle.disconnected = True
            cycle.message_event.set()

    def _start(self, timer: str, seconds: float, action: Any) -> None:
        self._stop(timer)
        self._timers[timer] = self.loop.call_later(seconds, action)

    def _stop(self, timer: str) -> None:
        if handle := self._timers.pop(timer, None):
            handle.cancel()

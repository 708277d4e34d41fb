"""HTTP/1.1 over one connection of ``aia serve``. httptools parses; this keeps the order and the limits."""

import asyncio
import math
from collections import deque
from email.utils import formatdate
from functools import lru_cache
from http import HTTPStatus
from time import monotonic, time
from urllib.parse import unquote

import httptools

from aia.server.limits import Refusal
from aia.server.messages import CLOSE, Headers, Reply, Request, refused
from aia.server.service import CLIENT_LEFT, Service, Upload

# Clients that ask again at once would keep the cores busy with refusals. Beyond this rate those wait a
# little.
REFUSALS_A_SECOND, REFUSALS_AT_ONCE, LONGEST_HOLD = 2000, 200, 0.5


class Connections(set["Connection"]):
    """All that are open."""

    def __init__(self, service: Service) -> None:
        self.service, self.next_refusal, self.stopping = service, 0.0, False

    def hold_of_refusal(self) -> float:
        now = monotonic()
        earliest = now - REFUSALS_AT_ONCE / REFUSALS_A_SECOND
        self.next_refusal = min(max(self.next_refusal, earliest) + 1 / REFUSALS_A_SECOND, now + LONGEST_HOLD)
        return self.next_refusal - now


class Turn:
    """One request's place in the order of replies."""

    __slots__ = "closes", "connection", "reply", "wants_body"

    def __init__(self, connection: "Connection", closes: bool, wants_body: bool = True) -> None:
        self.connection, self.closes, self.wants_body = connection, closes, wants_body
        self.reply: Reply | None = None

    def respond(self, reply: Reply) -> None:
        if reply.status == 503 and (hold := self.connection.all.hold_of_refusal()) > 0:
            asyncio.get_running_loop().call_later(hold, self.send, reply)
        else:
            self.send(reply)

    def send(self, reply: Reply) -> None:
        self.reply = reply
        self.connection.flush()


class Connection(asyncio.Protocol):
    transport: asyncio.Transport

    def __init__(self, connections: Connections) -> None:
        self.all, self.service, self.limits = connections, connections.service, connections.service.limits
        self.parser: httptools.HttpRequestParser | None = httptools.HttpRequestParser(
            self
        )  # None after the last
        self.turns: deque[Turn] = deque()
        self.upload: Upload | None = None  # whose body is arriving
        self.url, self.headers = b"", list[tuple[bytes, bytes]]()
        self.in_headers = self.in_body = self.parsing = self.hung_up = self.owes_continue = False
        self.overhead = 0  # bytes since the last that were of use: headers, chunk sizes or trailers
        self.read_by, self.write_by = monotonic() + self.limits.client_seconds, math.inf

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self.transport, self.address = transport, (transport.get_extra_info("sockname") or [""])[0]
        self.all.add(self)
        if len(self.all) > self.limits.connections:
            self.refuse(Refusal(503, f"all {self.limits.connections} connections are in use; try again"))

    def connection_lost(self, exc: Exception | None) -> None:
        self.all.discard(self)
        self.hung_up = True
        self.stop_reading()

    def data_received(self, data: bytes) -> None:
        self.overhead += len(data)
        self.parsing, refusal = True, None
        try:
            while data and self.parser:
                data = self.parse(self.parser, data)
            self.check_header_size(self.overhead)
        except Refusal as error:
            refusal = error
        except httptools.HttpParserError as error:
            cause = error.__context__
            refusal = cause if isinstance(cause, Refusal) else Refusal(400, "not a valid HTTP request")
        self.parsing = False
        if refusal and self.parser:
            self.refuse(refusal)
        self.flush()

    def parse(self, parser: httptools.HttpRequestParser, data: bytes) -> bytes:
        """Parse the data, and return any that must be parsed again."""
        try:
            parser.feed_data(data)
        except httptools.HttpParserUpgrade as upgrade:
            # Clients such as Java's offer HTTP/2 unasked. The parser then skips the body, so drop the offer.
            method, version = parser.get_method(), parser.get_http_version().encode()
            if method == b"CONNECT":
                raise Refusal(400, "this is not a proxy") from None
            lines = b"".join(b"%s: %s\r\n" % header for header in self.headers if header[0] != b"upgrade")
            self.parser = self.parser and httptools.HttpRequestParser(self)
            return b"%s %s HTTP/%s\r\n%s\r\n%s" % (method, self.url, version, lines, data[upgrade.args[0] :])
        return b""

    def on_message_begin(self) -> None:
        self.url, self.headers, self.header_bytes, self.in_headers = b"", [], 0, True
        self.read_by = monotonic() + self.limits.client_seconds

    def on_url(self, url: bytes) -> None:
        self.url += url

    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers.append((name.lower(), value))
        self.header_bytes += len(name) + len(value) + 4

    def on_headers_complete(self) -> None:
        parser = self.parser
        if parser is None or parser.should_upgrade():
            return
        self.check_header_size(len(self.url) + self.header_bytes)
        if len(self.turns) >= self.limits.pipelined:
            raise Refusal(429, f"over {self.limits.pipelined} requests are unanswered on this connection")
        request = Request(
            parser.get_method().decode(), *_target(self.url), dict(self.headers[::-1]), self.address
        )
        stays = parser.should_keep_alive() and parser.get_http_version() == "1.1"
        self.turns.append(turn := Turn(self, not stays, request.method != "HEAD"))
        self.in_headers, self.in_body, self.overhead, self.read_by = False, True, 0, math.inf
        self.upload = self.service.begin(request, turn.respond)
        if request.headers.get(b"expect", b"").lower() == b"100-continue":
            self.owes_continue = self.upload is not None
            turn.closes |= self.upload is None  # whether the body still comes is the client's choice

    def on_body(self, piece: bytes) -> None:
        self.overhead = 0
        if self.upload:
            self.upload.feed(piece)

    def on_message_complete(self) -> None:
        if not self.in_body:
            return
        upload, self.upload, self.in_body, self.owes_continue, self.overhead = (
            self.upload,
            None,
            False,
            False,
            0,
        )
        if self.turns and self.turns[-1].closes:
            self.parser = None
        if upload:
            upload.finish()

    def flush(self) -> None:
        """Write the replies whose turn has come."""
        turns = self.turns
        if self.parsing or self.hung_up:
            return
        while turns and (reply := turns[0].reply):
            turn = turns.popleft()
            is_last = self.all.stopping and not turns and not self.in_headers
            closes = turn.closes or is_last or CLOSE[0] in reply.headers
            head = _head(reply.status, reply.headers, closes, int(time()))
            self.transport.write(
                b"%s%d\r\n\r\n%s" % (head, len(reply.body), reply.body if turn.wants_body else b"")
            )
            if closes:
                return self.hang_up()
            if not turns and not self.in_headers:
                self.read_by = monotonic() + self.limits.idle_seconds  # also while a refused body goes on
        if self.owes_continue and len(turns) == 1:
            self.owes_continue = False
            self.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")

    def pause_writing(self) -> None:
        self.write_by = monotonic() + self.limits.client_seconds
        self.transport.pause_reading()

    def resume_writing(self) -> None:
        self.write_by = math.inf
        self.transport.resume_reading()

    def sweep(self, now: float) -> None:
        """Keep the deadlines. A timer for each would cost every request more than this costs them all."""
        if now > self.write_by:
            self.transport.abort()
        elif self.upload and self.upload.reading:
            if now > self.upload.deadline:
                self.upload.break_off()
        elif now > self.read_by and self.in_headers:
            self.refuse(Refusal(408, f"the headers took over {self.limits.client_seconds:g} s"))
        elif not (self.turns or self.in_headers or self.hung_up) and (
            self.all.stopping or now > self.read_by
        ):
            self.hang_up()

    def check_header_size(self, size: int) -> None:
        if size > self.limits.header_bytes:
            raise Refusal(431, f"the headers are over the limit of {self.limits.header_bytes} bytes")

    def refuse(self, refusal: Refusal) -> None:
        """What follows cannot be read, so this is the last reply."""
        answered, self.in_body = self.in_body, True  # more may come, for all we know
        if not answered:
            self.turns.append(Turn(self, True))
            self.turns[-1].reply = self.service.recorded(None, "other", refused(refusal), monotonic())
        if self.turns:
            self.turns[-1].closes = True
        self.stop_reading(refusal)
        if self.turns:
            self.flush()
        elif not self.hung_up:
            self.hang_up()

    def stop_reading(self, refusal: Refusal = CLIENT_LEFT) -> None:
        upload, self.upload, self.parser = self.upload, None, None
        self.in_headers, self.owes_continue, self.read_by = False, False, math.inf
        if upload:
            upload.break_off(refusal)

    def hang_up(self) -> None:
        """Closing on a client that is still sending resets the connection, and it would never see why."""
        self.hung_up, self.write_by = True, monotonic() + self.limits.client_seconds
        self.stop_reading()
        self.turns.clear()
        if self.in_body and not self.transport.is_closing():
            self.transport.write_eof()
        else:
            self.transport.close()


@lru_cache(64)
def _target(url: bytes) -> tuple[str, bytes]:
    """The path and the query."""
    parsed = httptools.parse_url(url)
    return unquote((parsed.path or b"/").decode("ascii")), parsed.query or b""


@lru_cache(64)
def _head(status: int, headers: Headers, closes: bool, second: int) -> bytes:
    """All but the length."""
    listed = dict([*headers, *(CLOSE if closes else ()), (b"date", _date(second))])
    lines = b"".join(b"%s: %s\r\n" % header for header in listed.items())
    return b"HTTP/1.1 %d %s\r\n%scontent-length: " % (status, HTTPStatus(status).phrase.encode(), lines)


@lru_cache(1)
def _date(second: int) -> bytes:
    return formatdate(second, usegmt=True).encode()

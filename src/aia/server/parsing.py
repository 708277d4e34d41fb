"""Turns the bytes of a connection into requests. httptools parses, and this adds the rest of RFC 9112."""

import re
from enum import Enum, auto
from functools import lru_cache
from time import monotonic
from typing import NamedTuple, Protocol
from urllib.parse import unquote

import httptools

from aia.server.messages import Refusal, Request, refusal_for

_AUTHORITY = re.compile(rb"(\[[0-9A-Za-z:.%_~-]+\]|[0-9A-Za-z._~%!$&'()*+,;=-]*)(:\d*)?")
_ABSOLUTE_TARGET = re.compile(rb"https?://(?P<authority>[^/?#]+)", re.IGNORECASE)
_INVALID = "not a valid HTTP request"


class Phase(Enum):
    """Where in the stream of requests a parser is."""

    IDLE = auto()  # It is before the first request, or between two.
    HEAD = auto()
    BODY = auto()
    STOPPED = auto()  # It ignores all that follows.


class Receiver(Protocol):
    """Gets the parts of each request, in their order."""

    def head_received(self, request: Request, *, expects_continue: bool) -> None:
        """Take a request's head, or raise a `Refusal`."""

    def body_received(self, piece: bytes) -> None:
        """Take the next piece of its body."""

    def request_ended(self) -> None:
        """Take the end of its body."""


class _Target(NamedTuple):
    path: str
    query: bytes
    authority: bytes  # It is empty unless the target is a whole URL.


class RequestParser:
    """Parses the requests of one connection. httptools calls the methods whose names begin with `on`."""

    def __init__(self, receiver: Receiver, local_address: str, max_header_bytes: int) -> None:
        self.phase = Phase.IDLE
        self.method = b""  # That of the request being read, once it is known.
        self.head_started_at = 0.0
        self._receiver = receiver
        self._local_address = local_address
        self._max_header_bytes = max_header_bytes
        self._parser = httptools.HttpRequestParser(self)
        self._accepts_another = True
        self._target = b""
        self._headers: list[tuple[bytes, bytes]] = []
        self._head_bytes = 0
        # httptools keeps a header until it ends, so all bytes since the last head or body are counted too.
        self._pending_bytes = 0

    def expects_head(self) -> bool:
        """Return whether the receiver may yet get another request."""
        return self._accepts_another or self.phase is Phase.HEAD

    def stop(self) -> None:
        """Ignore all that follows."""
        self._accepts_another = False
        self.phase = Phase.STOPPED

    def stop_after_this_request(self) -> None:
        """Read a request that has begun to its end, and ignore all that follows."""
        self._accepts_another = False
        if self.phase is Phase.IDLE:
            self.phase = Phase.STOPPED

    def feed(self, data: bytes) -> None:
        """Parse the next bytes. After a `Refusal`, nothing more can be parsed."""
        self._pending_bytes += len(data)
        while data and self.phase is not Phase.STOPPED:
            data = self._parse(data)
        if self.phase is not Phase.STOPPED:
            self._check_header_size(self._pending_bytes)

    def _parse(self, data: bytes) -> bytes:
        """Parse the data, and return what must be parsed again."""
        try:
            self._parser.feed_data(data)
        except httptools.HttpParserUpgrade as upgrade:
            # Clients such as Java's offer HTTP/2 unasked. httptools then skips the body, so drop the offer.
            (end_of_head,) = upgrade.args
            head = self._head_without_upgrade()
            self._parser = httptools.HttpRequestParser(self)
            return head + data[end_of_head:]
        except httptools.HttpParserError as error:
            if self.phase is Phase.STOPPED:
                return b""
            if isinstance(error, httptools.HttpParserCallbackError):
                raise refusal_for(error.__context__ or error) from None
            raise Refusal(400, _INVALID) from None
        return b""

    def on_message_begin(self) -> None:
        if self.phase is Phase.STOPPED:
            raise EOFError  # An exception is the only way to make httptools stop.
        self.phase = Phase.HEAD
        self.head_started_at = monotonic()
        self._target = b""
        self._headers = []
        self._head_bytes = 0

    def on_url(self, part: bytes) -> None:
        self.method = self._parser.get_method()
        self._target += part
        self._head_bytes += len(part)

    def on_header(self, name: bytes, value: bytes) -> None:
        if self.phase is Phase.HEAD:  # The others are trailers.
            self._headers.append((name.lower(), value.rstrip(b" \t")))
            self._head_bytes += len(name) + len(value) + len(b": \r\n")

    def on_headers_complete(self) -> None:
        self._check_header_size(self._head_bytes)
        if self.method == b"CONNECT":
            raise Refusal(400, "this is not a proxy")
        if self._parser.should_upgrade():
            return
        version = self._parser.get_http_version()
        request = self._request(version)
        expectation = request.headers.get(b"expect", b"").lower()
        # A client of HTTP/1.0 would take the interim reply for the final one.
        expects_continue = version == "1.1" and expectation == b"100-continue"
        self._receiver.head_received(request, expects_continue=expects_continue)
        self.phase = Phase.BODY
        self._pending_bytes = 0
        if version == "1.0" or not self._parser.should_keep_alive():
            self._accepts_another = False

    def on_body(self, piece: bytes) -> None:
        self._pending_bytes = 0
        self._receiver.body_received(piece)

    def on_message_complete(self) -> None:
        if self.phase is Phase.HEAD:  # It offers an upgrade, and will be parsed again.
            return
        self.phase = Phase.IDLE if self._accepts_another else Phase.STOPPED
        self.method = b""
        self._pending_bytes = 0
        self._receiver.request_ended()

    def _request(self, version: str) -> Request:
        """Return the request whose head has just ended, or raise a `Refusal` if it breaks a rule."""
        if version not in ("1.0", "1.1"):
            raise Refusal(505, "this server speaks HTTP/1.0 and HTTP/1.1")
        headers = dict(reversed(self._headers))
        self._check_host(version)
        if b"transfer-encoding" in headers:
            self._check_transfer_coding(version)
        target = _parse_target(self._target)
        if target.authority:
            headers[b"host"] = target.authority
        return Request(self.method.decode(), target.path, target.query, headers, self._local_address)

    def _values_of(self, wanted: bytes) -> list[bytes]:
        return [value for name, value in self._headers if name == wanted]

    def _check_host(self, version: str) -> None:
        hosts = self._values_of(b"host")
        if not hosts and version == "1.0":
            return
        if len(hosts) != 1:
            raise Refusal(400, f"a request needs one Host header, and this has {len(hosts)}")
        if not _AUTHORITY.fullmatch(hosts[0]):
            raise Refusal(400, "the Host header is not a host with an optional port")

    def _check_transfer_coding(self, version: str) -> None:
        if version == "1.0":
            raise Refusal(400, "HTTP/1.0 has no Transfer-Encoding")
        listed = b",".join(self._values_of(b"transfer-encoding"))
        codings = [coding.strip().lower() for coding in listed.split(b",")]
        if codings[-1] != b"chunked":
            raise Refusal(400, "the last transfer coding must be chunked")
        if len(codings) > 1:
            raise Refusal(501, "the only transfer coding that this server reads is chunked")

    def _check_header_size(self, size: int) -> None:
        if size > self._max_header_bytes:
            raise Refusal(431, f"the headers are over the limit of {self._max_header_bytes} bytes")

    def _head_without_upgrade(self) -> bytes:
        version = self._parser.get_http_version().encode()
        lines = [b"%s %s HTTP/%s\r\n" % (self.method, self._target, version)]
        lines += [b"%s: %s\r\n" % (name, value) for name, value in self._headers if name != b"upgrade"]
        return b"".join(lines) + b"\r\n"


@lru_cache(64)
def _parse_target(target: bytes) -> _Target:
    try:
        url = httptools.parse_url(target)
        path = unquote((url.path or b"/").decode("ascii"))
    except httptools.HttpParserError, UnicodeDecodeError:
        raise Refusal(400, _INVALID) from None
    query = url.query or b""
    if url.schema is None:
        return _Target(path, query, authority=b"")
    absolute = _ABSOLUTE_TARGET.match(target)
    if not absolute or not _AUTHORITY.fullmatch(absolute["authority"]):
        raise Refusal(400, "the target must be a path, or an HTTP URL without a user name")
    return _Target(path, query, authority=absolute["authority"])

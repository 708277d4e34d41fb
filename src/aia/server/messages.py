"""Requests, replies and refusals, in the form that the ASGI app and ``aia serve`` share."""

import json
import logging
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

logger = logging.getLogger("aia.server")

Headers = tuple[tuple[bytes, bytes], ...]

CONNECTION_CLOSE = (b"connection", b"close")
_JSON_HEADERS: Headers = ((b"content-type", b"application/json"), (b"x-content-type-options", b"nosniff"))
_HEADERS_BY_STATUS: dict[int, Headers] = {
    401: ((b"www-authenticate", b"Bearer"),),
    503: ((b"retry-after", b"1"),),
}


class Request(NamedTuple):
    """A request without its body."""

    method: str
    path: str
    query: bytes
    headers: dict[bytes, bytes]  # Names are in lower case. Of a repeated header, the first counts.
    local_address: str  # The server's own address, on which the request arrived.
    root: str = ""  # The path under which the app is mounted.

    @classmethod
    def from_scope(cls, scope: Mapping[str, Any]) -> Request:
        """Return the request that an ASGI scope describes."""
        headers: dict[bytes, bytes] = {}
        for name, value in scope["headers"]:
            headers.setdefault(name, value)
        root = scope.get("root_path", "")
        local_address, _port = scope.get("server") or ("", None)
        return cls(
            method=scope["method"],
            path=scope["path"].removeprefix(root),
            query=scope["query_string"],
            headers=headers,
            local_address=local_address,
            root=root,
        )

    def header(self, name: bytes) -> str | None:
        """Return a header's value as text, or None if the request lacks it."""
        value = self.headers.get(name)
        return None if value is None else value.decode("latin-1")


class Reply(NamedTuple):
    """A whole reply. The transport adds its length."""

    status: int
    body: bytes
    headers: Headers


Respond = Callable[[Reply], None]


class Refusal(Exception):
    """Raised to answer a request with an error status and its reason."""

    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status = status
        self.reason = reason

    def reply(self, headers: Headers = ()) -> Reply:
        """Return the reply that tells the client."""
        if self.status in (408, 413):  # The rest of such a body is not worth waiting for.
            headers = (*headers, CONNECTION_CLOSE)
        return json_reply({"image": None, "error": self.reason}, self.status, headers)


def refusal_for(error: BaseException) -> Refusal:
    """Return what the client is told of an exception. An unexpected one is logged, and becomes a 500."""
    if isinstance(error, Refusal):
        return error
    if isinstance(error, MemoryError):
        return Refusal(503, "the server is out of memory")
    logger.error("aia: failed on a request", exc_info=error)
    return Refusal(500, "a fault in aia; the server's log has the details")


def json_reply(content: Any, status: int = 200, headers: Headers = ()) -> Reply:
    """Return a reply with the content as JSON."""
    return encoded_json_reply(json.dumps(content).encode(), status, headers)


def encoded_json_reply(content: bytes, status: int, headers: Headers) -> Reply:
    """Return a reply with content that is JSON already."""
    all_headers = _JSON_HEADERS + _HEADERS_BY_STATUS.get(status, ()) + headers
    return Reply(status, content + b"\n", all_headers)

"""Requests and replies, as both the ASGI app and ``aia serve`` hand them over."""

import json
from typing import Any, NamedTuple

from aia.server.limits import Refusal

Headers = tuple[tuple[bytes, bytes], ...]
JSON: Headers = (b"content-type", b"application/json"), (b"x-content-type-options", b"nosniff")
_BY_STATUS: dict[int, Headers] = {401: ((b"www-authenticate", b"Bearer"),), 503: ((b"retry-after", b"1"),)}
CLOSE: Headers = ((b"connection", b"close"),)


class Request(NamedTuple):
    method: str
    path: str
    query: bytes
    headers: dict[bytes, bytes]  # the first of each, by its name in lower case
    address: str  # on which it arrived
    root: str = ""  # where the app is mounted

    def header(self, name: bytes) -> str | None:
        return self.headers[name].decode("latin-1") if name in self.headers else None


class Reply(NamedTuple):
    status: int
    body: bytes
    headers: Headers = JSON


def json_reply(content: Any, status: int = 200, headers: Headers = ()) -> Reply:
    return encoded_reply(json.dumps(content).encode(), status, headers)


def encoded_reply(content: bytes, status: int, headers: Headers) -> Reply:
    return Reply(status, content + b"\n", JSON + _BY_STATUS.get(status, ()) + headers)


def refused(refusal: Refusal, headers: Headers = ()) -> Reply:
    closing = refusal.status in (408, 413)  # the rest of such a body is not worth waiting for
    return json_reply({"image": None, "error": refusal.reason}, refusal.status, CLOSE if closing else headers)

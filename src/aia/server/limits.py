"""What the server takes on, and how it says no."""

import math
from dataclasses import dataclass

from aia.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Limits:
    """The server's limits. docs/server.md gives the reply that each one causes."""

    body_bytes: int = 64 * 2**20
    pixels: int = 80_000_000
    files: int = 100  # in one request
    queue: int = 128  # requests that have arrived whole and are not answered yet
    held_bytes: int = 512 * 2**20  # of all bodies together; one body always fits
    client_seconds: float = 10  # for the headers, for a pause in the body, and to take the reply
    upload_rate: int = 16 * 2**10  # bytes a second; a body may fall `client_seconds` behind this
    wait_seconds: float = 30  # for a free worker

    # The rest need the connections and processes, so they hold only under `aia serve`.
    image_seconds: float = 30
    header_bytes: int = 64 * 2**10
    connections: int = 4096
    pipelined: int = 64  # unanswered requests on one connection
    idle_seconds: float = 75  # above the minute for which proxies commonly keep a connection

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not (isinstance(value, int | float) and 0 < value < math.inf):
                raise InputError(f"the limit {name} must be a number above 0, got {value!r}")


class Refusal(Exception):
    """A request, or one image of it, gets this status and reason."""

    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status, self.reason = status, reason

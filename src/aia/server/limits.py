"""The limits on what the server takes on."""

import math
from dataclasses import dataclass

from aia.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Limits:
    """The limits of a server, for `create_app`. Each must be a number above 0.

    Parameters
    ----------
    body_bytes : int
        The size of one request's body. A larger one gets the status 413.
    pixels : int
        The pixels of one image. A larger one gets 413, before it is decoded.
    files : int
        The files in one form. A form with more gets 413.
    queue : int
        The requests that have arrived whole and are not answered yet. Further ones get 503.
    held_bytes : int
        The size of all bodies in memory together. Further ones get 503, but a single body always fits.
    client_seconds : float
        How long a body may pause before it gets 408. Under ``aia serve``, this is also the time for
        sending the headers, and for taking the reply.
    upload_rate : int
        The slowest upload, in bytes a second. A body that falls `client_seconds` behind it gets 408.
    wait_seconds : float
        How long an image may wait for a worker before it gets 503.
    image_seconds : float
        How long a worker may spend on an image before the image gets 422.
    header_bytes : int
        The size of one request's headers. Larger ones get 431.
    connections : int
        The open connections. Further ones get 503.
    pipelined : int
        The unanswered requests on one connection. The next gets 429.
    idle_seconds : float
        How long a connection stays open between requests.

    Notes
    -----
    The last five need control of the connections and of worker processes, so only ``aia serve`` keeps them.

    Examples
    --------
    >>> from aia.server import Limits
    >>> limits = Limits(files=10, body_bytes=20_000_000)
    >>> limits.queue
    128
    """

    body_bytes: int = 64 * 2**20
    pixels: int = 80_000_000
    files: int = 100
    queue: int = 128
    held_bytes: int = 512 * 2**20
    client_seconds: float = 10
    upload_rate: int = 16 * 2**10
    wait_seconds: float = 30
    image_seconds: float = 30
    header_bytes: int = 64 * 2**10
    connections: int = 4096
    pipelined: int = 64
    idle_seconds: float = 75  # Proxies commonly keep a connection for a minute.

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not (isinstance(value, int | float) and 0 < value < math.inf):
                raise InputError(f"the limit {name} must be a number above 0, got {value!r}")

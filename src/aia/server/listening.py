"""The socket on which ``aia serve`` listens, and the room for its connections."""

import os
import resource
import socket
from contextlib import suppress
from typing import Any, NamedTuple

from aia.errors import InputError
from aia.server.access import is_loopback
from aia.server.connections import SPARE_CONNECTIONS

# These are kept free for the event loop, the log, imports, and the channels to the launcher and the holders.
_RESERVED_DESCRIPTORS = 32


class _Endpoint(NamedTuple):
    family: socket.AddressFamily
    address: tuple[Any, ...]


def listen(host: str, port: int, *, loopback_only: bool) -> socket.socket:
    """Return a listening socket. The address that is checked is the one that is bound, whatever its name."""
    try:
        endpoint = _resolve(host, port)
        ip_address, *_ = endpoint.address
        if loopback_only and not is_loopback(ip_address):
            raise InputError(
                f"other machines can reach {host}, so a token is needed: set AIA_TOKEN or give --token-file; "
                "or give --no-token to let anybody in"
            )
        return socket.create_server(endpoint.address, family=endpoint.family)
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"cannot listen on {host!r}, port {port}: {cause}") from None


def _resolve(host: str, port: int) -> _Endpoint:
    """Return the host's first IPv4 address, or else its first address of any kind."""
    entries = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    endpoints = [_Endpoint(family, address) for family, *_, address in entries]
    for endpoint in endpoints:
        if endpoint.family == socket.AF_INET:
            return endpoint
    return endpoints[0]


def url_of(listener: socket.socket) -> str:
    """Return the URL at which a socket listens."""
    host, port, *_ = listener.getsockname()
    if listener.family == socket.AF_INET6:
        host = f"[{host}]"
    return f"http://{host}:{port}"


def make_room_for_connections(wanted: int, workers: int) -> int:
    """Raise the limit on open files as far as needed and allowed, and return how many connections fit."""
    # During a swap, the old and the new workers each have a channel.
    others = _open_descriptors() + _RESERVED_DESCRIPTORS + SPARE_CONNECTIONS + 2 * workers
    allowed = _allow_open_files(wanted + others)
    if allowed <= others:
        raise InputError(
            f"only {allowed} files may be open, and the server needs over {others}; see ulimit -n"
        )
    return allowed - others


def _allow_open_files(count: int) -> int:
    """Try to allow this many open files, and return how many of them are allowed."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if hard != resource.RLIM_INFINITY:
        count = min(count, hard)
    if soft != resource.RLIM_INFINITY and soft < count:
        resource.setrlimit(resource.RLIMIT_NOFILE, (count, hard))
    return count


def _open_descriptors() -> int:
    """Count the open descriptors, since the parent process may have left many."""
    with suppress(OSError):  # A bare container has no /dev/fd.
        return len(os.listdir("/dev/fd"))  # noqa: PTH208
    return 0

"""Who may ask: the holder of the token or, without one, anybody but another site's page in a browser."""

import hmac
import ipaddress
import re
from collections.abc import Iterable
from functools import lru_cache

from aia.errors import InputError
from aia.server.messages import Refusal, Request

# No stranger's DNS server decides where these names lead. The first is the empty one.
_FIXED_NAMES = re.compile(r"|localhost|.*\.localhost|\d+\.\d+\.\d+\.\d+|\[[0-9a-f:.]+\]")


class TokenCheck:
    """Admits the requests that bear the token."""

    needs_token = True

    def __init__(self, token: str) -> None:
        if not re.fullmatch("[!-~]+", token):
            raise InputError("the token must be one word of printable ASCII, and not empty")
        self._token = token.encode()

    def check(self, request: Request) -> None:
        """Raise a `Refusal` if the token is missing or wrong."""
        scheme, _, token = request.headers.get(b"authorization", b"").partition(b" ")
        if scheme.lower() != b"bearer" or not hmac.compare_digest(token.strip(), self._token):
            raise Refusal(401, "the token is missing or wrong; send 'Authorization: Bearer TOKEN'")

    def check_public(self, request: Request) -> None:
        """Admit the request: a public route needs no token."""


class SiteCheck:
    """Admits all requests but those that another site's page makes through a browser."""

    needs_token = False

    def __init__(self, allow_hosts: Iterable[str] = ()) -> None:
        if isinstance(allow_hosts, str):
            allow_hosts = [allow_hosts]
        self._allowed_hosts = {_host_name(host) for host in allow_hosts}

    def check(self, request: Request) -> None:
        """Raise a `Refusal` if the request's host or origin is another site's."""
        self._check_host(request)
        if request.method not in ("GET", "HEAD"):
            self._check_origin(request)

    def check_public(self, request: Request) -> None:
        """Check the request like any other: no route is open to other sites."""
        self.check(request)

    def _check_host(self, request: Request) -> None:
        # A site can point its own name at 127.0.0.1, and its pages may then read what is served there.
        name = _host_name(request.header(b"host") or "")
        if _FIXED_NAMES.fullmatch(name) or name in self._allowed_hosts:
            return
        if is_loopback(request.local_address):
            raise Refusal(403, f"the host {name[:100]!r} is not allowed; use --allow-host or a token")

    def _check_origin(self, request: Request) -> None:
        # Any page may post to any address, though it cannot read the reply.
        if _is_same_origin(request):
            return
        if _host_name(request.header(b"origin") or "") not in self._allowed_hosts:
            raise Refusal(403, "pages of other sites may not post here; use --allow-host or a token")


Access = TokenCheck | SiteCheck


def choose_access(token: str | None, allow_hosts: Iterable[str]) -> Access:
    """Return the check of the token if there is one, and otherwise the check of host and origin."""
    if token is None:
        return SiteCheck(allow_hosts)
    return TokenCheck(token)


@lru_cache(64)
def is_loopback(address: str) -> bool:
    """Return whether an IP address can be reached only from this machine."""
    try:
        parsed = ipaddress.ip_address(address)
    except ValueError:
        return False
    if isinstance(parsed, ipaddress.IPv6Address) and parsed.ipv4_mapped:
        return parsed.ipv4_mapped.is_loopback
    return parsed.is_loopback


def _is_same_origin(request: Request) -> bool:
    """Return whether the request comes from the server's own page, or from no page at all."""
    site = request.headers.get(b"sec-fetch-site")
    if site is not None:
        return site in (b"same-origin", b"none")
    origin = request.headers.get(b"origin")
    if origin is None:
        return True
    _scheme, _, authority = origin.partition(b"://")
    return authority == request.headers.get(b"host")


@lru_cache(64)
def _host_name(authority: str) -> str:
    """Return the host of an origin or a Host header, without its scheme or port."""
    return re.sub(r"^https?://|\.?(:\d*)?/?$", "", authority.lower())

"""Who may ask: the holder of the token or, without one, anybody but another site's page in a browser."""

import hmac
import ipaddress
import re
from collections.abc import Iterable
from functools import lru_cache

from aia.errors import InputError
from aia.server.limits import Refusal
from aia.server.messages import Request


@lru_cache(64)
def is_loopback(address: str) -> bool:
    try:
        parsed = ipaddress.ip_address(address)
    except ValueError:
        return False
    return (getattr(parsed, "ipv4_mapped", None) or parsed).is_loopback


@lru_cache(64)
def _name(authority: str) -> str:
    """The host of an origin or a Host header, without scheme or port."""
    return re.sub(r"^https?://|\.?(:\d*)?/?$", "", authority.lower())


# No stranger's DNS server decides where these lead.
_FIXED_NAMES = re.compile(r"|localhost|.*\.localhost|\d+\.\d+\.\d+\.\d+|\[[0-9a-f:.]+\]")


class Access:
    def __init__(self, token: str | None, allow_hosts: Iterable[str]) -> None:
        if token is not None and not re.fullmatch("[!-~]+", token):
            raise InputError("the token must be one word of printable ASCII, and not empty")
        self._token = None if token is None else token.encode()
        self._hosts = set(map(_name, [allow_hosts] if isinstance(allow_hosts, str) else allow_hosts))

    @property
    def needs_token(self) -> bool:
        return self._token is not None

    def check(self, request: Request, *, public: bool) -> None:
        if self._token is None:
            self._check_host(request)
            if request.method == "POST" and not request.headers.keys().isdisjoint(
                (b"origin", b"sec-fetch-site")
            ):
                self._check_origin(request)
        elif not public:
            scheme, _, given = (request.header(b"authorization") or "").partition(" ")
            if scheme.lower() != "bearer" or not hmac.compare_digest(given.strip().encode(), self._token):
                raise Refusal(401, "the token is missing or wrong; send 'Authorization: Bearer TOKEN'")

    def _check_host(self, request: Request) -> None:
        """A site can point its own name at 127.0.0.1, and its pages may then read what is served there."""
        name = _name(request.header(b"host") or "")
        if _FIXED_NAMES.fullmatch(name) or name in self._hosts:
            return
        if is_loopback(request.address):
            raise Refusal(403, f"the host {name[:100]!r} is not allowed; use --allow-host or a token")

    def _check_origin(self, request: Request) -> None:
        """Any page may post to any address, though it cannot read the reply."""
        origin, site = request.header(b"origin"), request.header(b"sec-fetch-site")
        if site is not None:
            own = site in ("same-origin", "none")
        else:
            own = origin is None or origin.partition("://")[2] == request.header(b"host")
        if not own and _name(origin or "") not in self._hosts:
            raise Refusal(403, "pages of other sites may not post here; use --allow-host or a token")

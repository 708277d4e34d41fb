"""The page at /, with a policy that lets only its own script and style run."""

import base64
import hashlib
from functools import cache
from importlib.resources import files

from aia.server.messages import Reply


@cache
def page() -> Reply:
    """Return the reply that holds the page."""
    html = files("aia.server").joinpath("page.html").read_text("utf-8")
    directives = [
        "default-src 'none'",
        f"script-src {_hash_source(html, 'script')}",
        f"style-src {_hash_source(html, 'style')}",
        "img-src blob: data:",
        "connect-src 'self'",
        "base-uri 'none'",
        "form-action 'none'",
        "frame-ancestors 'none'",
    ]
    headers = (
        (b"content-type", b"text/html; charset=utf-8"),
        (b"content-security-policy", "; ".join(directives).encode()),
    )
    return Reply(200, html.encode(), headers)


def _hash_source(html: str, tag: str) -> str:
    """Return the source expression that allows the page's one element with this tag."""
    _, _, rest = html.partition(f"<{tag}>")
    text, _, _ = rest.partition(f"</{tag}>")
    digest = hashlib.sha256(text.encode()).digest()
    return f"'sha256-{base64.b64encode(digest).decode()}'"

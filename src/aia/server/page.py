"""The page at /, with a policy that lets only its own script and style run."""

import base64
import hashlib
from functools import cache
from importlib.resources import files

from aia.server.messages import Reply


def _hash(html: str, tag: str) -> str:
    text = html.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0]
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


@cache
def _html_and_policy() -> tuple[str, str]:
    html = files("aia.server").joinpath("page.html").read_text("utf-8")
    return html, (
        f"default-src 'none'; script-src {_hash(html, 'script')}; style-src {_hash(html, 'style')}; "
        "img-src blob: data:; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    )


def page() -> Reply:
    html, policy = _html_and_policy()
    return Reply(
        200,
        html.encode(),
        ((b"content-type", b"text/html; charset=utf-8"), (b"content-security-policy", policy.encode())),
    )

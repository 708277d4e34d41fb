"""JSON replies."""

import json
from typing import Any

from starlette.responses import Response

from aia.server.limits import Refusal

_STATUS_HEADERS = {
    401: {"www-authenticate": "Bearer"},
    503: {"retry-after": "1"},
}


def reply(content: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    headers = {"x-content-type-options": "nosniff", **_STATUS_HEADERS.get(status, {}), **(headers or {})}
    return Response(json.dumps(content) + "\n", status, headers, "application/json")


def refused(refusal: Refusal, headers: dict[str, str] | None = None) -> Response:
    if refusal.status in (408, 413):  # the rest of such a body is not worth waiting for
        headers = {"connection": "close"}
    return reply({"image": None, "error": refusal.reason}, refusal.status, headers)

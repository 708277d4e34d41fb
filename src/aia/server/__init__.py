"""The HTTP service: `create_app` gives the ASGI app, and ``aia serve`` runs it with worker processes."""

from aia._base.extras import require

for _module in ("starlette", "python_multipart"):
    require(_module, "server")

from aia.server.app import create_app  # noqa: E402
from aia.server.limits import Limits  # noqa: E402

__all__ = ["Limits", "create_app"]

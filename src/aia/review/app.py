"""The page's routes. All lie under a secret, and a request can name a photo only by its number."""

import asyncio
import hmac
import io
import json
import secrets
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.resources import files
from time import monotonic
from typing import Any

from PIL import Image
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import Receive, Scope, Send

from aia._base.workers import usable_cores
from aia.errors import InputError
from aia.images.reading import read_image
from aia.review.requests import ACTIONS, Fields
from aia.review.session import Session
from aia.server import messages
from aia.server.access import SiteCheck

MOST_BYTES = 1 << 20  # in a request
SCANNED_TOGETHER = 20  # photos, which a request may have to wait for
FIRST_SCAN_SECONDS = 0.2
_SIDES = {"thumbnail": 320, "large": 1600}
_ASSETS = {
    "": ("text/html", ["review/page.html"]),
    "page.css": ("text/css", ["report/page.css", "review/page.css"]),
    "page.js": ("text/javascript", ["report/elements.js", "review/cards.js", "review/page.js"]),
}
_HEADERS = {
    "cache-control": "no-store",
    "content-security-policy": "default-src 'none'; img-src 'self' data:; style-src 'self'; "
    "script-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
}


class ReviewApp:
    """An ASGI app.

    Attributes
    ----------
    secret : str
        The first part of every path.
    ticket : str
        A path that leads to the secret once. A browser is started with it, since other users of the machine
        can read its command line.
    """

    def __init__(self, session: Session) -> None:
        self.secret = secrets.token_urlsafe(24)
        self.ticket = secrets.token_urlsafe(24)
        self._session = session
        self._site_check = SiteCheck()
        self._turns = ThreadPoolExecutor(1)  # the session's work, in order
        self._decoders = ThreadPoolExecutor(usable_cores())
        self._turns.submit(self._scan, FIRST_SCAN_SECONDS)

    def close(self) -> None:
        for executor in self._turns, self._decoders:
            executor.shutdown(wait=False, cancel_futures=True)

    def _scan(self, seconds: float = 0) -> None:
        """Read the library's keywords bit by bit, between the requests."""
        marks = self._session.marks
        end = monotonic() + seconds
        while marks.scanned < len(marks.paths):
            marks.scan(SCANNED_TOGETHER)
            if monotonic() > end:
                self._turns.submit(self._scan)
                return

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            self._site_check.check(messages.Request.from_scope(scope))
            response = await self._route(Request(scope, receive))
        except messages.Refusal as refusal:
            response = PlainTextResponse(refusal.reason, refusal.status)
        except (InputError, OSError) as error:
            response = _json({"error": str(error)}, 400)
        response.headers.update(_HEADERS)
        await response(scope, receive, send)

    async def _route(self, request: Request) -> Response:
        key, slash, path = request.scope["path"].removeprefix("/").partition("/")
        if _matches(key, self.ticket):
            self.ticket = secrets.token_urlsafe(24)
            return RedirectResponse(f"/{self.secret}/")
        if not _matches(key, self.secret):
            raise messages.Refusal(404, "open the address that aia review printed")
        if not slash:
            return RedirectResponse(f"/{self.secret}/")
        kind, _, number = path.partition("/")
        if request.method == "GET" and path in _ASSETS:
            media_type, names = _ASSETS[path]
            text = "\n".join(files("aia").joinpath(name).read_text("utf-8") for name in names)
            return Response(text, media_type=media_type)
        if request.method == "GET" and kind in _SIDES:
            return await self._picture(number, _SIDES[kind])
        if request.method == "POST" and path in ACTIONS:
            fields = Fields(await _body_of(request), len(self._session.photos))
            return _json(await _on(self._turns, partial(ACTIONS[path], self._session, fields)))
        raise messages.Refusal(404, "not found")

    async def _picture(self, number: str, side: int) -> Response:
        paths = self._session.photos.paths
        if not (number.isascii() and number.isdecimal() and len(number) < 10 and int(number) < len(paths)):
            raise messages.Refusal(404, "no photo has that number")
        content = await _on(self._decoders, partial(_jpeg_of, paths[int(number)], side))
        return Response(content, media_type="image/jpeg")


def _matches(given: str, wanted: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), wanted.encode())


async def _on[Result](executor: ThreadPoolExecutor, work: Callable[[], Result]) -> Result:
    return await asyncio.wrap_future(executor.submit(work))


async def _body_of(request: Request) -> bytes:
    body = b""
    async for piece in request.stream():
        body += piece
        if len(body) > MOST_BYTES:
            raise messages.Refusal(413, f"the body is over the limit of {MOST_BYTES} bytes")
    return body


def _json(content: Any, status: int = 200) -> Response:
    """It is ASCII, since a file's name may hold bytes that are no text."""
    return Response(json.dumps(content), status, media_type="application/json")


def _jpeg_of(path: str, side: int) -> bytes:
    file = io.BytesIO()
    Image.fromarray(read_image(path, side)).save(file, "jpeg", quality=85)
    return file.getvalue()

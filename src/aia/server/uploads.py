"""Reads the images and options of a request, within the limits on size, memory and time."""

import asyncio
from collections.abc import AsyncGenerator, Iterable, Iterator
from contextlib import aclosing, contextmanager
from typing import Any, NamedTuple

from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import Request

from aia.server.labelling import Options
from aia.server.limits import Limits, Refusal

_TRUTH = {"true": True, "1": True, "false": False, "0": False}

# name: (reader, test, what the test asks for)
_OPTIONS: dict[str, tuple[Any, Any, str]] = {
    "top": (int, lambda value: value >= 1, "an integer from 1 up"),
    "min_confidence": (float, lambda value: 0 <= value <= 1, "a number from 0 to 1"),
    "region": (lambda text: _TRUTH.get(text.lower()), lambda value: value is not None, "true or false"),
}


def _options(given: Iterable[tuple[str, str]]) -> Options:
    values: dict[str, Any] = {}
    for name, text in given:
        if name not in _OPTIONS:
            raise Refusal(
                400,
                f"unknown option {name[:40]!r}; the options are {', '.join(_OPTIONS)}, "
                "and an image is the body or a multipart file with a file name",
            )
        if not text:
            continue  # a form's empty field
        read, fits, wanted = _OPTIONS[name]
        try:
            if not fits(value := read(text)):
                raise ValueError
        except ValueError:
            raise Refusal(400, f"{name} must be {wanted}, got {text[:40]!r}") from None
        if values.setdefault(name, value) != value:
            raise Refusal(400, f"{name} is given twice, with different values")
    return Options(**values)


class _InMemoryParser(MultiPartParser):
    spool_max_size = 0  # no limit, so nothing is written to disk
    complete = False

    def on_end(self) -> None:
        self.complete = True


class Content(NamedTuple):
    images: list[tuple[str, bytes | bytearray]]
    options: Options
    multipart: bool


class Uploads:
    """Counts the bytes of all bodies as they arrive: a length that is only announced holds no memory."""

    def __init__(self, limits: Limits) -> None:
        self.limits, self.held = limits, 0

    @contextmanager
    def of(self, request: Request) -> Iterator["Upload"]:
        upload = Upload(request, self)
        try:
            yield upload
        finally:
            self.held -= upload.size


class Upload:
    def __init__(self, request: Request, uploads: Uploads) -> None:
        self.size = 0
        self._request, self._uploads, self._limits = request, uploads, uploads.limits

    async def read(self) -> Content:
        headers = self._request.headers
        query = self._request.query_params.multi_items() if self._request.scope["query_string"] else []
        options = _options(query)
        if (length := headers.get("content-length", "")).isdecimal():
            self._check_size(float(length))
        async with aclosing(self._chunks()) as chunks:
            if headers.get("content-type", "").lower().startswith("multipart/form-data"):
                return await self._form(chunks, query)
            body = bytearray()
            async for chunk in chunks:
                body += chunk
        if not body:
            raise Refusal(400, "the body is empty; send an image as the body, or as multipart files")
        return Content([("body", body)], options, multipart=False)

    async def _form(self, chunks: AsyncGenerator[bytes, None], fields: list[tuple[str, str]]) -> Content:
        parser = _InMemoryParser(self._request.headers, chunks, max_files=self._limits.files, max_fields=16)
        try:
            form = await parser.parse()
        except MultiPartException as error:
            too_much = error.message.startswith(("Too many", "Part exceeded"))
            raise Refusal(413 if too_much else 400, error.message) from None
        if not parser.complete:
            raise Refusal(400, "the form is cut short: its closing boundary is missing")
        images: list[tuple[str, bytes | bytearray]] = []
        for name, part in form.multi_items():
            if isinstance(part, UploadFile):
                with part.file:
                    part.file.seek(0)
                    images.append((part.filename or name, part.file.read()))
            else:
                fields.append((name, part))
        options = _options(fields)
        if not images:
            raise Refusal(400, "the form has no file")
        return Content(images, options, multipart=True)

    async def _chunks(self) -> AsyncGenerator[bytes, None]:
        limits, more, now = self._limits, True, asyncio.get_running_loop().time
        deadline = now() + limits.client_seconds
        while more:
            try:
                async with asyncio.timeout_at(deadline):
                    message = await self._request.receive()
            except TimeoutError:
                raise Refusal(
                    408,
                    f"the body paused for {limits.client_seconds:g} s, "
                    f"or came at under {limits.upload_rate} bytes a second",
                ) from None
            if message["type"] == "http.disconnect":
                raise Refusal(400, "the client left before the body ended")
            chunk, more = message.get("body", b""), message.get("more_body", False)
            # Bytes buy time, but it cannot be saved up: a quick start does not pay for a long trickle.
            deadline = min(deadline + len(chunk) / limits.upload_rate, now() + limits.client_seconds)
            self.size += len(chunk)
            self._uploads.held += len(chunk)
            self._check_size(self.size)
            if self._uploads.held > max(limits.held_bytes, limits.body_bytes):
                raise Refusal(503, "the memory for uploads is full; try again")
            yield chunk

    def _check_size(self, size: float) -> None:
        if size > self._limits.body_bytes:
            raise Refusal(413, f"the body is over the limit of {self._limits.body_bytes} bytes")

"""The body of a request, kept in memory as it arrives. It is one image, or a multipart form."""

import math
from typing import NamedTuple

from python_multipart import FormParser, multipart

from aia.server.messages import Refusal, Request

MAX_FIELDS = 16
MAX_FIELD_BYTES = 1 << 20


class File(NamedTuple):
    """One image. Its bytes stay in the pieces in which they came, which saves a copy."""

    name: str
    pieces: list[bytes]


class Field(NamedTuple):
    """A field of a form, or a parameter of a query."""

    name: str
    text: str


class Content(NamedTuple):
    """What a whole body holds."""

    files: list[File]
    fields: list[Field]
    json_template: bytes  # The reply's body, with %s where the objects for the files go.


class ImageBody:
    """A body that is one image."""

    def __init__(self) -> None:
        self._pieces: list[bytes] = []

    def write(self, piece: bytes) -> None:
        """Take the next piece."""
        self._pieces.append(piece)

    def content(self) -> Content:
        """Return the content, once all pieces are written."""
        if not any(self._pieces):
            raise Refusal(400, "the body is empty; send an image as the body, or as multipart files")
        return Content(files=[File("body", self._pieces)], fields=[], json_template=b"%s")

    def close(self) -> None:
        """Let go of the bytes."""
        self._pieces = []


class FormBody:
    """A multipart form, which is parsed piece by piece."""

    def __init__(self, content_type: bytes, max_files: int) -> None:
        self._max_files = max_files
        self._files: list[File] = []
        self._fields: list[Field] = []
        self._is_whole = False
        _, parameters = multipart.parse_options_header(content_type)
        try:
            self._parser = FormParser(
                "multipart/form-data",
                on_field=self._on_field,
                on_file=self._on_file,
                on_end=self._on_end,
                boundary=parameters.get(b"boundary"),
                config={"MAX_MEMORY_FILE_SIZE": math.inf},  # Nothing is written to disk.
            )
        except ValueError:
            raise Refusal(400, "the form's Content-Type has no usable boundary") from None

    def write(self, piece: bytes) -> None:
        """Take the next piece."""
        try:
            self._parser.write(piece)
        except ValueError:
            raise Refusal(400, "the form is not valid multipart data") from None

    def content(self) -> Content:
        """Return the content, once all pieces are written."""
        if not self._is_whole:
            raise Refusal(400, "the form is cut short: its closing boundary is missing")
        if not self._files:
            raise Refusal(400, "the form has no file")
        return Content(files=self._files, fields=self._fields, json_template=b"[%s]")

    def close(self) -> None:
        """Let go of the bytes, which the parser's cycle of callbacks would keep until it is collected."""
        self._files = []
        del self._parser

    def _on_field(self, field: multipart.Field) -> None:
        if len(self._fields) == MAX_FIELDS or len(field.value or b"") > MAX_FIELD_BYTES:
            reason = f"a form may have {MAX_FIELDS} fields of {MAX_FIELD_BYTES} bytes"
            raise Refusal(413, f"{reason}; a file needs a file name")
        self._fields.append(Field(_text(field.field_name), _text(field.value)))

    def _on_file(self, file: multipart.File) -> None:
        if len(self._files) == self._max_files:
            raise Refusal(413, f"too many files; the maximum number of files is {self._max_files}")
        name = _text(file.file_name or file.field_name)
        file.file_object.seek(0)
        self._files.append(File(name, [file.file_object.read()]))
        file.close()

    def _on_end(self) -> None:
        self._is_whole = True


def empty_body(request: Request, max_files: int) -> ImageBody | FormBody:
    """Return a body of the kind that the request announces."""
    content_type = request.headers.get(b"content-type", b"")
    if content_type.lower().startswith(b"multipart/form-data"):
        return FormBody(content_type, max_files)
    return ImageBody()


def _text(value: bytes | None) -> str:
    return (value or b"").decode("utf-8", "replace")

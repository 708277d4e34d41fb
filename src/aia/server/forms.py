"""A multipart form, parsed in memory as it arrives."""

import math

from python_multipart import FormParser
from python_multipart.multipart import Field, File, parse_options_header

from aia.server.limits import Refusal

MOST_FIELDS, FIELD_BYTES = 16, 1 << 20


class Form:
    def __init__(self, content_type: bytes, most_files: int) -> None:
        self.files: list[tuple[str, list[bytes]]] = []
        self.fields: list[tuple[str, str]] = []
        self._most_files, self._complete = most_files, False
        boundary = parse_options_header(content_type)[1].get(b"boundary")
        settings = {"MAX_MEMORY_FILE_SIZE": math.inf}  # so nothing is written to disk
        try:
            self._parser = FormParser(
                "multipart/form-data", self._on_field, self._on_file, self._on_end, boundary, config=settings
            )
        except ValueError:
            raise Refusal(400, "the form's Content-Type has no usable boundary") from None

    def write(self, chunk: bytes) -> None:
        try:
            self._parser.write(chunk)
        except ValueError:
            raise Refusal(400, "the form is not valid multipart data") from None

    def check_whole(self) -> None:
        if not self._complete:
            raise Refusal(400, "the form is cut short: its closing boundary is missing")
        if not self.files:
            raise Refusal(400, "the form has no file")

    def close(self) -> None:
        """The parser is a circle of callbacks, which would hold on to the files until it is collected."""
        self.files = []
        del self._parser

    def _on_field(self, field: Field) -> None:
        if len(self.fields) == MOST_FIELDS or len(field.value or b"") > FIELD_BYTES:
            raise Refusal(
                413, f"a form may have {MOST_FIELDS} fields of {FIELD_BYTES} bytes; a file needs a file name"
            )
        self.fields.append((_text(field.field_name), _text(field.value)))

    def _on_file(self, file: File) -> None:
        if len(self.files) == self._most_files:
            raise Refusal(413, f"too many files; the maximum number of files is {self._most_files}")
        file.file_object.seek(0)
        self.files.append((_text(file.file_name or file.field_name), [file.file_object.read()]))
        file.close()

    def _on_end(self) -> None:
        self._complete = True


def _text(value: bytes | None) -> str:
    return (value or b"").decode("utf-8", "replace")

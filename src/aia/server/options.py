"""The options of a request, from its query or its form."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from aia.server.limits import Refusal

_TRUTH = {"true": True, "1": True, "false": False, "0": False}
_SHARE = float, lambda value: 0 <= value <= 1, "a number from 0 to 1"

# name: (reader, test, what the test asks for)
_READERS: dict[str, tuple[Any, Any, str]] = {
    "top": (int, lambda value: value >= 1, "an integer from 1 up"),
    "min_confidence": _SHARE,
    "precision": _SHARE,
    "region": (lambda text: _TRUTH.get(text.lower()), lambda value: value is not None, "true or false"),
}


class Options(NamedTuple):
    embed: bool = False  # the image's vector is wanted, in place of its keywords
    top: int | None = None
    min_confidence: float | None = None
    precision: float | None = None
    region: bool = False


def options_of(embed: bool, query: bytes, fields: Iterable[tuple[str, str]] = ()) -> Options:
    values: dict[str, Any] = {}
    for name, text in *parse_qsl(query.decode("latin-1"), keep_blank_values=True), *fields:
        if embed or name not in _READERS:
            raise Refusal(
                400,
                f"unknown option {name[:40]!r}; the options are {'none' if embed else ', '.join(_READERS)}, "
                "and an image is the body or a multipart file with a file name",
            )
        if not text:
            continue  # a form's empty field
        read, fits, wanted = _READERS[name]
        try:
            if not fits(value := read(text)):
                raise ValueError
        except ValueError:
            raise Refusal(400, f"{name} must be {wanted}, got {text[:40]!r}") from None
        if values.setdefault(name, value) != value:
            raise Refusal(400, f"{name} is given twice, with different values")
    return Options(embed, **values)


query_options = lru_cache(64)(options_of)

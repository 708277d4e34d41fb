"""The options of a request, from its query and its form."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from aia.server.bodies import Field
from aia.server.messages import Refusal


class KeywordOptions(NamedTuple):
    """A request for keywords. The first three options are those of `Annotator.annotate`."""

    top: int | None = None
    min_confidence: float | None = None
    precision: float | None = None
    region: bool = False


class EmbeddingOptions(NamedTuple):
    """A request for vectors, which has no options."""


Options = KeywordOptions | EmbeddingOptions


def _parse_count(text: str) -> int:
    count = int(text)
    if count < 1:
        raise ValueError
    return count


def _parse_share(text: str) -> float:
    share = float(text)
    if not 0 <= share <= 1:
        raise ValueError
    return share


def _parse_boolean(text: str) -> bool:
    if text.lower() in ("true", "1"):
        return True
    if text.lower() in ("false", "0"):
        return False
    raise ValueError


class _OptionType(NamedTuple):
    parse: Callable[[str], Any]  # It raises a ValueError if the text does not fit.
    description: str


_SHARE = _OptionType(_parse_share, "a number from 0 to 1")
_KEYWORD_OPTIONS = {
    "top": _OptionType(_parse_count, "an integer from 1 up"),
    "min_confidence": _SHARE,
    "precision": _SHARE,
    "region": _OptionType(_parse_boolean, "true or false"),
}


@lru_cache(64)
def read_options(path: str, query: bytes) -> Options:
    """Return the options in a query to /annotate or /embed. Raise a `Refusal` that names a bad one."""
    return read_form_options(path, query, [])


def read_form_options(path: str, query: bytes, form_fields: list[Field]) -> Options:
    """Return the options in a query and a form together."""
    parameters = parse_qsl(query.decode("latin-1"), keep_blank_values=True)
    fields = [Field(name, text) for name, text in parameters] + form_fields
    if path == "/embed":
        return EmbeddingOptions(**_values(fields, {}))
    return KeywordOptions(**_values(fields, _KEYWORD_OPTIONS))


def _values(fields: Iterable[Field], types: dict[str, _OptionType]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for name, text in fields:
        if name not in types:
            raise Refusal(
                400,
                f"unknown option {name[:40]!r}; the options are {', '.join(types) or 'none'}, "
                "and an image is the body or a multipart file with a file name",
            )
        if not text:  # A browser sends a form's empty fields too.
            continue
        try:
            value = types[name].parse(text)
        except ValueError:
            raise Refusal(400, f"{name} must be {types[name].description}, got {text[:40]!r}") from None
        if name in values and values[name] != value:
            raise Refusal(400, f"{name} is given twice, with different values")
        values[name] = value
    return values

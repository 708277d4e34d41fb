"""The OpenAPI description."""

from typing import Any

from aia._base.keywords import DEFAULT_CONFIDENCE
from aia.server.limits import Limits

API_VERSION = "1"

_TEXT = {"type": "string"}
_FILE = {"type": "string", "format": "binary"}
_SHARE = {"type": "number", "minimum": 0, "maximum": 1}

_OPTIONS = {
    "top": (
        {"type": "integer", "minimum": 1},
        "Give this many keywords; with min_confidence, at most this many.",
    ),
    "min_confidence": (
        _SHARE,
        f"Give keywords at or above this confidence. The default is {DEFAULT_CONFIDENCE}, or 0 with top.",
    ),
    "precision": (_SHARE, "Give only keywords of which this share is right, by a cut-off for each."),
    "region": ({"type": "boolean", "default": False}, "Also give the salient region."),
}


def _object(optional: dict[str, Any] | None = None, **required: Any) -> dict[str, Any]:
    return {"type": "object", "properties": required | (optional or {}), "required": list(required)}


def _array(items: Any) -> dict[str, Any]:
    return {"type": "array", "items": items}


def _schema(name: str) -> dict[str, str]:
    return {"$ref": f"#/components/schemas/{name}"}


def _response(description: str, schema: Any, kind: str = "application/json") -> dict[str, Any]:
    return {"description": description, "content": {kind: {"schema": schema}}}


def _for_images(limits: Limits, summary: str, result: str, options: dict[str, Any]) -> dict[str, Any]:
    each = _array({"oneOf": [_schema(result), _schema("Failure")]})
    failure = {"oneOf": [_schema("Failure"), _array(_schema("Failure"))]}
    failures = {
        "400": "A bad option, an empty body or a broken form.",
        "408": "The client was too slow.",
        "413": f"Over {limits.body_bytes} bytes, {limits.pixels} pixels or {limits.files} files.",
        "422": "The image cannot be read, or ended its worker.",
        "503": "The server is busy; try again after Retry-After seconds.",
    }
    return {
        "summary": summary,
        "parameters": [
            {"name": name, "in": "query", "schema": schema, "description": description}
            for name, (schema, description) in options.items()
        ],
        "requestBody": {
            "required": True,
            "content": {
                "application/octet-stream": {"schema": _FILE},
                "multipart/form-data": {"schema": _object(files=_array(_FILE) | {"maxItems": limits.files})},
            },
        },
        "responses": {
            "200": _response(
                "An object for a body. For a form, an array in the files' order; some may have failed.",
                {"oneOf": [_schema(result), each]},
            ),
            **{status: _response(meaning, failure) for status, meaning in failures.items()},
        },
    }


def _get(summary: str, schema: Any, kind: str = "application/json") -> dict[str, Any]:
    return {"summary": summary, "responses": {"200": _response(summary, schema, kind)}}


def describe(limits: Limits, root: str, needs_token: bool) -> dict[str, Any]:
    health = _object(status={"const": "ok"}, model={"type": ["string", "null"]})
    operations = {
        ("annotate", "post"): _for_images(
            limits, "Give the keywords of images, best first.", "Annotation", _OPTIONS
        ),
        ("embed", "post"): _for_images(limits, "Give a vector of length 1 for each image.", "Embedding", {}),
        ("model", "get"): _get("What aia info gives.", _object(preset=_TEXT, vocabulary=_array(_TEXT))),
        ("health", "get"): _get("The server's state, and its model's fingerprint.", health)
        | {"security": []},
        ("vocabulary", "get"): _get("The model's keywords.", _object(vocabulary=_array(_TEXT))),
        ("metrics", "get"): _get("Figures for Prometheus.", _TEXT, "text/plain"),
    }
    for (name, _), operation in operations.items():
        operation["operationId"] = name
        operation["responses"]["default"] = _response("Refused, for the reason given.", _schema("Failure"))
    region = _TEXT | {"description": "A PNG as a data URL: the upright image, shrunk, white where salient."}
    return {
        "openapi": "3.1.0",
        "info": {"title": "aia", "summary": "Automatic image annotation.", "version": API_VERSION},
        "servers": [{"url": root or "/"}],
        "security": [{"token": []}] if needs_token else [],
        "paths": {f"/{name}": {method: operation} for (name, method), operation in operations.items()},
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "schemas": {
                "Keyword": _object(keyword=_TEXT, confidence=_SHARE),
                "Annotation": _object({"region": region}, image=_TEXT, keywords=_array(_schema("Keyword"))),
                "Embedding": _object(image=_TEXT, embedding=_array({"type": "number"})),
                "Failure": _object(image={"type": ["string", "null"]}, error=_TEXT),
            },
        },
    }

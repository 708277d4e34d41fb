"""The OpenAPI description."""

from typing import Any

from aia._base.keywords import DEFAULT_CONFIDENCE
from aia.server.limits import Limits

API_VERSION = "1"

Json = dict[str, Any]


def _object(**properties: Json) -> Json:
    """Return the schema of an object that has all these properties."""
    return {"type": "object", "properties": properties, "required": list(properties)}


def _array(items: Json) -> Json:
    return {"type": "array", "items": items}


def _one_of(*schemas: Json) -> Json:
    return {"oneOf": list(schemas)}


def _reference(name: str) -> Json:
    return {"$ref": f"#/components/schemas/{name}"}


def _parameter(name: str, schema: Json, description: str) -> Json:
    return {"name": name, "in": "query", "schema": schema, "description": description}


def _response(description: str, schema: Json, media_type: str = "application/json") -> Json:
    return {"description": description, "content": {media_type: {"schema": schema}}}


_TEXT = {"type": "string"}
_TEXT_OR_NULL = {"type": ["string", "null"]}
_FILE = {"type": "string", "format": "binary"}
_SHARE = {"type": "number", "minimum": 0, "maximum": 1}
_FAILURE = _reference("Failure")
_REFUSED = _response("Refused, for the reason given.", _FAILURE)

_SCHEMAS = {
    "Keyword": _object(keyword=_TEXT, confidence=_SHARE),
    "Annotation": {
        "type": "object",
        "properties": {
            "image": _TEXT,
            "keywords": _array(_reference("Keyword")),
            "region": {
                "type": "string",
                "description": "A PNG as a data URL: the upright image, shrunk, white where salient.",
            },
        },
        "required": ["image", "keywords"],
    },
    "Embedding": _object(image=_TEXT, embedding=_array({"type": "number"})),
    "Failure": _object(image=_TEXT_OR_NULL, error=_TEXT),
}

_KEYWORD_PARAMETERS = [
    _parameter(
        "top",
        {"type": "integer", "minimum": 1},
        "Give this many keywords; with min_confidence, at most this many.",
    ),
    _parameter(
        "min_confidence",
        _SHARE,
        f"Give keywords at or above this confidence. The default is {DEFAULT_CONFIDENCE}, or 0 with top.",
    ),
    _parameter(
        "precision", _SHARE, "Give only keywords of which this share is right, by a cut-off for each."
    ),
    _parameter("region", {"type": "boolean", "default": False}, "Also give the salient region."),
]


def describe(limits: Limits, root: str, *, needs_token: bool) -> Json:
    """Return the description of a service with these limits, which is mounted under `root`."""
    annotate = _image_operation(
        "annotate",
        summary="Give the keywords of images, best first.",
        result=_reference("Annotation"),
        parameters=_KEYWORD_PARAMETERS,
        limits=limits,
    )
    embed = _image_operation(
        "embed",
        summary="Give a vector of length 1 for each image.",
        result=_reference("Embedding"),
        parameters=[],
        limits=limits,
    )
    model = _get_operation("model", "What aia info gives.", _object(preset=_TEXT, vocabulary=_array(_TEXT)))
    vocabulary = _get_operation("vocabulary", "The model's keywords.", _object(vocabulary=_array(_TEXT)))
    metrics = _get_operation("metrics", "Figures for Prometheus.", _TEXT, "text/plain")
    return {
        "openapi": "3.1.0",
        "info": {"title": "aia", "summary": "Automatic image annotation.", "version": API_VERSION},
        "servers": [{"url": root or "/"}],
        "security": [{"token": []}] if needs_token else [],
        "paths": {
            "/annotate": {"post": annotate},
            "/embed": {"post": embed},
            "/model": {"get": model},
            "/health": {"get": _health_operation()},
            "/vocabulary": {"get": vocabulary},
            "/metrics": {"get": metrics},
        },
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "schemas": _SCHEMAS,
        },
    }


def _image_operation(
    name: str, *, summary: str, result: Json, parameters: list[Json], limits: Limits
) -> Json:
    success = _one_of(result, _array(_one_of(result, _FAILURE)))
    failure = _one_of(_FAILURE, _array(_FAILURE))
    too_large = f"Over {limits.body_bytes} bytes, {limits.pixels} pixels or {limits.files} files."
    files = _array(_FILE) | {"maxItems": limits.files}
    return {
        "operationId": name,
        "summary": summary,
        "parameters": parameters,
        "requestBody": {
            "required": True,
            "content": {
                "application/octet-stream": {"schema": _FILE},
                "multipart/form-data": {"schema": _object(files=files)},
            },
        },
        "responses": {
            "200": _response(
                "An object for a body. For a form, an array in the files' order; some may have failed.",
                success,
            ),
            "400": _response("A bad option, an empty body or a broken form.", failure),
            "408": _response("The client was too slow.", failure),
            "413": _response(too_large, failure),
            "422": _response("The image cannot be read, or ended its worker.", failure),
            "503": _response("The server is busy; try again after Retry-After seconds.", failure),
            "default": _REFUSED,
        },
    }


def _get_operation(name: str, summary: str, schema: Json, media_type: str = "application/json") -> Json:
    return {
        "operationId": name,
        "summary": summary,
        "responses": {"200": _response(summary, schema, media_type), "default": _REFUSED},
    }


def _health_operation() -> Json:
    healthy = _object(status={"const": "ok"}, model=_TEXT_OR_NULL)
    without_worker = _object(status={"const": "no worker"}, model=_TEXT_OR_NULL)
    operation = _get_operation("health", "The server's state, and its model's fingerprint.", healthy)
    operation["security"] = []
    operation["responses"]["503"] = _response(
        "No worker is alive, or all connections are in use.", _one_of(without_worker, _FAILURE)
    )
    return operation

"""The parts of the OpenAPI schema that FastAPI cannot see in a route's signature."""

from collections.abc import Iterable
from typing import Any

from fastapi import FastAPI
from pydantic import TypeAdapter

from app.http.errors import MEDIA_TYPE, Problem

BINARY = {"type": "string", "format": "binary"}
PNG: dict[int | str, dict[str, Any]] = {200: {"content": {"image/png": {"schema": BINARY}}}}
MEANINGS = {
    400: "No picture, or a malformed upload",
    401: "Missing or wrong API key",
    403: "Sent by another site's page",
    404: "No such model, evaluation or stored picture",
    408: "The upload stalled",
    413: "Past a limit",
    415: "Not a picture format that Tenfold reads",
    422: "A damaged picture or a bad option",
    503: "The wait would be too long, or the server is shutting down; see Retry-After",
    507: "The feedback folder or its disk is full",
}
UPLOAD_STATUSES = (400, 401, 404, 408, 413, 415, 422, 503)
SCHEMAS = "#/components/schemas/{model}"


def reference(kind: Any) -> dict[str, str]:
    """To one of the types that `complete_schema` is given, since no route's signature has them."""
    return {"$ref": SCHEMAS.format(model=kind.__name__)}


def documented(*statuses: int, error: Any = Problem, media_type: str = MEDIA_TYPE) -> dict[int | str, dict[str, Any]]:
    """Responses for these statuses, or for all that an upload can get."""
    content = {media_type: {"schema": reference(error)}}
    return {status: {"description": MEANINGS[status], "content": content} for status in statuses or UPLOAD_STATUSES}


def takes(field: str = "file", schema: dict[str, Any] = BINARY, others: dict[str, Any] | None = None) -> dict[str, Any]:
    """The request body of a route that reads its upload itself, as it streams."""
    form = {"type": "object", "properties": {field: schema}, "required": [field]}
    content = {"multipart/form-data": {"schema": form}, "application/octet-stream": {"schema": BINARY}}
    return {"requestBody": {"required": True, "content": content | (others or {})}}


def complete_schema(app: FastAPI, needs_key: bool, referred: Iterable[Any]) -> None:
    """As FastAPI's docs extend a schema: when it is first asked for."""
    generate = app.openapi

    def openapi() -> dict[str, Any]:
        schema = generate()
        for kind in referred:
            described = TypeAdapter(kind).json_schema(ref_template=SCHEMAS)
            schema["components"]["schemas"] |= described.pop("$defs", {}) | {kind.__name__: described}
        schema["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        # A client that is generated from a server with no key may be used with one that has.
        schema["security"] = [{"key": []}] if needs_key else [{"key": []}, {}]
        return schema

    app.openapi = openapi  # type: ignore[method-assign]

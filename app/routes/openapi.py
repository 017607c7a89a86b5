"""The parts of the OpenAPI schema that FastAPI cannot see in a route's signature."""

from typing import Any

from fastapi import FastAPI
from pydantic import TypeAdapter

from app.http.errors import MEDIA_TYPE, Problem

BINARY = {"type": "string", "format": "binary"}
PNG: dict[int | str, dict[str, Any]] = {200: {"content": {"image/png": {"schema": BINARY}}}}
MEANINGS = {
    400: "No picture, or a malformed upload",
    401: "Missing or wrong API key",
    404: "No such model or evaluation",
    408: "The upload stalled",
    413: "Past a limit",
    415: "Not a picture format that Tenfold reads",
    422: "A damaged picture or a bad option",
    503: "The wait would be too long, or the server is shutting down; see Retry-After",
}


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """Responses for these statuses, or for all that an upload can get."""
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {status: {"description": MEANINGS[status], "content": content} for status in statuses or MEANINGS}


def takes(field: str = "file", schema: dict[str, Any] = BINARY, others: dict[str, Any] | None = None) -> dict[str, Any]:
    """The request body of a route that reads its upload itself, as it streams."""
    form = {"type": "object", "properties": {field: schema}, "required": [field]}
    content = {"multipart/form-data": {"schema": form}, "application/octet-stream": {"schema": BINARY}}
    return {"requestBody": {"required": True, "content": content | (others or {})}}


def complete_schema(app: FastAPI, needs_key: bool) -> None:
    """As FastAPI's docs extend a schema: when it is first asked for."""
    generate = app.openapi

    def openapi() -> dict[str, Any]:
        schema = generate()
        schema["components"]["schemas"]["Problem"] = TypeAdapter(Problem).json_schema()
        if needs_key:
            schema["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
            schema["security"] = [{"key": []}]
        return schema

    app.openapi = openapi  # type: ignore[method-assign]

"""Pieces that several routes' OpenAPI entries and responses share."""

from typing import Any

from pydantic import BaseModel, Field
from pydantic_core import to_json
from starlette.responses import Response

from model.values import Share

BINARY = {"type": "string", "format": "binary"}
PNG: dict[int | str, dict[str, Any]] = {200: {"content": {"image/png": {"schema": BINARY}}}}


class Choice(BaseModel):
    model: str | None = Field(None, description="A loaded model's name. The first is the default.")


class Options(Choice):
    threshold: Share | None = Field(None, description='Below this confidence the label is "unknown".')


def takes(field: str = "file", schema: dict[str, Any] = BINARY, others: dict[str, Any] | None = None) -> dict[str, Any]:
    """The request body of a route that reads its upload itself, as it streams."""
    form = {"type": "object", "properties": {field: schema}, "required": [field]}
    content = {"multipart/form-data": {"schema": form}, "application/octet-stream": {"schema": BINARY}}
    return {"requestBody": {"required": True, "content": content | (others or {})}}


def as_json(content: Any) -> Response:
    """Our own results are not validated again on the way out."""
    return Response(to_json(content), media_type="application/json")

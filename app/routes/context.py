"""What the routes share."""

from dataclasses import dataclass
from typing import Any

from fastapi import Request, Response
from pydantic_core import to_json

from app.http.prometheus import Monitor
from app.http.uploads import Uploads
from app.service.inference import Inference
from app.service.insight import Insight
from app.service.registry import Registry


@dataclass(frozen=True)
class Context:
    models: Registry
    inference: Inference
    insight: Insight
    uploads: Uploads
    monitor: Monitor


def context_of(request: Request) -> Context:
    context: Context = request.app.state.context
    return context


def as_json(content: Any) -> Response:
    """Our own results are not validated again on the way out."""
    return Response(to_json(content), media_type="application/json")

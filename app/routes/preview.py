"""`POST /preview`."""

from collections.abc import Mapping
from typing import Any

from fastapi import APIRouter, Request, Response

from app.routes.context import context_of
from app.routes.openapi import BINARY, documented, takes
from app.routes.options import Options
from model.insight.preview import Preview

router = APIRouter(tags=["insight"], responses=documented())
JPEG: dict[int | str, dict[str, Any]] = {200: {"content": {"image/jpeg": {"schema": BINARY}}}}


def as_preview(preview: Preview, headers: Mapping[str, str] = {}) -> Response:
    return Response(preview.jpeg, 200, {"X-Size": "{}x{}".format(*preview.size), **headers}, "image/jpeg")


@router.post("/preview", response_class=Response, responses=JPEG, openapi_extra=Options.documented() | takes())
async def preview(request: Request) -> Response:
    """The picture as Tenfold sees it, as a small JPEG. `X-Size` is its full upright size, which `region` refers to."""
    context = context_of(request)
    Options.read(request)
    async with context.uploads.single(request) as upload:
        return as_preview(await context.insight.preview(upload.data))

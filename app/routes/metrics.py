"""`GET /metrics`: the cached evaluation, its plots, or Prometheus's text."""

import hashlib
from typing import Literal

from fastapi import APIRouter, Request, Response
from pydantic import Field

from app.http.accept import prefers_prometheus
from app.routes.context import context_of
from app.routes.openapi import PNG, documented
from app.routes.options import ModelOption
from model.file.report import Plot, Report

router = APIRouter(tags=["metrics"], responses={304: {"description": "Unchanged"}, **documented(401, 404, 422)})


class EvaluationOptions(ModelOption):
    dataset: str | None = Field(None, description="An evaluation's name. The default is the one saved last.")


class MetricsOptions(EvaluationOptions):
    format: Literal["json", "prometheus"] | None = Field(None, description="Overrides the Accept header.")


class PlotOptions(EvaluationOptions):
    theme: Literal["light", "dark"] = "light"


def _conditional(request: Request, content: bytes, media_type: str) -> Response:
    tag = f'"{hashlib.sha256(content).hexdigest()[:32]}"'
    headers = {"ETag": tag, "Vary": "Accept", "Cache-Control": "no-cache"}
    held = {each.strip().removeprefix("W/") for each in request.headers.get("if-none-match", "").split(",")}
    return Response(None, 304, headers) if held & {tag, "*"} else Response(content, 200, headers, media_type)


@router.get(
    "/metrics",
    response_model=Report,
    responses={200: {"content": {"text/plain": {}}}},
    openapi_extra=MetricsOptions.documented(),
)
async def metrics(request: Request) -> Response:
    """The model's cached evaluation; or the server's counters, when Accept ranks Prometheus's text above JSON."""
    options = MetricsOptions.read(request)
    context = context_of(request)
    model = context.models.get(options.model)
    if options.format == "prometheus" or (not options.format and prefers_prometheus(request.headers.get("accept", ""))):
        text, media_type = context.monitor.export()
        return Response(text, headers={"Vary": "Accept"}, media_type=media_type)
    report = model.evaluation(options.dataset)
    if report.dataset not in model.rendered:
        model.rendered[report.dataset] = report.model_dump_json().encode()
    return _conditional(request, model.rendered[report.dataset], "application/json")


@router.get(
    "/metrics/{plot}.png",
    response_class=Response,
    responses=PNG | documented(503),
    openapi_extra=PlotOptions.documented(),
)
async def plots(request: Request, plot: Plot) -> Response:
    """The evaluation as a plot, drawn once."""
    options = PlotOptions.read(request)
    context = context_of(request)
    model = context.models.get(options.model)
    png = await context.insight.plot(model, model.evaluation(options.dataset), plot, options.theme == "dark")
    return _conditional(request, png, "image/png")

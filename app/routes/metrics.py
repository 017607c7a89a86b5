"""`GET /metrics`: the cached evaluation, its plots, or Prometheus's text."""

import hashlib
from typing import Literal

from fastapi import APIRouter, Request, Response
from pydantic import Field

from app.http.accept import prefers_prometheus
from app.routes.context import VERSION_HEADER, context_of
from app.routes.openapi import PNG, documented
from app.routes.options import ModelOption
from app.service.feedback.layout import VERSION
from app.service.feedback.scoring import FeedbackReport
from app.service.registry import Evaluation
from model.file.report import FEEDBACK_DATASETS, Plot, Report

router = APIRouter(tags=["metrics"], responses={304: {"description": "Unchanged"}, **documented(401, 404, 422)})


class EvaluationOptions(ModelOption):
    dataset: str | None = Field(
        None, description="An evaluation's name, `live` or `corrections`. The default is the one saved last."
    )
    version: str | None = Field(
        None, pattern=f"^{VERSION.pattern}$", description="For feedback, an earlier version of the model."
    )


class MetricsOptions(EvaluationOptions):
    format: Literal["json", "prometheus"] | None = Field(None, description="Overrides the Accept header.")


class PlotOptions(EvaluationOptions):
    theme: Literal["light", "dark"] = "light"


async def _evaluation(request: Request, options: EvaluationOptions) -> Evaluation:
    context = context_of(request)
    model = context.models.get(options.model)
    if options.dataset in FEEDBACK_DATASETS and options.dataset not in model.classifier.file.evaluations:
        return await context.require_feedback().evaluation(model, options.dataset, options.version)
    model.check_version(options.version)
    return model.evaluation(options.dataset)


def _conditional(request: Request, content: bytes, version: str, media_type: str) -> Response:
    tag = f'"{version}-{hashlib.sha256(content).hexdigest()[:20]}"'
    headers = {"ETag": tag, "Vary": "Accept", "Cache-Control": "no-cache", VERSION_HEADER: version}
    held = {each.strip().removeprefix("W/") for each in request.headers.get("if-none-match", "").split(",")}
    return Response(None, 304, headers) if held & {tag, "*"} else Response(content, 200, headers, media_type)


@router.get(
    "/metrics",
    response_model=Report | FeedbackReport,
    responses={200: {"content": {"text/plain": {}}}},
    openapi_extra=MetricsOptions.documented(),
)
async def metrics(request: Request) -> Response:
    """The model's cached evaluation; or the server's counters, when Accept ranks Prometheus's text above JSON."""
    options = MetricsOptions.read(request)
    context = context_of(request)
    context.models.get(options.model)
    if options.format == "prometheus" or (not options.format and prefers_prometheus(request.headers.get("accept", ""))):
        if context.feedback:
            await context.feedback.freshen(context.models)
        text, media_type = context.monitor.export()
        return Response(text, headers={"Vary": "Accept"}, media_type=media_type)
    evaluation = await _evaluation(request, options)
    return _conditional(request, evaluation.json(), evaluation.version, "application/json")


@router.get(
    "/metrics/{plot}.png",
    response_class=Response,
    responses=PNG | documented(503),
    openapi_extra=PlotOptions.documented(),
)
async def plots(request: Request, plot: Plot) -> Response:
    """The evaluation as a plot, drawn once."""
    options = PlotOptions.read(request)
    evaluation = await _evaluation(request, options)
    png = await context_of(request).insight.plot(evaluation, plot, options.theme == "dark")
    return _conditional(request, png, evaluation.version, "image/png")

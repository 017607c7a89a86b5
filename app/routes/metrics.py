"""`GET /metrics`: the cached evaluation, its plots, or Prometheus's text."""

import hashlib
from functools import cache
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from app.errors import RefusalError, documented
from app.routes.common import PNG, Choice
from app.service import service_of
from model.file.report import Plot, Report
from model.inference.classifier import Classifier

router = APIRouter(tags=["metrics"], responses={304: {"description": "Unchanged"}, **documented(401, 404, 422)})


class Evaluation(Choice):
    dataset: str | None = Field(None, description="An evaluation's name. The default is the one saved last.")


class MetricsOptions(Evaluation):
    format: Literal["json", "prometheus"] | None = Field(None, description="Overrides the Accept header.")


class PlotOptions(Evaluation):
    theme: Literal["light", "dark"] = "light"


def _quality(accept: str, media_type: str) -> float:
    """RFC 9110: the most specific range that matches decides."""
    ranges = {"*/*": 1, media_type.partition("/")[0] + "/*": 2, media_type: 3}
    best = (0, 0.0)
    for entry in accept.lower().split(","):
        name, *parameters = (part.strip() for part in entry.split(";"))
        try:
            quality = next((float(p[2:]) for p in parameters if p.startswith("q=")), 1.0)
        except ValueError:
            continue
        if name in ranges:
            best = max(best, (ranges[name], quality))
    return best[1]


def prefers_prometheus(accept: str) -> bool:
    text = max(_quality(accept, "text/plain"), _quality(accept, "application/openmetrics-text"))
    return text > _quality(accept, "application/json")


def _report(classifier: Classifier, dataset: str | None) -> Report:
    file = classifier.file
    if file.latest_evaluation is None:
        state = "has changed since it was evaluated" if file.stale else "has never been evaluated"
        remedy = f"Run `tenfold evaluate DATA --model {classifier.name}.onnx --save`, then restart the server."
        raise RefusalError(404, f"The model {classifier.name!r} {state}. {remedy}")
    if dataset is not None and dataset not in file.evaluations:
        names = ", ".join(map(repr, file.evaluations))
        raise RefusalError(404, f"The model has no evaluation named {dataset[:100]!r}. Use one of: {names}.")
    return file.latest_evaluation if dataset is None else file.evaluations[dataset]


def _tagged(content: bytes) -> tuple[bytes, str]:
    return content, f'"{hashlib.sha256(content).hexdigest()[:32]}"'


@cache
def _json(classifier: Classifier, dataset: str | None) -> tuple[bytes, str]:
    return _tagged(_report(classifier, dataset).model_dump_json().encode())


def _conditional(request: Request, content: bytes, tag: str, media_type: str) -> Response:
    headers = {"ETag": tag, "Vary": "Accept", "Cache-Control": "no-cache"}
    held = {each.strip().removeprefix("W/") for each in request.headers.get("if-none-match", "").split(",")}
    return Response(None, 304, headers) if held & {tag, "*"} else Response(content, 200, headers, media_type)


@router.get("/metrics", response_model=Report, responses={200: {"content": {"text/plain": {}}}})
async def metrics(request: Request, options: Annotated[MetricsOptions, Query()]) -> Response:
    """The model's cached evaluation; or the server's counters, when Accept ranks Prometheus's text above JSON."""
    service = service_of(request)
    classifier = service.model(options.model)
    if options.format == "prometheus" or (not options.format and prefers_prometheus(request.headers.get("accept", ""))):
        text, media_type = service.monitor.export()
        return Response(text, headers={"Vary": "Accept"}, media_type=media_type)
    return _conditional(request, *_json(classifier, options.dataset), "application/json")


@router.get("/metrics/{plot}.png", response_class=Response, responses=PNG | documented(503))
async def plots(request: Request, plot: Plot, options: Annotated[PlotOptions, Query()]) -> Response:
    """The evaluation as a plot, drawn once."""
    service = service_of(request)
    classifier = service.model(options.model)
    report = _report(classifier, options.dataset)
    key = (classifier.name, report.dataset, plot, options.theme)

    def draw() -> None:
        from model.evaluation.plots import draw  # Matplotlib takes longer to import than the whole server

        if key not in service.plots:
            service.plots[key] = _tagged(draw(report, plot, options.theme == "dark", service.threshold(classifier)))

    if key not in service.plots:
        with service.sideline.place():
            await service.sideline.run(draw)
    return _conditional(request, *service.plots[key], "image/png")

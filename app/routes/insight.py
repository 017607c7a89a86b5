"""`POST /explain` and `POST /layers`."""

from functools import cache
from typing import TYPE_CHECKING, Annotated
from urllib.parse import quote

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from app.errors import RefusalError, documented
from app.routes.common import PNG, Choice, as_json, takes
from app.scheduler import Job
from app.service import service_of
from model.inference.classifier import Classifier
from model.insight import heat_map as explain
from model.insight import layer_view
from model.labels import folded

if TYPE_CHECKING:
    from model.insight.trace import Tracer

router = APIRouter(tags=["insight"], responses=documented())


@cache
def _tracer(classifier: Classifier) -> "Tracer":
    from model.insight.trace import Tracer

    return Tracer(classifier.file)


class ExplainOptions(Choice):
    label: str | None = Field(None, description="The class to explain. The default is the best guess.")


@router.post("/explain", response_class=Response, responses=PNG, openapi_extra=takes())
async def heat_map(request: Request, options: Annotated[ExplainOptions, Query()]) -> Response:
    """The picture under a heat map of what the answer depends on. `X-Label` names the class, percent-encoded."""
    service = service_of(request)
    classifier = service.model(options.model)
    places = {folded(name): place for place, name in enumerate(classifier.classes)}
    if options.label is not None and folded(options.label) not in places:
        raise RefusalError(422, f"The model has no class {options.label[:100]!r}. Use one that /models lists.")
    with service.sideline.place():
        with service.body(request) as body:
            data = await body.picture()
            pixels = await service.run(body, Job(data, classifier.framing))
            preview = await service.run(body, Job(data, explain.PREVIEW, read=explain.preview))
            del data

        def draw() -> Response:
            target = places[folded(options.label)] if options.label else int(classifier.score([pixels]).guess[0])
            png = explain.overlay(preview, explain.heat_map(classifier, pixels, target), classifier.framing)
            return Response(png, headers={"X-Label": quote(classifier.classes[target])}, media_type="image/png")

        return await service.sideline.run(draw)


@router.post("/layers", response_model=layer_view.LayerViews, openapi_extra=takes())
async def layers(request: Request, options: Annotated[Choice, Query()]) -> Response:
    """Each layer's output for this picture, computed by the NumPy definition."""
    service = service_of(request)
    classifier = service.model(options.model)
    with service.sideline.place():
        with service.body(request) as body:
            pixels = await service.run(body, Job(await body.picture(), classifier.framing))
        return await service.sideline.run(lambda: as_json(layer_view.view_layers(_tracer(classifier), pixels)))

"""`POST /explain` and `POST /layers`."""

from urllib.parse import quote

from fastapi import APIRouter, Request, Response
from pydantic import Field

from app.http.room import Rank
from app.routes.context import VERSION_HEADER, as_json, context_of
from app.routes.openapi import PNG, documented, takes
from app.routes.options import ModelOption, RegionOption
from model.insight.layer_view import LayerViews

router = APIRouter(tags=["insight"], responses=documented())
RANK = Rank.LARGE  # these uploads may wait long for their turn, so they leave room for those to classify


class LayersOptions(RegionOption, ModelOption):
    pass


class ExplainOptions(LayersOptions):
    label: str | None = Field(None, description="The class to explain. The default is the best guess.")


@router.post("/explain", response_class=Response, responses=PNG, openapi_extra=ExplainOptions.documented() | takes())
async def heat_map(request: Request) -> Response:
    """The picture under a heat map of what the answer depends on.

    `X-Label` names the class, percent-encoded. `X-Heat` is the map's peak, from 0 (no one part matters) to 1.
    """
    context = context_of(request)
    context.models.get(ExplainOptions.read(request).model)
    async with context.uploads.single(request, RANK) as upload:
        options = ExplainOptions.read(request, upload.fields)
        model = context.models.get(options.model)
        png, label, peak = await context.insight.heat_map(upload.data, model, options.label, options.region)
    return Response(
        png,
        headers={"X-Label": quote(label), "X-Heat": f"{peak:.2f}", VERSION_HEADER: model.version},
        media_type="image/png",
    )


@router.post("/layers", response_model=LayerViews, openapi_extra=LayersOptions.documented() | takes())
async def layers(request: Request) -> Response:
    """Each layer's output for this picture. The last is the answer that `/classify` gives."""
    context = context_of(request)
    context.models.get(LayersOptions.read(request).model)
    async with context.uploads.single(request, RANK) as upload:
        options = LayersOptions.read(request, upload.fields)
        model = context.models.get(options.model)
        return as_json(
            await context.insight.layers(upload.data, model, options.region), {VERSION_HEADER: model.version}
        )

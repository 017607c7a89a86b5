"""`GET /models`."""

from typing import Annotated

from fastapi import APIRouter, Request
from pydantic import Field
from typing_extensions import TypedDict

from app.routes.context import context_of
from app.routes.openapi import documented
from app.routes.options import Options
from app.service import registry
from model.file.manifest import Manifest

router = APIRouter(tags=["models"], responses=documented(401, 422))


class Model(Manifest):
    name: str
    version: str
    digest: str
    evaluated: bool = Field(description="Whether `/metrics` has results for it.")
    evaluations: list[str] = Field(description="Their names, for `/metrics?dataset=`. The last is the default.")
    has_layers: bool = Field(description="Whether `/layers` can show it.")


class Models(TypedDict):
    models: list[Model]
    feedback: Annotated[
        bool, Field(description="Whether `/feedback` is on, with the evaluations `live` and `corrections`.")
    ]


def _listed(model: registry.Model) -> Model:
    file = model.classifier.file
    return Model(
        **dict(file.manifest, threshold=model.threshold),
        name=model.name,
        version=model.version,
        digest=file.digest,
        evaluated=bool(file.evaluations),
        evaluations=list(file.evaluations),
        has_layers=file.layer_list is not None,
    )


@router.get("/models", openapi_extra=Options.documented())
async def models(request: Request) -> Models:
    """The loaded models. The first answers requests that name none."""
    Options.read(request)
    context = context_of(request)
    return {"models": [_listed(model) for model in context.models], "feedback": context.feedback is not None}

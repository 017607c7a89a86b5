"""`GET /models`, and Hugging Face's image-classification protocol."""

import binascii
from typing import Annotated

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field
from typing_extensions import TypedDict

from app.errors import RefusalError, documented
from app.routes.common import as_json, takes
from app.service import service_of
from model.file.manifest import Manifest
from model.inference.scores import DIGITS, Prediction
from model.labels import UNKNOWN

router = APIRouter(tags=["models"])
MAX_JSON_MARKS = 1000
JSON_BODY = {
    "type": "object",
    "required": ["inputs"],
    "properties": {
        "inputs": {"type": "string", "contentEncoding": "base64"},
        "parameters": {"type": "object", "properties": {"top_k": {"type": "integer", "minimum": 1}}},
    },
}


class Model(Manifest):
    name: str
    digest: str
    evaluated: bool = Field(description="Whether `/metrics` has results for it.")
    evaluations: list[str] = Field(description="Their names, for `/metrics?dataset=`. The last is the default.")
    has_layers: bool = Field(description="Whether `/layers` can show it.")


class Models(TypedDict):
    models: list[Model]


class Parameters(BaseModel):
    top_k: Annotated[int, Field(ge=1)] | None = None


class Payload(BaseModel):
    inputs: str
    parameters: Parameters | None = None


class Score(TypedDict):
    label: str
    score: float


@router.get("/models", responses=documented(401))
async def models(request: Request) -> Models:
    """The loaded models. The first answers requests that name none."""
    service = service_of(request)
    return {
        "models": [
            Model(
                **dict(each.file.manifest, threshold=service.threshold(each)),
                name=each.name,
                digest=each.file.digest,
                evaluated=bool(each.file.evaluations),
                evaluations=list(each.file.evaluations),
                has_layers=each.file.layer_list is not None,
            )
            for each in service.models.values()
        ]
    }


def _unwrap(data: bytes) -> tuple[bytes, int | None]:
    """The picture and `top_k` of a JSON request."""
    if data.count(b",") > MAX_JSON_MARKS:  # base64 has none, and each one costs the parser memory
        raise RefusalError(413, "The JSON has too many values. Send only `inputs` and `parameters`.")
    payload = Payload.model_validate_json(data)
    if payload.inputs.startswith(("http://", "https://")):
        raise RefusalError(400, "`inputs` is a URL, and Tenfold never fetches one. Send the picture as base64.")
    try:
        picture = binascii.a2b_base64(payload.inputs.rpartition(";base64,")[2])
    except ValueError:
        raise RefusalError(422, "`inputs` is not base64. Encode the picture's bytes.") from None
    return picture, payload.parameters.top_k if payload.parameters else None


def _scores(prediction: Prediction) -> list[Score]:
    """A class's score is the chance that it is right; that of "unknown", the chance that the best is wrong."""
    ranked = sorted(prediction["probabilities"].items(), key=lambda item: -item[1])
    scores = [Score(label=name, score=round(p * prediction["familiarity"], DIGITS)) for name, p in ranked]
    if prediction["reason"]:
        scores.insert(0, Score(label=UNKNOWN, score=round(1 - prediction["confidence"], DIGITS)))
    return scores


@router.post(
    "/models/{name}",
    response_model=list[Score],
    responses=documented(),
    openapi_extra=takes(others={"application/json": {"schema": JSON_BODY}}),
)
async def hugging_face(request: Request, name: str) -> Response:
    """For `huggingface_hub.InferenceClient`. "unknown" comes first when that is the verdict."""
    service = service_of(request)
    classifier = service.model(name)
    with service.body(request) as body:
        data, top_k = await body.picture(), None
        if data[:64].lstrip().startswith(b"{"):
            data, top_k = _unwrap(data)
            body.forget()
        return as_json(_scores(await service.run(body, service.job(data, classifier)))[:top_k])

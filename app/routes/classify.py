"""`POST /classify` and `POST /classify/batch`."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from typing_extensions import TypedDict

from app.errors import Problem, as_refusal, documented
from app.routes.common import BINARY, Options, as_json, takes
from app.service import service_of
from model.errors import PictureError
from model.inference.scores import Prediction

router = APIRouter(tags=["classify"], responses=documented())
NO_OPTIONS = Options()


class Classified(Prediction):
    filename: str | None


class Failed(TypedDict):
    filename: str | None
    error: Problem


class Batch(TypedDict):
    results: list[Classified | Failed]


def read_options(request: Request) -> Options:
    return Options.model_validate(dict(request.query_params)) if request.scope["query_string"] else NO_OPTIONS


@router.post("/classify", response_model=Prediction, openapi_extra=takes())
async def classify(request: Request, options: Annotated[Options, Query()]) -> Response:
    """One picture, as a form's file under any field name, or as the raw body under any Content-Type."""
    service = service_of(request)
    classifier = service.model(options.model)
    with service.body(request) as body:
        return as_json(await service.run(body, service.job(await body.picture(), classifier, options.threshold)))


@router.post("/classify/batch", response_model=Batch, openapi_extra=takes("files", {"type": "array", "items": BINARY}))
async def classify_batch(request: Request, options: Annotated[Options, Query()]) -> Response:
    """Many files, answered in order. A file that cannot be read gets an `error`, and the others go on."""
    service = service_of(request)
    classifier = service.model(options.model)
    with service.body(request) as body:
        uploads = await body.pictures(service.settings.max_files)
        jobs = [service.job(upload.data, classifier, options.threshold) for upload in uploads]
        outcomes = await service.scheduler.run_all(jobs)
    results = []
    for upload, outcome in zip(uploads, outcomes, strict=True):
        if isinstance(outcome, PictureError):
            outcome = {"error": as_refusal(outcome).problem()}
        elif isinstance(outcome, BaseException):
            raise outcome
        results.append({"filename": upload.filename, **outcome})
    return as_json({"results": results})

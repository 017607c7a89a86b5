"""Every refusal as an RFC 9457 problem."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from pydantic_core import to_json
from starlette.exceptions import HTTPException
from starlette.responses import Response
from typing_extensions import TypedDict

from model.errors import (
    EmptyPictureError,
    OversizedPictureError,
    TenfoldError,
    UnsupportedPictureError,
)

MEDIA_TYPE = "application/problem+json"
STATUSES: dict[type, int] = {EmptyPictureError: 400, OversizedPictureError: 413, UnsupportedPictureError: 415}
ROUTING = {
    404: "There is no such route. POST a picture to /classify, or see /docs.",
    405: "This route does not take that method. Pictures are sent with POST: see /docs.",
}


class Problem(TypedDict):
    type: str
    title: str
    status: int
    detail: str


class RefusalError(Exception):
    """`detail` names the cause and the remedy."""

    def __init__(self, status: int, detail: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(detail)
        self.status = status
        self.headers = headers

    def problem(self) -> Problem:
        title = HTTPStatus(self.status).phrase
        return {"type": "about:blank", "title": title, "status": self.status, "detail": str(self)}

    def response(self) -> Response:
        return Response(to_json(self.problem()), self.status, self.headers, MEDIA_TYPE)


class BusyError(RefusalError):
    """`reason` is a fixed word, for the metrics."""

    def __init__(self, reason: str, cause: str) -> None:
        super().__init__(503, f"{cause} Try again in a moment.", {"Retry-After": "1"})
        self.reason = reason


EXPECTED = (RefusalError, TenfoldError, ValidationError, RequestValidationError, HTTPException)


def as_refusal(error: BaseException) -> RefusalError:
    if isinstance(error, RefusalError):
        return error
    if isinstance(error, TenfoldError):
        return RefusalError(STATUSES.get(type(error), 422), str(error))
    if isinstance(error, ValidationError | RequestValidationError):
        first = error.errors()[0]
        name = ".".join(str(part) for part in first["loc"] if part not in {"query", "path"}) or "body"
        return RefusalError(422, f"The request's `{name}` is invalid: {first['msg']}.")
    if isinstance(error, HTTPException):
        return RefusalError(error.status_code, ROUTING.get(error.status_code, error.detail), error.headers)
    return RefusalError(500, "Tenfold failed. Its log has the reason, under this response's X-Request-ID.")


MEANINGS = {
    400: "No picture, or a malformed upload",
    401: "Missing or wrong API key",
    404: "No such model, or it has no evaluation",
    408: "The upload stalled",
    413: "Past a limit",
    415: "Not a picture format that Tenfold reads",
    422: "A damaged picture or a bad parameter",
    503: "Full, or shutting down; see Retry-After",
}


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """OpenAPI responses for these statuses, or for all that an upload can get."""
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {status: {"description": MEANINGS[status], "content": content} for status in statuses or MEANINGS}

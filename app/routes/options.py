"""A request's options, from its query or its form's fields. None is ignored in silence."""

import difflib
from collections.abc import Iterable
from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationError,
    WithJsonSchema,
)
from starlette.requests import Request

from app.http import forms
from app.http.errors import RefusalError, invalid
from model.images.framing import Region
from model.values import Share

MISSPELT = 0.8  # how like an option's name a form field's must be, to be taken for a slip


def _region(text: object) -> Region:
    try:
        region = Region(*map(int, str(text).split(",")))
    except (TypeError, ValueError):
        raise ValueError("give four whole numbers of pixels, as left,top,right,bottom") from None
    if min(region) < 0 or min(region.size) < 1:
        raise ValueError("give left,top,right,bottom, from 0 up, with right beyond left and bottom beyond top")
    return region


RegionText = Annotated[
    Region, PlainValidator(_region), WithJsonSchema({"type": "string", "pattern": r"^\d+(,\d+){3}$"})
]


class Options(BaseModel):
    """Those of a route that takes none.

    Routes call `read` rather than declare a `Query()` model, which would not see a streamed form's fields, and
    which takes FastAPI as long as all the rest of a request.
    """

    model_config = ConfigDict(frozen=True, defer_build=True)

    @classmethod
    def read(cls, request: Request, fields: Iterable[forms.Field] = ()) -> Self:
        """Clients put other things in forms too, so a field is refused only if it is nearly an option's name."""
        given = request.query_params.multi_items() if request.scope["query_string"] else []
        given += [(name, value.decode(errors="replace")) for name, value in fields if cls._nearest(name, MISSPELT)]
        merged = dict(given)
        for name, value in given:
            if name not in cls.model_fields:
                raise RefusalError(422, cls._no_such(name))
            if value != merged[name]:
                raise RefusalError(422, f"The option `{name}` is given twice, with two values. Give one.")
        try:
            return cls.model_validate(merged)
        except ValidationError as error:
            raise invalid(error.errors()) from None

    @classmethod
    def documented(cls) -> dict[str, Any]:
        """For a route's `openapi_extra`."""
        parameters = []
        whole = cls.model_json_schema()
        for name, schema in whole["properties"].items():
            kind = schema.get("anyOf", [schema])[0]  # without the null that stands for absent
            parameter = {"name": name, "in": "query", "description": schema.get("description", ""), "schema": kind}
            parameters.append(parameter | {"required": name in whole.get("required", [])})
        return {"parameters": parameters}

    @classmethod
    def _nearest(cls, name: str, likeness: float) -> str | None:
        return next(iter(difflib.get_close_matches(name.lower()[:100], cls.model_fields, 1, likeness)), None)

    @classmethod
    def _no_such(cls, name: str) -> str:
        nearest = cls._nearest(name, 0.4)
        hint = f"Perhaps you mean `{nearest}`. " if nearest else ""
        known = ", ".join(f"`{field}`" for field in cls.model_fields) or "none"
        return f"There is no option {name[:100]!r}. {hint}This route takes {known}."


class ModelOption(Options):
    model: str | None = Field(None, description="A loaded model's name. The first is the default.")


class RegionOption(Options):
    region: RegionText | None = Field(None, description="`left,top,right,bottom`, in pixels of the upright picture.")


class AnswerOptions(RegionOption):
    threshold: Share | None = Field(None, description='Below this confidence the label is "unknown".')
    top_k: int | None = Field(None, ge=1, description="Keeps only this many of the classes, best first.")

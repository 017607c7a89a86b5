"""A request's options, from its query or its form's fields. None is ignored in silence."""

import difflib
from collections.abc import Iterable
from typing import Any, Self

from pydantic import BaseModel, Field, ValidationError, field_validator, model_validator
from starlette.requests import Request

from app.http import forms
from app.http.errors import RefusalError, invalid
from model.images.framing import Region
from model.values import Share

MISSPELT = 0.8  # how like an option's name a form field's must be, to be taken for a slip


def _region(text: str) -> Region:
    try:
        region = Region(*map(int, text.split(",")))
    except (TypeError, ValueError):
        raise ValueError("give four whole numbers of pixels, as left,top,right,bottom") from None
    if min(region) < 0 or min(region.size) < 1:
        raise ValueError("give left,top,right,bottom, from 0 up, with right beyond left and bottom beyond top")
    return region


class Options(BaseModel):
    """Those of a route that takes none."""

    @classmethod
    def _nearest(cls, name: str, likeness: float) -> str | None:
        return next(iter(difflib.get_close_matches(name.lower()[:100], cls.model_fields, 1, likeness)), None)

    @classmethod
    def _no_such(cls, name: str) -> str:
        nearest = cls._nearest(name, 0.4)
        hint = f"Perhaps you mean `{nearest}`. " if nearest else ""
        known = ", ".join(f"`{field}`" for field in cls.model_fields) or "none"
        return f"There is no option {name[:100]!r}. {hint}This route takes {known}."

    @model_validator(mode="before")
    @classmethod
    def _only_known(cls, given: dict[str, Any]) -> dict[str, Any]:
        if unknown := [name for name in given if name not in cls.model_fields]:
            raise ValueError(cls._no_such(unknown[0]))
        return given

    def with_fields(self, request: Request, fields: Iterable[forms.Field]) -> Self:
        """Clients put other things in forms too, so a field is refused only if it is nearly an option's name."""
        given = request.query_params.multi_items()
        for name, value in fields:
            if self._nearest(name, MISSPELT):
                given.append((name, value.decode(errors="replace")))
        if len(given) == len(request.query_params):
            return self
        merged = dict(given)
        if repeated := [name for name, value in given if value != merged[name]]:
            raise RefusalError(422, f"The option `{repeated[0][:100]}` is given twice, with two values. Give one.")
        try:
            return self.model_validate(merged)
        except ValidationError as error:
            raise invalid(error.errors()) from None


class ModelOption(Options):
    model: str | None = Field(None, description="A loaded model's name. The first is the default.")


class RegionOption(Options):
    region: str | None = Field(
        None,
        description="`left,top,right,bottom`, in pixels of the upright picture.",
        json_schema_extra={"pattern": r"^\d+(,\d+){3}$"},
    )

    @field_validator("region")
    @classmethod
    def _is_region(cls, text: str | None) -> str | None:
        return text if text is None else ",".join(map(str, _region(text)))

    @property
    def box(self) -> Region | None:
        return None if self.region is None else _region(self.region)


class AnswerOptions(RegionOption):
    threshold: Share | None = Field(None, description='Below this confidence the label is "unknown".')
    top_k: int | None = Field(None, ge=1, description="Keeps only this many of the classes, best first.")

"""What a model file says about itself, beside its graph. `docs/models.md` specifies the format."""

import hashlib
import unicodedata
from collections import Counter
from typing import Annotated, Literal

from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet
from pydantic import BaseModel, ConfigDict, Field, field_validator

FORMAT = 1
FORMAT_KEY = "tenfold.format"
MANIFEST_KEY = "tenfold.manifest"
LAYERS_KEY = "tenfold.layers"
EVALUATION_KEY = "tenfold.evaluation"
DIGEST_KEY = "tenfold.evaluation_digest"

UNKNOWN = "unknown"
GRAPH_FIELD = 7  # ModelProto.graph in onnx.proto

Share = Annotated[float, Field(ge=0, le=1)]
Side = Annotated[int, Field(ge=1, le=2048)]


def folded(name: str) -> str:
    """Class names match whatever their letter case, and however their accents are composed."""
    return unicodedata.normalize("NFC", name).strip().casefold()


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Framing(Record):
    """How a picture becomes the network's input."""

    height: Side
    width: Side
    crop: float | None = Field(
        None,
        ge=0.1,
        le=1,
        description="The central share that is kept. Without it the whole picture is squashed.",
    )
    filter: Literal["bicubic", "bilinear"] = "bicubic"


class Card(Record):
    summary: str
    origin: str = ""
    data: str = ""
    licence: str = ""
    figures: str = ""
    weaknesses: str = ""


class Manifest(Record):
    classes: list[str] = Field(min_length=2)
    input: Framing
    threshold: Share = 0.5
    card: Card

    @field_validator("classes")
    @classmethod
    def _distinct(cls, classes: list[str]) -> list[str]:
        name, count = Counter(map(folded, [*classes, UNKNOWN, ""])).most_common(1)[0]
        if count > 1:
            raise ValueError(f"{name!r} is repeated, empty or reserved")
        return classes


def digest(file: bytes, manifest: Manifest) -> str:
    """Covers all that decides an answer: the graph with its weights, the classes and the framing.

    Reads the file as a bare protobuf message, because importing `onnx` would double start-up time.
    """
    sha = hashlib.sha256(manifest.model_dump_json(include={"classes", "input"}, exclude_defaults=True).encode())
    for field in UnknownFieldSet(Empty.FromString(file)):
        if field.field_number == GRAPH_FIELD:
            sha.update(field.data)
    return sha.hexdigest()

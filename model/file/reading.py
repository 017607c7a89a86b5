"""Opening a model file of any released format.

The file is read as a bare protobuf message, because importing `onnx` would double the server's start-up time.
"""

import hashlib
import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet
from pydantic import TypeAdapter

from model.errors import ModelError
from model.file.manifest import Manifest
from model.file.report import Report, commonest_confusions

FORMAT = "2"
FORMAT_KEY = "tenfold.format"
MANIFEST_KEY = "tenfold.manifest"
LAYERS_KEY = "tenfold.layers"
EVALUATIONS_KEY = "tenfold.evaluations"
DIGEST_KEY = "tenfold.evaluation_digest"
CHECKSUM_KEY = "tenfold.checksum"
LEARNT_FROM_KEY = "tenfold.learnt_from"
FORMAT_1_EVALUATION_KEY = "tenfold.evaluation"

GRAPH_FIELD, METADATA_FIELD = 7, 14  # of ModelProto, in onnx.proto
KEY_FIELD, VALUE_FIELD = 1, 2  # of a metadata entry

WEIGHTS = Path(__file__).parents[1] / "weights"
BUILT_INS = ("default", "classic")
VERSION_DIGITS = 12
REPORTS = TypeAdapter(list[Report])


def locate(model: str) -> Path:
    """The file of a built-in's name, or of a path."""
    return WEIGHTS / f"{model}.onnx" if model in BUILT_INS else Path(model)


@dataclass(frozen=True, eq=False)
class ModelFile:
    data: bytes
    manifest: Manifest
    digest: str
    """Covers all that decides an answer: the graph with its weights, the classes and the framing."""
    layer_list: str | None
    """JSON. An imported ONNX graph has none."""
    evaluations: Mapping[str, Report]
    """By name, in the order that they were saved."""
    stale: bool
    """Whether it has changed since it was evaluated, in which case `evaluations` is empty."""
    intact: bool
    """False if the graph is not the one that Tenfold wrote. Format 1 does not record that."""
    learnt_from: str
    """`Fingerprints`, as text."""

    @property
    def version(self) -> str:
        return self.digest[:VERSION_DIGITS]

    @property
    def latest_evaluation(self) -> Report | None:
        return next(reversed(list(self.evaluations.values())), None)


def checksum(graph: bytes) -> str:
    return f"{zlib.crc32(graph):08x}"


def _metadata_entry(data: bytes) -> tuple[str, str]:
    fields = {field.field_number: field.data for field in UnknownFieldSet(Empty.FromString(data))}
    key, value = (fields.get(number, b"").decode(errors="replace") for number in (KEY_FIELD, VALUE_FIELD))
    return key, value


def _format_1_reports(metadata: Mapping[str, str]) -> list[Report]:
    """Format 1 held one report, always with its matrix. What has been added since is worked out from that."""
    if FORMAT_1_EVALUATION_KEY not in metadata:
        return []
    stored = json.loads(metadata[FORMAT_1_EVALUATION_KEY])
    matrix = np.array(stored["confusion_matrix"])
    truth, guess = matrix.nonzero()
    confusions = commonest_confusions(stored["classes"], truth, guess, matrix[truth, guess])
    return [Report(**stored, class_samples=matrix.sum(axis=1).tolist(), confusions=confusions)]


def _format_2_reports(metadata: Mapping[str, str]) -> list[Report]:
    return REPORTS.validate_json(metadata.get(EVALUATIONS_KEY, "[]"))


REPORT_READERS = {"1": _format_1_reports, "2": _format_2_reports}


def parse(data: bytes) -> ModelFile:
    fields = UnknownFieldSet(Empty.FromString(data))
    metadata = dict(_metadata_entry(field.data) for field in fields if field.field_number == METADATA_FIELD)
    version = metadata.get(FORMAT_KEY)
    if version is None:
        raise ModelError("it is not a Tenfold model. If it is plain ONNX, convert it with `tenfold import`")
    if version not in REPORT_READERS:
        raise ModelError(f"it has format {version!r}, but this release reads up to {FORMAT}. Upgrade Tenfold")

    manifest = Manifest.model_validate_json(metadata[MANIFEST_KEY])
    sha = hashlib.sha256(manifest.model_dump_json(include={"classes", "input"}, exclude_defaults=True).encode())
    graph = b"".join(field.data for field in fields if field.field_number == GRAPH_FIELD)
    sha.update(graph)
    digest = sha.hexdigest()
    intact = CHECKSUM_KEY not in metadata or metadata[CHECKSUM_KEY] == checksum(graph)

    stale = metadata.get(DIGEST_KEY, digest) != digest
    reports = [] if stale else REPORT_READERS[version](metadata)
    evaluations = {report.dataset: report for report in reports}
    learnt_from = metadata.get(LEARNT_FROM_KEY, "")
    return ModelFile(data, manifest, digest, metadata.get(LAYERS_KEY), evaluations, stale, intact, learnt_from)

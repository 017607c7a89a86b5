"""Writing model files, and reading their layers back. Imports `onnx`, so serving loads it only on demand."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import onnx
from onnx import numpy_helper

from model import manifest as keys
from model.classifier import Classifier
from model.compile import compile_network
from model.errors import ModelError, one_line
from model.manifest import Manifest
from model.network import Network, restore
from model.report import Report


def _with_metadata(proto: onnx.ModelProto, entries: dict[str, str]) -> bytes:
    onnx.helper.set_model_props(proto, {entry.key: entry.value for entry in proto.metadata_props} | entries)
    return bytes(proto.SerializeToString())


def from_graph(proto: onnx.ModelProto, manifest: Manifest, extra: dict[str, str] | None = None) -> bytes:
    """A model file from a graph that takes uint8 pixels and gives probabilities."""
    entries = {keys.FORMAT_KEY: str(keys.FORMAT), keys.MANIFEST_KEY: manifest.model_dump_json()}
    return _with_metadata(proto, entries | (extra or {}))


def from_network(network: Network, manifest: Manifest) -> bytes:
    proto, description = compile_network(network)
    return from_graph(proto, manifest, {keys.LAYERS_KEY: json.dumps(description, separators=(",", ":"))})


def with_report(classifier: Classifier, report: Report) -> bytes:
    entries = {keys.EVALUATION_KEY: report.model_dump_json(), keys.DIGEST_KEY: classifier.digest}
    return _with_metadata(onnx.load_from_string(classifier.file), entries)


def network_of(classifier: Classifier) -> Network:
    if keys.LAYERS_KEY not in classifier.metadata:
        raise ModelError(
            f"The model {classifier.name!r} was imported from ONNX and has no layer list. "
            "Use a built-in, or a model from `tenfold learn` or `tenfold train`."
        )
    weights = onnx.load_from_string(classifier.file).graph.initializer
    try:
        arrays = {tensor.name: numpy_helper.to_array(tensor) for tensor in weights}
        layers = restore(json.loads(classifier.metadata[keys.LAYERS_KEY]), arrays)
        return Network(layers, classifier.framing.height, classifier.framing.width)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        reason = one_line(error)
        raise ModelError(f"The layer list of {classifier.name!r} is damaged ({reason}). Restore the file.") from None


def check_destination(path: Path, overwrite: bool) -> None:
    """Fails now, rather than after the long work."""
    if path.is_dir():
        raise ModelError(f"{path} is a folder. Give a file name, such as {path / 'mine.onnx'}.")
    if path.exists() and not overwrite:
        raise ModelError(f"{path} exists. Choose another name, or add --force to replace it.")
    if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise ModelError(f"Cannot write in {path.parent}. Create that folder, or choose one that is writable.")


@contextmanager
def atomically(path: Path) -> Iterator[BinaryIO]:
    """`path` holds either its old contents or all of the new."""
    path = path.resolve()
    draft = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def save(file: bytes, path: Path, overwrite: bool) -> None:
    check_destination(path, overwrite)
    with atomically(path) as out:
        out.write(file)

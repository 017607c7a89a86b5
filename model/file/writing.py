"""Making model files, and adding evaluations to them."""

import json
from collections.abc import Mapping
from pathlib import Path

import onnx

from model.errors import ModelError
from model.file import reading
from model.file.fingerprints import Fingerprints
from model.file.manifest import Manifest
from model.file.reading import ModelFile
from model.file.report import Report
from model.network.compile import compile_network
from model.network.network import Network
from model.runtime.files import atomically


def _with_metadata(proto: onnx.ModelProto, entries: Mapping[str, str]) -> bytes:
    """In the current format, whichever it had."""
    kept = {entry.key: entry.value for entry in proto.metadata_props if entry.key != reading.FORMAT_1_EVALUATION_KEY}
    own = {reading.FORMAT_KEY: reading.FORMAT, reading.CHECKSUM_KEY: reading.checksum(proto.graph.SerializeToString())}
    onnx.helper.set_model_props(proto, {**kept, **own, **entries})
    return bytes(proto.SerializeToString())


def from_graph(proto: onnx.ModelProto, manifest: Manifest) -> bytes:
    """A model file from a graph that takes uint8 pixels and gives probabilities."""
    return _with_metadata(proto, {reading.MANIFEST_KEY: manifest.model_dump_json()})


def from_network(network: Network, manifest: Manifest, learnt_from: Fingerprints | None = None) -> bytes:
    proto, description = compile_network(network)
    layer_list = json.dumps(description, separators=(",", ":"))
    entries = {reading.MANIFEST_KEY: manifest.model_dump_json(), reading.LAYERS_KEY: layer_list}
    return _with_metadata(proto, entries | ({reading.LEARNT_FROM_KEY: learnt_from.text()} if learnt_from else {}))


def with_evaluation(file: ModelFile, report: Report) -> bytes:
    """The report comes last, and takes the place of any with its name."""
    others = [each for each in file.evaluations.values() if each.dataset != report.dataset]
    entries = {
        reading.EVALUATIONS_KEY: reading.REPORTS.dump_json([*others, report]).decode(),
        reading.DIGEST_KEY: file.digest,
    }
    return _with_metadata(onnx.load_from_string(file.data), entries)


def save_evaluation(file: ModelFile, report: Report, path: Path) -> None:
    """Into the file at `path`, unless that is no longer the one that was evaluated."""

    def check_unchanged() -> None:
        if not path.exists() or path.read_bytes() != file.data:
            raise ModelError(
                f"{path} changed while it was being evaluated, so nothing was saved. "
                "Run the command again, or write a copy with -o COPY.onnx."
            )

    with atomically(path, check_unchanged) as out:
        out.write(with_evaluation(file, report))

"""A model file, opened for use with ONNX Runtime."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime
from pydantic import ValidationError

from model import manifest as keys
from model.errors import ModelError, one_line
from model.layers import Array
from model.manifest import Manifest
from model.report import Report
from model.scores import Prediction, Scores

WEIGHTS = Path(__file__).parent / "weights"
BUILT_INS = ("default", "classic")
BATCH_PIXELS = 16 * 128 * 128  # larger batches spill out of the CPU's cache and gain nothing


def locate(model: str) -> Path:
    """The file of a built-in's name, or of a path."""
    return WEIGHTS / f"{model}.onnx" if model in BUILT_INS else Path(model)


def start_session(file: bytes) -> onnxruntime.InferenceSession:
    """Single-threaded: one batch a core is faster than one batch across cores."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4  # failures arrive as exceptions
    options.enable_mem_pattern = False  # it would keep a block for every batch size, and is no faster
    return onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"], enable_fallback=False)


class Classifier:
    """Checked and warm once constructed. Safe to share between threads."""

    def __init__(self, file: bytes, name: str) -> None:
        self.file = file
        self.name = name
        self._session = start_session(file)
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
        version = self.metadata.get(keys.FORMAT_KEY)
        if version is None:
            raise ModelError("it is plain ONNX, not a Tenfold model. Convert it with `tenfold import`")
        if version != str(keys.FORMAT):
            raise ModelError(f"it has format {version!r}, but this release reads {keys.FORMAT}. Upgrade Tenfold")

        self.manifest = Manifest.model_validate_json(self.metadata[keys.MANIFEST_KEY])
        self.classes = self.manifest.classes
        self.framing = self.manifest.input
        self.digest = keys.digest(file, self.manifest)
        self.batch_size = min(max(BATCH_PIXELS // (self.framing.height * self.framing.width), 1), 64)
        self.stale = self.metadata.get(keys.DIGEST_KEY, self.digest) != self.digest
        stored = None if self.stale else self.metadata.get(keys.EVALUATION_KEY)
        self.report = Report.model_validate_json(stored) if stored else None

        (source,) = self._session.get_inputs()
        self._input: str = source.name
        self._fixed_batch = source.shape[0] if isinstance(source.shape[0], int) else None
        warm = self.outputs([np.zeros((self.framing.height, self.framing.width, 3), np.uint8)])
        count = len(self.classes)
        if warm.shape not in {(1, count), (1, count + 1)}:
            raise ModelError(f"it has {warm.size} outputs for {count} classes. Give it one class for each output")
        if not (warm.min() >= 0 and abs(warm.sum() - 1) < 0.01):
            raise ModelError("it does not output probabilities. Restore it, or import it again as logits")

    @classmethod
    def load(cls, model: str) -> "Classifier":
        path = locate(model)
        try:
            return cls(path.read_bytes(), path.stem)
        except OSError as error:
            remedy = f"Give a .onnx file or one of: {', '.join(BUILT_INS)}"
            raise ModelError(f"Cannot read the model {path}: {error.strerror}. {remedy}.") from None
        except ModelError as error:
            raise ModelError(f"Cannot use the model {path}: {error}.") from None
        except Exception as error:  # ONNX Runtime's exceptions share no narrower base
            reason = "its metadata is invalid" if isinstance(error, ValidationError | KeyError) else one_line(error)
            raise ModelError(f"The model {path} is damaged or not ONNX ({reason}). Restore it.") from None

    def outputs(self, pixels: Sequence[Array] | Array) -> Array:
        """The graph's own output, for pictures that are already framed."""
        batch, size = np.asarray(pixels), self._fixed_batch
        if size is None or size == len(batch):
            return np.asarray(self._session.run(None, {self._input: batch})[0])
        filled = np.resize(batch, (math.ceil(len(batch) / size), size, *batch.shape[1:]))  # repeats pictures
        return np.concatenate([self.outputs(part) for part in filled])[: len(batch)]

    def score(self, pixels: Sequence[Array] | Array) -> Scores:
        return Scores(self.outputs(pixels), len(self.classes))

    def predict(self, pixels: Sequence[Array], thresholds: Sequence[float]) -> list[Prediction]:
        return self.score(pixels).predictions(self.name, self.classes, thresholds)

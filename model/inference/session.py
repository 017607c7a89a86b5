"""An ONNX graph, ready to run."""

import math
from collections.abc import Sequence

import numpy as np
import onnxruntime

from model.values import Array


class Session:
    """Safe to share between threads. With more `threads`, a call uses those that are free besides its own."""

    def __init__(self, graph: bytes, foreign: bool = False, threads: int = 1) -> None:
        options = onnxruntime.SessionOptions()
        if foreign:  # its int8 weights may use their whole range, and those overflow on AVX2 without VNNI
            options.add_session_config_entry("session.x64quantprecision", "1")
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # other calls may want the cores
        options.log_severity_level = 4  # failures arrive as exceptions
        options.enable_mem_pattern = False  # it would keep a block for every batch size, and is no faster
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"], enable_fallback=False)
        (source,) = self._session.get_inputs()
        self._input: str = source.name
        self._fixed_batch = source.shape[0] if isinstance(source.shape[0], int) else None

    def all_outputs(self, batch: Array) -> list[Array]:
        return list(self._session.run(None, {self._input: batch}))

    def __call__(self, pixels: Sequence[Array] | Array) -> Array:
        """The first output, for any number of pictures."""
        batch, size = np.asarray(pixels), self._fixed_batch
        if size is None or size == len(batch):
            return self.all_outputs(batch)[0]
        parts = np.resize(batch, (math.ceil(len(batch) / size), size, *batch.shape[1:]))  # repeats pictures
        return np.concatenate([self(part) for part in parts])[: len(batch)]

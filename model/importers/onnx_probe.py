"""Learning about someone else's graph by running it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import onnx

from model.errors import ModelError, one_line
from model.importers.onnx_input import Input, taking_pixels
from model.importers.scaling import Scaling
from model.inference.session import Session
from model.values import Array


class Probe(NamedTuple):
    source: Input
    outputs: dict[str, Array]
    """Those that could be scores, with a row for each made-up picture."""


def _made_up(source: Input) -> Array:
    """Noise: faint in the first picture, and strong in the others."""
    assert source.height and source.width
    pixels = np.random.default_rng(0).integers(0, 256, (source.batch or 3, source.height, source.width, 3), np.uint8)
    pixels[0] = pixels[0] // 8 + 100
    return pixels


def _run(proto: onnx.ModelProto, source: Input, scaling: Scaling) -> Probe:
    session = Session(taking_pixels(proto, source, scaling, bgr=False).SerializeToString(), foreign=True)
    pixels = _made_up(source)
    together = session.all_outputs(pixels)
    apart = session.all_outputs(pixels[:1].repeat(len(pixels), axis=0))
    outputs, alone = {}, any(node.op_type.startswith("DynamicQuantize") for node in proto.graph.node)
    for declared, values, repeated in zip(proto.graph.output, together, apart, strict=True):
        values = np.asarray(values)
        is_scores = values.dtype.kind == "f" and values.shape[:1] == (len(pixels),) and values[0].squeeze().ndim <= 1
        if is_scores:
            outputs[declared.name] = values.reshape(len(pixels), -1).astype(np.float64)
            alone |= not np.allclose(values[0], repeated[0], atol=1e-4, equal_nan=True)
    return Probe(source._replace(alone=alone), outputs)


def probe(proto: onnx.ModelProto, layouts: Sequence[Input], scaling: Scaling) -> Probe:
    """With the first layout that runs."""
    failures = []
    for source in layouts:
        try:
            return _run(proto, source, scaling)
        except Exception as error:  # ONNX Runtime's exceptions share no narrower base
            failures.append(error)
    raise ModelError(f"ONNX Runtime cannot run it ({one_line(failures[0])})")

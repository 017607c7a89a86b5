"""Making someone else's graph give probabilities."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
import onnx
from onnx import TensorProto, helper

from model.errors import ModelError
from model.importers.onnx_file import PREFIX, extend
from model.labels import UNKNOWN, folded
from model.network.compile import LayerGraph
from model.network.layers import Softmax
from model.values import Array

Kind = Literal["logits", "probabilities", "independent"]
EXACT = {"Identity", "Cast", "Flatten", "Reshape", "Squeeze"}
ROUNDING = {"QuantizeLinear", "DequantizeLinear"}
LINEAR = {"Add", "Conv", "Gemm", "MatMul", "QGemm", "QLinearAdd", "QLinearMatMul"}
KINDS: dict[str, Kind] = {
    "Softmax": "probabilities",
    "QLinearSoftmax": "probabilities",
    "Sigmoid": "independent",
    "QLinearSigmoid": "independent",
}
TINY = 1e-7


def choose(outputs: Mapping[str, Array], count: int, wanted: str | None) -> str:
    """The output with a score for each of `count` names. One score can decide between two."""
    listed = ", ".join(f"{name!r} has {values.shape[1]}" for name, values in outputs.items()) or "it has none"
    if wanted is not None and wanted not in outputs:
        raise ModelError(f"it has no output of scores named {wanted!r} ({listed})")
    widths = {name: values.shape[1] for name, values in outputs.items() if wanted in {None, name}}
    fitting = [name for name, width in widths.items() if width == count]
    fitting = fitting or [name for name, width in widths.items() if (width, count) == (1, 2)]
    if not fitting:
        raise ModelError(f"there are {count} class names, but no output with a score for each ({listed})")
    first, *others = (outputs[name] for name in fitting)
    if others and (first.shape[1] == 1 or any((first.argmax(1) != each.argmax(1)).any() for each in others)):
        raise ModelError(f"several outputs could be its scores ({listed}). Give --output-name")
    return next((name for name in fitting if _is_shares(outputs[name])), fitting[0])


def _last_step(proto: onnx.ModelProto, output: str, passing: set[str]) -> onnx.NodeProto:
    makers = {name: node for node in proto.graph.node for name in node.output}
    node: onnx.NodeProto = makers.get(output, onnx.NodeProto())
    while node.op_type in passing and node.input[0] in makers:
        node = makers[node.input[0]]
    return node


def _is_shares(values: Array) -> bool:
    return bool(values.min() >= 0 and values.max() <= 1.001)


def kind_of(proto: onnx.ModelProto, output: str, values: Array) -> Kind:
    if values.shape[1] == 1:
        return "independent"
    last = _last_step(proto, output, EXACT | ROUNDING).op_type
    if last in KINDS:
        return KINDS[last]
    if _is_shares(values) and np.allclose(values.sum(axis=1), 1, atol=5e-3):
        return "probabilities"
    if last in LINEAR or not _is_shares(values):
        return "logits"
    raise ModelError("its scores are from 0 to 1, but do not add up to 1. Give --outputs independent or logits")


def _log_odds(proto: onnx.ModelProto, output: str, values: Array, graph: LayerGraph, x: str) -> str:
    last = _last_step(proto, output, EXACT)
    if last.op_type == "Sigmoid":  # its input keeps apart what it rounds to 1
        last.op_type = "Identity"
        return x
    if not _is_shares(values):
        return x
    against = graph.node("Relu", graph.node("Sub", 1.0, x))
    return graph.node("Log", graph.node("Div", graph.node("Add", x, TINY), graph.node("Add", against, TINY)))


def give_probabilities(
    proto: onnx.ModelProto, output: str, values: Array, kind: Kind, names: Sequence[str], first_row: bool
) -> None:
    """Leaves one output, in which "none of them" is last.

    Independent scores become the chance of each class, and of none, given that at most one is true.
    """
    graph = LayerGraph(PREFIX + "out/")
    x = graph.node("Flatten", graph.node("Cast", output, to=TensorProto.FLOAT))
    order = sorted(range(len(names)), key=lambda place: folded(names[place]) == UNKNOWN)
    if first_row:
        x = graph.node("Gather", x, [0], axis=0)
    if kind == "independent":
        x = _log_odds(proto, output, values, graph, x)
        zero = graph.node("Mul", graph.node("Gather", x, [0], axis=1), 0.0)
        if values.shape[1] == 1:
            x = graph.node("Concat", zero, x, axis=1)
        elif folded(names[order[-1]]) != UNKNOWN:
            x = graph.node("Concat", x, zero, axis=1)
            order.append(len(names))
    if kind == "probabilities":
        if not _is_shares(values):
            raise ModelError("it does not output probabilities. Leave out --outputs")
        x = graph.node("Log", graph.node("Add", x, 1e-30))  # the softmax then makes rounded ones add up
    x = graph.layer(Softmax(), graph.node("Gather", x, order, axis=1))
    extend(proto, graph, len(proto.graph.node))
    del proto.graph.output[:]
    proto.graph.output.append(helper.make_tensor_value_info(x, TensorProto.FLOAT, [None, None]))

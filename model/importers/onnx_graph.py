"""Someone else's ONNX classifier, wrapped so that it takes uint8 pixels and gives probabilities."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import onnx
from google.protobuf.message import DecodeError, Message
from onnx import TensorProto, helper

from model.errors import ModelError, one_line
from model.file.reading import FORMAT_KEY
from model.inference.session import Session
from model.network.compile import LayerGraph
from model.network.graph import CHANNELS_FIRST, CHANNELS_LAST, Graph
from model.network.layers import Normalize, Softmax
from model.values import Array

PREFIX = "tenfold/"
PIXELS = PREFIX + "pixels"
LUMA = np.array([[0.299], [0.587], [0.114]])
INPUT_TYPES = {TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.DOUBLE, TensorProto.UINT8}


class Input(NamedTuple):
    """None stands for a size that the graph leaves open."""

    name: str
    element: int
    channels_first: bool
    channels: int
    batch: int | None
    height: int | None
    width: int | None


def _tensors(message: Message) -> Iterator[TensorProto]:
    """Every tensor, wherever it is: in subgraphs, functions and attributes too."""
    if isinstance(message, TensorProto):
        yield message
        return
    for field, value in message.ListFields():
        if field.message_type:
            for child in [value] if isinstance(value, Message) else value:
                yield from _tensors(child)


def parse(file: bytes) -> onnx.ModelProto:
    try:
        proto = onnx.load_from_string(file)
    except DecodeError:
        raise ModelError("it is not ONNX. Export the network to ONNX first") from None
    if not proto.graph.node:
        raise ModelError("it holds no ONNX graph. Export the network to ONNX first")
    if any(t.data_location == TensorProto.EXTERNAL or t.external_data for t in _tensors(proto)):
        raise ModelError("it refers to outside files. Export it as one file (in PyTorch, external_data=False)")
    if any(entry.key == FORMAT_KEY for entry in proto.metadata_props):
        raise ModelError("it is a Tenfold model already. Use it as it is")
    return proto


def read_input(proto: onnx.ModelProto) -> Input:
    weights = {tensor.name for tensor in proto.graph.initializer}
    inputs = [value for value in proto.graph.input if value.name not in weights]
    if len(inputs) != 1 or len(proto.graph.output) != 1:
        raise ModelError(f"it has {len(inputs)} input(s) and {len(proto.graph.output)} output(s), not one of each")
    tensor = inputs[0].type.tensor_type
    sizes = [axis.dim_value if axis.dim_value > 0 else None for axis in tensor.shape.dim]
    if len(sizes) != 4 or tensor.elem_type not in INPUT_TYPES or not {sizes[1], sizes[3]} & {1, 3}:
        raise ModelError(f"its input, of shape {sizes}, is not a batch of float or uint8 pictures")
    first = sizes[1] in {1, 3}
    channels, height, width = sizes[1:] if first else (sizes[3], sizes[1], sizes[2])
    return Input(inputs[0].name, tensor.elem_type, first, channels or 3, sizes[0], height, width)


def _extend(proto: onnx.ModelProto, graph: Graph, at: int) -> None:
    for place, node in enumerate(graph.nodes, at):
        proto.graph.node.insert(place, node)
    proto.graph.initializer.extend(graph.constants)
    proto.ir_version = max(proto.ir_version, 4)  # before that, every constant had to be listed as an input


def take_pixels(proto: onnx.ModelProto, source: Input, height: int, width: int, normalize: Normalize) -> None:
    graph = LayerGraph(PREFIX + "in/")
    x = graph.node("Cast", PIXELS, to=TensorProto.FLOAT)
    x = graph.node("Transpose", graph.node("MatMul", x, LUMA) if source.channels == 1 else x, perm=CHANNELS_FIRST)
    if source.element != TensorProto.UINT8:
        x = graph.layer(normalize, x)
    if not source.channels_first:
        x = graph.node("Transpose", x, perm=CHANNELS_LAST)
    graph.nodes.append(helper.make_node("Cast", [x], [source.name], to=source.element))
    _extend(proto, graph, 0)
    del proto.graph.input[:]
    shape = [source.batch or "n", height, width, 3]
    proto.graph.input.append(helper.make_tensor_value_info(PIXELS, TensorProto.UINT8, shape))


def try_out(proto: onnx.ModelProto, batch: int | None, height: int, width: int) -> Array:
    """Its output for noise, one row a picture."""
    pixels = np.random.default_rng(0).integers(0, 256, (batch or 2, height, width, 3), np.uint8)
    try:
        output = np.asarray(Session(proto.SerializeToString())(pixels))
    except Exception as error:  # ONNX Runtime's exceptions share no narrower base
        raise ModelError(f"ONNX Runtime cannot run it ({one_line(error)})") from None
    if output.dtype.kind != "f" or output.ndim < 2 or len(output) != len(pixels) or output[0].squeeze().ndim != 1:
        raise ModelError(f"its output, {output.dtype} of shape {output.shape}, is not one score for each class")
    return output.reshape(len(pixels), -1)


def give_probabilities(proto: onnx.ModelProto, softmax: bool) -> None:
    graph = LayerGraph(PREFIX + "out/")
    x = graph.node("Flatten", graph.node("Cast", proto.graph.output[0].name, to=TensorProto.FLOAT))
    x = graph.layer(Softmax(), x) if softmax else x
    _extend(proto, graph, len(proto.graph.node))
    proto.graph.output[0].CopyFrom(helper.make_tensor_value_info(x, TensorProto.FLOAT, [None, None]))

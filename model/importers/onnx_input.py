"""Making someone else's graph take uint8 pixels."""

import copy
from typing import NamedTuple

import numpy as np
import onnx
from onnx import TensorProto, helper

from model.errors import ModelError
from model.importers.onnx_file import PREFIX, extend
from model.importers.scaling import Scaling
from model.network.compile import LayerGraph
from model.network.graph import CHANNELS_FIRST, CHANNELS_LAST
from model.network.layers import Normalize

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
    alone: bool = False
    """Whether each picture must have a run of its own, in which it fills the graph's batch."""


def possible_inputs(proto: onnx.ModelProto) -> list[Input]:
    """The layouts that its declared shape allows, likeliest first. Open axes allow several."""
    weights = {tensor.name for tensor in proto.graph.initializer}
    inputs = [value for value in proto.graph.input if value.name not in weights]
    if len(inputs) != 1:
        raise ModelError(f"it has {len(inputs)} inputs. A classifier takes only pictures")
    name, tensor = inputs[0].name, inputs[0].type.tensor_type
    sizes = [axis.dim_value if axis.dim_value > 0 else None for axis in tensor.shape.dim]
    if len(sizes) != 4 or tensor.elem_type not in INPUT_TYPES or not {sizes[1], sizes[3]} & {1, 3, None}:
        raise ModelError(f"its input, of shape {sizes}, is not a batch of float or uint8 pictures")
    layouts = {True: (sizes[1], sizes[2], sizes[3]), False: (sizes[3], sizes[1], sizes[2])}
    return [
        Input(name, tensor.elem_type, first, channels, sizes[0], height, width)
        for declared, channels in [(3, 3), (1, 1), (None, 3), (None, 1)]
        for first, (channel_axis, height, width) in layouts.items()
        if channel_axis == declared
    ]


def taking_pixels(proto: onnx.ModelProto, source: Input, scaling: Scaling, bgr: bool) -> onnx.ModelProto:
    """A copy. `source` must have its height and width."""
    graph = LayerGraph(PREFIX + "in/")
    x = graph.node("Cast", PIXELS, to=TensorProto.FLOAT)
    if source.channels == 1:
        x = graph.node("MatMul", x, LUMA)
        scaling = Scaling(*((float(np.mean(values)),) for values in scaling))
    x = graph.node("Transpose", x, perm=CHANNELS_FIRST)
    if source.element != TensorProto.UINT8:
        x = graph.layer(Normalize(*scaling), x)
    if bgr and source.channels == 3:
        x = graph.node("Gather", x, [2, 1, 0], axis=1)
    if not source.channels_first:
        x = graph.node("Transpose", x, perm=CHANNELS_LAST)
    if source.alone:
        x = graph.node("Tile", x, [source.batch or 1, 1, 1, 1])
    graph.nodes.append(helper.make_node("Cast", [x], [source.name], to=source.element))

    proto = copy.deepcopy(proto)
    extend(proto, graph, 0)
    del proto.graph.input[:]
    shape = [1 if source.alone else source.batch or "n", source.height, source.width, 3]
    proto.graph.input.append(helper.make_tensor_value_info(PIXELS, TensorProto.UINT8, shape))
    return proto

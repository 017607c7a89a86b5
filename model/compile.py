"""Layers to an ONNX graph.

Convolutions with int8 levels between `Round` layers take ONNX's quantize/dequantize form, which
ONNX Runtime fuses into integer kernels.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

from model.layers import (
    Array,
    AvgPool,
    Convolve,
    FullConnect,
    GlobalAvgPool,
    GlobalMaxPool,
    Layer,
    LeakyRelu,
    MaxPool,
    Normalize,
    Relu,
    Residual,
    Round,
    Softmax,
    pair,
)
from model.network import Description, Network, describe

INPUT = "pixels"
OUTPUT = "probabilities"
OPSET = 17
CHANNELS_FIRST = [0, 3, 1, 2]
CHANNELS_LAST = [0, 2, 3, 1]
BATCH_AS_ROWS = [2, 1, 0, 3]


class Graph:
    """Collects nodes and constants, and names them."""

    def __init__(self, prefix: str = "") -> None:
        self.prefix = prefix
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self._named: dict[int, tuple[Array, str]] = {}

    def constant(self, value: Any) -> str:
        """The same array always gets the same name, so that it is stored once."""
        array = np.asarray(value)
        if id(array) not in self._named:
            name = f"{self.prefix}c{len(self.constants)}"
            self._named[id(array)] = array, name
            stored = array.astype(np.float32) if array.dtype.kind == "f" else array
            self.constants.append(numpy_helper.from_array(stored, name))
        return self._named[id(array)][1]

    def node(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Inputs are names, or values that become constants."""
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        output = f"{self.prefix}v{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def chain(self, layers: Sequence[Layer], x: str) -> str:
        for place, layer in enumerate(layers):
            match layers[place:]:
                case [
                    GlobalAvgPool(),
                    Round() as pooled,
                    Convolve(stride=1, padding=0) as head,
                    Relu(),
                    Round() as grid,
                    *rest,
                ]:
                    return self.chain(rest, self._batched_head(self.layer(layer, x), pooled, head, grid))
            x = self.layer(layer, x)
        return x

    def _batched_head(self, x: str, pooled: Round, head: Convolve, grid: Round) -> str:
        """After global pooling, the batch becomes the rows of one picture, so the weights are read only once."""
        x = self.dequantize(pooled, self.node("Transpose", self.quantize(pooled, x), perm=BATCH_AS_ROWS))
        x = self.quantize(grid, self.chain([head, Relu()], x))
        return self.dequantize(grid, self.node("Transpose", x, perm=BATCH_AS_ROWS))

    def layer(self, layer: Layer, x: str) -> str:
        match layer:
            case Normalize():
                return self._normalize(layer, x)
            case Convolve():
                parts = [self.constant(a) for a in (layer.weight, layer.bias, layer.step) if a is not None]
                geometry: dict[str, Any] = {"strides": pair(layer.stride), "pads": pair(layer.padding) * 2}
                return self.convolve(x, *parts, group=layer.groups, **geometry)
            case Relu():
                return self.node("Relu", x)
            case LeakyRelu():
                return self.node("LeakyRelu", x, alpha=float(layer.slope))
            case MaxPool() | AvgPool():
                operator = "MaxPool" if isinstance(layer, MaxPool) else "AveragePool"
                return self.node(operator, x, kernel_shape=pair(layer.window), strides=pair(layer.stride))
            case GlobalMaxPool():
                return self.node("GlobalMaxPool", x)
            case GlobalAvgPool():
                return self.node("GlobalAveragePool", x)
            case FullConnect():
                return self.node("Gemm", self.node("Flatten", x), layer.weight, layer.bias, transB=1)
            case Softmax():
                return self.node("Softmax", x, axis=1)
            case Residual():
                return self.node("Add", x, self.chain(layer.layers, x))
            case Round():
                return self.dequantize(layer, self.quantize(layer, x))
        raise NotImplementedError(layer.type)

    def quantize(self, grid: Round, x: str) -> str:
        return self.node("QuantizeLinear", x, grid.step, np.uint8(grid.zero))

    def dequantize(self, grid: Round, x: str) -> str:
        return self.node("DequantizeLinear", x, grid.step, np.uint8(grid.zero))

    def convolve(self, x: str, weight: str, bias: str, step: str | None = None, **attributes: Any) -> str:
        if step is not None:
            weight = self.node("DequantizeLinear", weight, step, axis=0)
        return self.node("Conv", x, weight, bias, **attributes)

    def _normalize(self, layer: Normalize, x: str) -> str:
        mean, deviation = (np.reshape(values, (-1, 1, 1)) for values in (layer.mean, layer.deviation))
        return self.node("Div", self.node("Sub", x, mean * 255.0), deviation * 255.0)


def _pixel_grid(layer: Layer) -> Round | None:
    """Where the mean is a whole pixel value, the pixels are already the normalised input's 8-bit levels."""
    if isinstance(layer, Normalize) and len(layer.mean) == len(layer.deviation) == 1:
        (mean,), (deviation,) = layer.mean, layer.deviation
        if 0 <= mean <= 1 and abs(mean * 255 - round(mean * 255)) < 1e-6:
            return Round(-mean / deviation, (1 - mean) / deviation)
    return None


def _wide_stem(graph: Graph, pixels: Round, stem: Convolve, grid: Round, height: int, width: int) -> str:
    """The first 3x3, stride-2 convolution and its ReLU, with four neighbouring pixels taken as 12 channels.

    ONNX Runtime's fastest integer kernel needs a multiple of four input channels. Each position then
    yields two neighbouring outputs, so the reshapes move no data and the result is the same to the bit.
    """
    outputs = len(stem.bias)
    weight = graph.node("Transpose", stem.weight, perm=CHANNELS_LAST)
    shifted = [graph.node("Pad", weight, [0, 0, left, 0, 0, 0, 5 - left, 0]) for left in (3, 5)]
    weight = graph.node("Reshape", graph.node("Concat", *shifted, axis=0), [2 * outputs, 3, 2, 12])
    weight = graph.node("Transpose", weight, perm=CHANNELS_FIRST)
    bias, step = (graph.node("Concat", values, values, axis=0) for values in (stem.bias, stem.step))

    x = graph.node("Transpose", graph.node("Reshape", INPUT, [-1, height, width // 4, 12]), perm=CHANNELS_FIRST)
    x = graph.convolve(graph.dequantize(pixels, x), weight, bias, step, strides=[2, 1], pads=[1, 1, 1, 0])
    x = graph.node("Transpose", graph.quantize(grid, graph.node("Relu", x)), perm=CHANNELS_LAST)
    x = graph.node("Reshape", x, [-1, (height + 1) // 2, width // 2, outputs])
    return graph.dequantize(grid, graph.node("Transpose", x, perm=CHANNELS_FIRST))


def _whole(graph: Graph, network: Network) -> str:
    layers, pixels = network.layers, _pixel_grid(network.layers[0])
    match layers:
        case [_, Convolve(stride=2, padding=1, groups=1) as stem, Relu(), Round() as grid, *rest] if (
            pixels and stem.step is not None and stem.weight.shape[2:] == (3, 3) and network.width % 4 == 0
        ):
            return graph.chain(rest, _wide_stem(graph, pixels, stem, grid, network.height, network.width))
    x = graph.node("Transpose", INPUT, perm=CHANNELS_FIRST)
    if pixels:
        return graph.chain(layers[1:], graph.dequantize(pixels, x))
    return graph.chain(layers, graph.node("Cast", x, to=TensorProto.FLOAT))


def compile_network(network: Network) -> tuple[ModelProto, Description]:
    """The graph, from uint8 pixels to the last layer's output, and the layer list that names its weights."""
    graph = Graph()
    graph.nodes.append(helper.make_node("Identity", [_whole(graph, network)], [OUTPUT]))
    description = describe(network.layers, graph.constant)
    pixels = helper.make_tensor_value_info(INPUT, TensorProto.UINT8, ["n", network.height, network.width, 3])
    output = helper.make_tensor_value_info(OUTPUT, TensorProto.FLOAT, ["n", *network.shape()])
    proto = helper.make_model(
        helper.make_graph(graph.nodes, "tenfold", [pixels], [output], graph.constants),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=8,
        producer_name="tenfold",
    )
    return proto, description

"""Small graphs in the shapes that exporters write."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

PIXELS = np.random.default_rng(0).integers(0, 256, (5, 1, 1, 3), np.uint8).repeat(8, 1).repeat(8, 2)
COLOURS = PIXELS[:, 0, 0].astype(float)


def foreign(shape=("n", 3, 8, 8), last="Identity", element=TensorProto.FLOAT, opset=17, weights=None, **metadata):
    """Its logits are the means of its input's channels, times `weights`."""
    first = shape[1] == 3 or shape[1] == "c"
    nodes = [
        helper.make_node("Cast", ["x"], ["f"], to=TensorProto.FLOAT),
        helper.make_node("ReduceMean", ["f"], ["m"], axes=[2, 3] if first else [1, 2], keepdims=0),
        helper.make_node("MatMul", ["m", "w"], ["z"]),
        helper.make_node(last, ["z"], ["y"]),
    ]
    ends = [[helper.make_tensor_value_info(*end)] for end in [("x", element, shape), ("y", TensorProto.FLOAT, None)]]
    matrix = numpy_helper.from_array(np.array(np.eye(3) if weights is None else weights, "f"), "w")
    proto = helper.make_model(
        helper.make_graph(nodes, "g", *ends, [matrix]), opset_imports=[helper.make_opsetid("", opset)], ir_version=8
    )
    helper.set_model_props(proto, metadata)
    return proto


def with_output(proto, name, operator, *inputs, **attributes):
    proto.graph.node.append(helper.make_node(operator, inputs, [name], **attributes))
    proto.graph.output.insert(0, helper.make_tensor_value_info(name, TensorProto.FLOAT, None))
    return proto

"""An answer depends on neither the CPU nor the other pictures in its batch."""

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnxruntime import quantization

RANDOM = np.random.default_rng(0)
BRIGHT = (RANDOM.integers(200, 256, (4, 8, 8, 3)) * [[[[1]]], [[[0.9]]], [[[0.8]]], [[[0.3]]]]).astype(np.uint8)


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, batch):
        self.batches = iter([{"x": BRIGHT[:batch].transpose(0, 3, 1, 2).astype("f") / 255}])

    def get_next(self):
        return next(self.batches, None)


def convolutional(batch):
    """Its weights are all near their largest, which is what overflows."""
    weights = {"k": RANDOM.uniform(0.8, 1, (16, 3, 8, 8)) / 192, "w": RANDOM.uniform(0.6, 1, (16, 3)) * 2}
    nodes = [
        helper.make_node("Conv", ["x", "k"], ["c"]),
        helper.make_node("Flatten", ["c"], ["f"]),
        helper.make_node("MatMul", ["f", "w"], ["y"]),
    ]
    ends = [("x", [batch, 3, 8, 8]), ("y", [batch, 3])]
    graph = helper.make_graph(
        nodes,
        "g",
        *([helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)] for name, shape in ends),
        [numpy_helper.from_array(value.astype("f"), name) for name, value in weights.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)


@pytest.mark.parametrize("batch", ["n", 4])
@pytest.mark.parametrize(
    ("way", "levels"), [("dynamic", None), ("QDQ", "QUInt8"), ("QDQ", "QInt8"), ("QOperator", "QUInt8")]
)
def test_full_range_int8_gives_the_exact_answer_in_any_company(bring, tmp_path, way, levels, batch):
    onnx.save(convolutional(batch), source := tmp_path / "float.onnx")
    if way == "dynamic":
        quantization.quantize_dynamic(source, tmp_path / "int8.onnx")
    else:
        form = {"quant_format": quantization.QuantFormat[way], "activation_type": quantization.QuantType[levels]}
        quantization.quantize_static(source, tmp_path / "int8.onnx", Calibration(4), **form)
    classifier = bring((tmp_path / "int8.onnx").read_bytes(), scaling="0to1")

    reference = ReferenceEvaluator(onnx.load_from_string(classifier.file.data))
    copies = 4 if batch == 4 and way != "dynamic" else 1
    exact = [reference.run(None, {reference.input_names[0]: np.stack([each] * copies)})[0][0] for each in BRIGHT]
    assert_allclose(classifier.outputs(BRIGHT), exact, atol=1e-4)

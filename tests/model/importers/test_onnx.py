import json

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose
from onnx import TensorProto, helper, numpy_helper
from scipy.special import softmax

from model.errors import ModelError
from model.importers.convert import Options, convert
from model.runtime.progress import Progress
from tests.pictures import flat, tinted
from tests.support import problem, serve, tenfold

PIXELS = np.random.default_rng(0).integers(0, 256, (5, 1, 1, 3), np.uint8).repeat(8, 1).repeat(8, 2)


def foreign(shape=("n", 3, 8, 8), probabilities=False, element=TensorProto.FLOAT, opset=17):
    """A graph whose logits are the means of its input's channels."""
    axes = [2, 3] if shape[1] == 3 else [1, 2]
    nodes = [
        helper.make_node("Cast", ["x"], ["f"], to=TensorProto.FLOAT),
        helper.make_node("ReduceMean", ["f"], ["m"], axes=axes, keepdims=0),
        helper.make_node("MatMul", ["m", "w"], ["z"]),
        helper.make_node("Softmax" if probabilities else "Identity", ["z"], ["y"]),
    ]
    ends = [[helper.make_tensor_value_info(*end)] for end in [("x", element, shape), ("y", TensorProto.FLOAT, None)]]
    graph = helper.make_graph(nodes, "g", *ends, [numpy_helper.from_array(np.eye(3, dtype="f"), "w")])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=8)


@pytest.fixture
def bring(tmp_path):
    def convert_(proto, names=b"red\ngreen\nblue\n", **options):
        (tmp_path / "other.onnx").write_bytes(proto if isinstance(proto, bytes) else proto.SerializeToString())
        (tmp_path / "classes.txt").write_bytes(names)
        return convert(tmp_path / "other.onnx", Options(**{"classes": tmp_path / "classes.txt"} | options), Progress())

    return convert_


@pytest.mark.parametrize("shape", [("n", 3, 8, 8), ("n", 8, 8, 3), (1, 3, 8, 8), (4, 8, 8, 3), ("n", 3, "h", "w")])
@pytest.mark.parametrize(("probabilities", "opset"), [(False, 17), (True, 9)])
def test_layout_batch_and_outputs_are_read_from_the_graph(bring, shape, probabilities, opset):
    classifier = bring(foreign(shape, probabilities, opset=opset), size=8, mean="0.1,0.2,0.3", deviation="0.5")
    assert_allclose(
        classifier.outputs(PIXELS),
        softmax((PIXELS[:, 0, 0] / 255 - [0.1, 0.2, 0.3]) / 0.5, axis=1),
        atol=1e-5,
    )


def test_a_uint8_input_gets_the_pixels_as_they_are(bring):
    assert_allclose(
        bring(foreign(element=TensorProto.UINT8)).outputs(PIXELS),
        softmax(PIXELS[:, 0, 0] * 1.0, axis=1),
        atol=1e-5,
    )


@pytest.mark.parametrize(
    ("names", "classes"),
    [
        (b"\xef\xbb\xbfa b \r\n\r\nc, d\r\ne", ["a b", "c, d", "e"]),
        (b"crane\nowl\nCrane\n", ["crane", "owl", "Crane (2)"]),
        (b"a\nb\nUnknown\n", ["a", "b"]),
    ],
)
def test_class_lists_as_people_save_them(bring, names, classes):
    assert bring(foreign(), names).classes == classes


def outside():
    proto = foreign()
    tensor = numpy_helper.from_array(np.zeros(1, "f"))
    onnx.external_data_helper.set_external_data(tensor, "classes.txt")
    proto.graph.node.append(helper.make_node("Constant", [], ["unused"], value=tensor))
    return proto


@pytest.mark.parametrize(
    ("proto", "options", "named"),
    [
        (b"hello", {}, "not ONNX"),
        (b"", {}, "no ONNX graph"),
        (outside(), {}, "outside files"),
        (foreign(("n", 100)), {}, "not a batch"),
        (foreign(("n", 3, "h", "w")), {}, "--size"),
        (foreign(), {"size": 9}, "only 8x8"),
        (foreign(), {"classes": None}, "--classes"),
        (foreign(), {"names": b"a\nb"}, "3 outputs"),
        (foreign(), {"names": "a\nb\nc".encode("utf-16")}, "UTF-8"),
        (foreign(), {"mean": "123,116,103"}, "from 0 to 1"),
        (foreign(), {"crop": 2}, "crop"),
        (foreign(), {"outputs": "probabilities"}, "does not output probabilities"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_give_the_reason(bring, proto, options, named):
    with pytest.raises(ModelError, match=named):
        bring(proto, **options)


def test_an_imported_model_is_served_explained_and_measured(tmp_path):
    onnx.save(foreign((1, 3, 8, 8)), tmp_path / "other.onnx")
    (tmp_path / "classes.txt").write_text("red\ngreen\nblue\n")
    tinted(tmp_path / "test", {"red": ((200, 0, 0), 3), "blue": ((0, 0, 200), 2)})
    arguments = [
        "other.onnx",
        "--classes",
        "classes.txt",
        "--crop",
        0.875,
        "--evaluate",
        "test",
        "-o",
        "mine.onnx",
    ]
    tenfold("import", *arguments, cwd=tmp_path)
    assert "--force" in tenfold("import", *arguments, cwd=tmp_path, status=1).stderr
    printed = tenfold("classify", "test/blue/0.png", "-m", "mine.onnx", "--format", "jsonl", cwd=tmp_path).stdout
    assert json.loads(printed)["label"] == "blue"
    with serve(tmp_path, model=tmp_path / "mine.onnx") as server:
        assert server.get("/metrics").json()["confusion_matrix"] == [[3, 0, 0], [0, 0, 0], [0, 0, 2]]
        assert server.post("/explain", content=flat("lime", (30, 20))).headers["x-label"] == "green"
        assert "no layer list" in problem(server.post("/layers", content=flat("red")), 422)

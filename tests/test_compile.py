from collections import Counter

import numpy as np
import onnx
import onnxruntime
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal

from model import modelfile
from model.classifier import Classifier
from model.images import decode
from model.layers import Convolve
from model.manifest import Card, Framing, Manifest
from model.quantize import MAX_LEVEL, on_pixel_grid, quantize, unrounded
from tests.networks import networks
from tests.support import CAT, COFFEE


def compiled(network):
    framing = Framing(height=network.height, width=network.width)
    file = modelfile.from_network(network, Manifest(classes=list("abcd"), input=framing, card=Card(summary="")))
    onnx.checker.check_model(onnx.load_from_string(file), full_check=True)
    return Classifier(file, "random")


@given(networks())
def test_float_graph_equals_numpy(case):
    network, pixels = case
    assert_allclose(compiled(network).outputs(pixels), network(pixels, np.float64), atol=1e-4)


@given(networks())
def test_int8_graph_equals_numpy(case):
    network, pixels = case
    rounded = quantize(network, pixels)
    gaps = np.abs(compiled(rounded).outputs(pixels) - rounded(pixels)).max(axis=1)
    # A sum that lands half-way between two levels may round either way.
    assert gaps.max() < 0.02
    assert np.median(gaps) < 2e-3


@given(networks())
def test_int8_stays_near_float(case):
    network, pixels = case
    plain = type(network)(on_pixel_grid(network.layers), network.height, network.width)
    assert np.abs(quantize(network, pixels)(pixels) - plain(pixels)).mean() < 0.02


@given(networks())
def test_the_layer_list_survives_the_file(case):
    network, pixels = case
    for original in (network, quantize(network, pixels)):
        assert_array_equal(modelfile.network_of(compiled(original))(pixels), original(pixels))


def test_the_default_model_runs_integer_kernels_only(default, tmp_path):
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath, options.log_severity_level = str(tmp_path / "optimised.onnx"), 3
    session = onnxruntime.InferenceSession(default.file, options)
    operators = Counter(node.op_type for node in onnx.load(tmp_path / "optimised.onnx").graph.node)
    assert session.get_inputs()[0].type == "tensor(uint8)"
    assert (operators["QLinearConv"], operators["QLinearAdd"], operators["DequantizeLinear"]) == (46, 10, 1)
    assert not {"Conv", "FusedConv", "Add", "Relu", "QuantizeLinear"} & set(operators)


def test_the_default_model_equals_its_layer_list_and_stores_weights_once(default):
    network = modelfile.network_of(default)
    pixels = np.stack([decode(data, default.framing) for data in (CAT, COFFEE)])
    assert_allclose(default.outputs(pixels), network(pixels), atol=0.02)
    assert_allclose(default.outputs(pixels), type(network)(unrounded(network.layers), 128, 128)(pixels), atol=0.03)
    assert max(np.abs(layer.weight).max() for layer in network.layers if isinstance(layer, Convolve)) <= MAX_LEVEL
    assert len(default.file) < 2.8e6

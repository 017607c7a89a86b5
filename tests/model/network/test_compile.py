from dataclasses import replace

import numpy as np
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal

from model.file.layer_list import network_of
from model.network.layers import Residual, Round
from model.network.quantize import quantize
from tests.networks import assert_same_but_for_rounding, compiled, networks, transformers


@given(networks())
def test_float_graph_equals_numpy(case):
    network, pixels = case
    assert_allclose(compiled(network).outputs(pixels), network(pixels, np.float64), atol=1e-4)


@given(networks())
def test_int8_graph_equals_numpy(case):
    network, pixels = case
    rounded = quantize(network, pixels)
    assert_same_but_for_rounding(compiled(rounded).outputs(pixels), rounded(pixels))


@given(transformers())
def test_a_transformers_graph_equals_numpy_whatever_else_is_in_the_batch(case):
    network, pixels = case
    classifier = compiled(network)
    assert_same_but_for_rounding(classifier.outputs(pixels), network(pixels))
    assert_allclose(classifier.outputs(pixels[:1]), classifier.outputs(pixels)[:1], atol=1e-5)
    assert_array_equal(network_of(classifier.file)(pixels), network(pixels))


@given(networks())
def test_the_layer_list_survives_the_file(case):
    network, pixels = case
    for original in (network, quantize(network, pixels)):
        assert_array_equal(network_of(compiled(original).file)(pixels), original(pixels))


@given(networks())
def test_int8_weights_also_run_on_float_activations(case):
    network, pixels = case
    layers = [layer for layer in quantize(network, pixels).layers if not isinstance(layer, Round | Residual)]
    weights_only = replace(network, layers=layers)
    assert_allclose(compiled(weights_only).outputs(pixels), weights_only(pixels), atol=1e-3)

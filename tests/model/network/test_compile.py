from dataclasses import replace

import numpy as np
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal

from model.file.layer_list import network_of
from model.network.layers import Residual, Round
from model.network.quantize import quantize
from tests.networks import compiled, networks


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

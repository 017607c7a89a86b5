from dataclasses import replace

import numpy as np
from hypothesis import given
from numpy.testing import assert_allclose

from model.network.equalise import equalised
from model.network.layers import FullConnect, Relu, Weighted
from model.network.levels import MAX_LEVEL, to_levels
from model.network.network import Network
from model.network.quantize import PIXELS, on_pixel_grid, quantize
from tests.networks import convolution, networks


@given(networks())
def test_int8_stays_near_float(case):
    network, pixels = case
    plain, rounded = replace(network, layers=on_pixel_grid(network.layers)), quantize(network, pixels)
    assert np.abs(rounded(pixels) - plain(pixels)).mean() < 0.02
    for weight in (layer.weight for layer in rounded.layers if isinstance(layer, Weighted)):
        assert weight.dtype == np.int8 and np.abs(weight).max() <= MAX_LEVEL


@given(networks())
def test_equalising_changes_neither_the_features_nor_the_answer(case):
    network, pixels = case
    other = equalised(network, pixels[:4])
    assert_allclose(other(pixels), network(pixels), atol=1e-4)
    assert_allclose(replace(other, layers=other.body)(pixels), replace(network, layers=network.body)(pixels), atol=1e-4)


def test_channels_of_very_different_ranges_survive():
    random = np.random.default_rng(0)
    first, second = convolution(random, 3, 8), convolution(random, 8, 8, groups=8)
    gains = np.geomspace(1, 300, 8, dtype=np.float32)
    first = replace(first, weight=first.weight * gains[:, None, None, None], bias=first.bias * gains)
    second = replace(second, weight=second.weight / gains[:, None, None, None])
    network = Network([PIXELS, first, Relu(), second], 8, 8)
    sample, pixels = random.integers(0, 256, (2, 64, 8, 8, 3), np.uint8)
    errors = (quantize(network, sample)(pixels) - network(pixels)).std(axis=(0, 2, 3))
    assert (errors < 0.1 * network(pixels).std(axis=(0, 2, 3))).all()


def test_making_up_for_rounding_beats_plain_rounding_on_new_inputs():
    random = np.random.default_rng(0)
    sample, x = random.normal(size=(2, 500, 5)) @ random.normal(size=(5, 40)) + 3  # 40 inputs that move together
    layer = FullConnect(random.normal(size=(6, 40)), np.zeros(6))
    compensated = to_levels(layer, sample, 0.01)
    plain = replace(compensated, weight=np.rint(layer.weight / compensated.step[:, None]), bias=layer.bias)
    assert np.abs(compensated(x) - layer(x)).mean() < np.abs(plain(x) - layer(x)).mean() / 3

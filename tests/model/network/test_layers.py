import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import correlate

from model.errors import ModelError
from model.network import layers as kinds
from model.network.network import Network
from tests.networks import convolution, networks, outputs_of_layers

GRID = np.arange(16.0).reshape(1, 1, 4, 4)
ONES = np.ones((1, 1, 3, 3))


@pytest.mark.parametrize(
    ("layer", "x", "expected"),
    [
        (kinds.Normalize(), [[[[0, 51, 255]]]], [[[-0.5, -0.3, 0.5]]]),
        (kinds.Normalize((0, 1), (1, 2)), [[[[255]], [[0]]]], [[[1]], [[-0.5]]]),
        (kinds.Relu(), [[-2, 0, 3]], [0, 0, 3]),
        (kinds.LeakyRelu(), [[-2, 0, 3]], [-0.02, 0, 3]),
        (kinds.MaxPool(), GRID, [[[5, 7], [13, 15]]]),
        (kinds.MaxPool(3, 1), GRID, [[[10, 11], [14, 15]]]),
        (kinds.MaxPool(3, 2), GRID, [[[10]]]),
        (kinds.AvgPool(), GRID, [[[2.5, 4.5], [10.5, 12.5]]]),
        (kinds.AvgPool((1, 4), (2, 1)), GRID, [[[1.5], [9.5]]]),
        (kinds.GlobalMaxPool(), GRID, [[[15]]]),
        (kinds.GlobalAvgPool(), GRID, [[[7.5]]]),
        (kinds.Convolve(ONES, np.array([1])), GRID, [[[46, 55], [82, 91]]]),
        (kinds.Convolve(ONES, np.array([0]), stride=2, padding=1), GRID, [[[10, 24], [51, 90]]]),
        (kinds.Convolve(np.array([[[[1, -1]]]]), np.array([0]), stride=4), GRID, [[[-1]]]),
        (kinds.FullConnect(np.array([[1, 2], [0, -1]]), np.array([10, 0])), [[[[3, 4]]]], [21, -4]),
        (kinds.FullConnect(np.int8([[1, 2], [0, -1]]), np.array([10, 0]), np.array([0.5, 2])), [[3, 4]], [15.5, -8]),
        (
            kinds.Merge(np.array([[1, 0], [0.5, 0.5]]), np.array([1, 2])),
            [[0, np.log(3), 10, 20]],
            [10 + np.log(0.625 + 1e-5), 20 + 2 * np.log(0.375 + 1e-5)],
        ),
        (kinds.Reject(1, 3), [[2 + np.log(0.25), 2 + np.log(0.75)]], [2 + np.log(0.25), 2 + np.log(0.75), -1]),
        (kinds.Softmax(), [[1000, 1000 + np.log(3)]], [0.25, 0.75]),
        (kinds.Residual((kinds.Relu(),)), [[-1, 2]], [-1, 4]),
        (kinds.Round(-55, 200), [[-99, 0.4, 1.6, 999]], [-55, 0, 2, 200]),
    ],
    ids=lambda value: getattr(value, "type", ""),
)
def test_worked_example(layer, x, expected):
    x = np.array(x, float)
    assert_allclose(layer(x)[0], expected, atol=1e-12)
    assert layer.shape(x.shape[1:]) == np.shape(expected)


def test_grouped_convolution_equals_scipy():
    random = np.random.default_rng(0)
    layer, x = convolution(random, 4, 6, (2, 3), (2, 1), (1, 2), groups=2), random.normal(size=(1, 4, 7, 6))
    padded = np.pad(x[0], [(0, 0), (1, 1), (2, 2)])
    for output in range(6):
        inputs = padded[output // 3 * 2 :][:2]
        expected = correlate(inputs, layer.weight[output], "valid", "direct")[0, ::2] + layer.bias[output]
        assert_allclose(layer(x)[0, output], expected, atol=1e-12)


def test_eighteen_layers_carry_a_bright_spot_to_its_class():
    def passing(inputs):
        weight = np.zeros((10, inputs, 3, 3))
        weight[0, 0, 1, 1] = 1
        return kinds.Convolve(weight, np.zeros(10), padding=1)

    blocks = [[passing(n), kinds.Relu(), passing(10), kinds.Relu(), kinds.MaxPool()] for n in (3, 10, 10)]
    head = kinds.FullConnect(np.eye(10, 160) * 2 * np.log(91), np.zeros(10))
    network = Network([kinds.Normalize(), *blocks[0], *blocks[1], *blocks[2], head, kinds.Softmax()], 32, 32)
    pixels = np.zeros((1, 32, 32, 3), np.uint8)
    pixels[0, 9, 20, 0] = 255  # row 1, column 2 of the last 4x4 map
    assert len(network.layers) == 18
    assert_allclose(network(pixels, np.float64)[0], [0.01] * 6 + [0.91] + [0.01] * 3)


@given(networks())
def test_declared_shapes_are_the_real_ones(case):
    network, pixels = case
    shape = (3, network.height, network.width)
    for layer, output in zip(network.layers, outputs_of_layers(network, pixels), strict=True):
        assert_array_equal(output.shape[1:], shape := layer.shape(shape))


@pytest.mark.parametrize(
    ("layers", "message"),
    [
        ([kinds.Relu(), kinds.Convolve(ONES, np.zeros(1))], r"layer 2 \(convolve\): it takes 1 channels"),
        ([kinds.MaxPool(9)], r"layer 1 \(maxpool\).*larger"),
        ([kinds.AvgPool(2, 0)], r"layer 1 \(avgpool\).*stride"),
        ([kinds.FullConnect(np.ones((2, 5)), np.zeros(2))], r"layer 1 \(fullconnect\): it takes 5 values"),
        ([kinds.Merge(np.ones((2, 5)), np.ones(5))], r"layer 1 \(merge\): it takes 2 \+ 5"),
        ([kinds.Residual((kinds.MaxPool(),))], r"layer 1 \(residual\).*cannot be added"),
        ([kinds.Residual((kinds.Relu(), kinds.Softmax()))], r"layer 1 \(residual\): layer 2 \(softmax\)"),
    ],
)
def test_a_list_that_does_not_fit_names_the_layer(layers, message):
    with pytest.raises(ModelError, match=message):
        Network(layers, 8, 8)

from hypothesis import given
from numpy.testing import assert_allclose

from model.insight.trace import Tracer
from model.network.quantize import quantize
from tests.networks import compiled, networks, transformers


@given(networks())
def test_the_last_step_is_the_served_answer(case):
    network, pixels = case
    for classifier in map(compiled, (network, quantize(network, pixels))):
        tracer = Tracer(classifier.file)
        assert_allclose([tracer.trace(each)[-1].output for each in pixels], classifier.outputs(pixels), atol=1e-4)


@given(transformers())
def test_so_it_is_for_a_transformer(case):
    network, pixels = case
    tracer = Tracer((classifier := compiled(network)).file)
    assert_allclose([tracer.trace(each)[-1].output for each in pixels], classifier.outputs(pixels), atol=1e-4)

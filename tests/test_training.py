import subprocess

import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose

from model.classifier import Classifier
from model.images import decode
from model.layers import Convolve, Round
from model.modelfile import network_of
from model.progress import Progress
from model.quantize import quantize
from model.training.recipe import read_recipe
from tests.networks import networks
from tests.pictures import flat, tinted
from tests.support import TENFOLD, refusal, running, tenfold, wait_for
from tests.test_recipe import COLOURS, TINY, prepare

torch = pytest.importorskip("torch", reason="needs the train extra: make install-train")
from model.training.modules import add_batch_norms, from_torch, to_torch  # noqa: E402
from model.training.train import train  # noqa: E402

EVERYTHING = """
[augment]
zoom = 0.2
shift = 0.05
rotate = 10
colour = 0.1
mix = 0.2
blanks = 0.03

[int8]
steps = 20
learning_rate = 1e-4
"""


def tensor(pixels):
    return torch.from_numpy(pixels).permute(0, 3, 1, 2).float()


@given(networks())
def test_pytorch_equals_numpy(case):
    network, pixels = case
    assert_allclose(to_torch(network.layers)(tensor(pixels)).detach(), network(pixels, np.float64), atol=1e-4)
    rounded = quantize(network, pixels)
    gaps = np.abs(to_torch(rounded.layers)(tensor(pixels)).detach().numpy() - rounded(pixels)).max(axis=1)
    assert gaps.max() < 0.02
    assert np.median(gaps) < 2e-3


@given(networks())
def test_batch_norm_comes_and_goes_without_changing_the_function(case):
    network, pixels = case
    add_batch_norms(steps := to_torch(network.layers), tensor(pixels), keep_function=True)
    assert_allclose(steps(tensor(pixels)).detach(), network(pixels), atol=1e-3)
    steps.train()(tensor(pixels // 2))  # moves the running statistics
    folded = type(network)(from_torch(steps), network.height, network.width)
    assert_allclose(folded(pixels), steps.eval()(tensor(pixels)).detach(), atol=1e-3)


def trained(folder, text, name="out.onnx"):
    train(read_recipe(prepare(folder, text)), folder / name, False, "cpu", Progress())
    classifier = Classifier.load(str(folder / name))
    pixels = [decode(flat(colour), classifier.framing) for colour in ("#c82828", "#2828c8", "#28c828")]
    assert [answer["label"] for answer in classifier.predict(pixels, [0.5] * 3)] == ["red", "blue", "unknown"]
    return classifier


def test_from_scratch_to_int8_then_as_teacher_and_starting_point(tmp_path):
    first = trained(tmp_path, TINY + EVERYTHING, "first.onnx")
    layers = network_of(first).layers
    assert Round in map(type, layers)
    assert {layer.weight.dtype.name for layer in layers if isinstance(layer, Convolve)} == {"int8"}
    assert (first.report.dataset, first.report.accuracy, first.report.unknown.rejected) == (
        "photos (held out)",
        1,
        1,
    )

    tinted(tmp_path / "photos", {"unlabelled": ((200, 40, 40), 10)})
    shares = TINY.replace(
        '"photos"', '"photos"\nside = 8\njpeg = true\nshares = { known = 3, unknown = 1, unlabelled = 1 }'
    )
    assert (
        trained(tmp_path, shares + '[teacher]\nmodel = "first.onnx"\nlabel_weight = 0', "taught.onnx").report.accuracy
        == 1
    )

    further = '[[data]]\npath = "more"\n[network]\nmodel = "first.onnx"\n[training]\nsteps = 1\nlearning_rate = 1e-6'
    tinted(tmp_path / "more", COLOURS, seed=1)
    assert trained(tmp_path, further, "further.onnx").report.accuracy == 1


def test_a_transformer_teacher_is_tuned_first(tmp_path):
    transformers = pytest.importorskip("transformers")
    config = transformers.Dinov2Config(hidden_size=16, num_hidden_layers=1, num_attention_heads=2, image_size=28)
    transformers.Dinov2Model(config).save_pretrained(tmp_path / "vit")
    teacher = '[teacher]\nhub = "vit"\nsize = 28\nlabel_weight = 0\ntuning = { steps = 100, learning_rate = 1e-3 }'
    assert trained(tmp_path, TINY + teacher).report.accuracy == 1


def test_a_killed_run_resumes_to_the_same_model(tmp_path):
    recipe = prepare(tmp_path, "checkpoint_seconds = 0\n" + TINY + EVERYTHING)
    output, checkpoint = tmp_path / "resumed.onnx", tmp_path / "resumed.onnx.checkpoint"
    with running([TENFOLD, "train", recipe, "-o", output], stderr=subprocess.DEVNULL) as process:
        wait_for(checkpoint.exists, 120)
        process.kill()
    assert not output.exists()
    assert "another recipe" in refusal("train", recipe, "-o", output, "--seed", 5)
    assert "Resuming the network stage" in tenfold("train", recipe, "-o", output).stderr
    tenfold("train", recipe, "-o", tmp_path / "straight.onnx")
    assert output.read_bytes() == (tmp_path / "straight.onnx").read_bytes()
    assert not checkpoint.exists()
    assert "--force" in refusal("train", recipe, "-o", output)

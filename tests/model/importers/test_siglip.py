import numpy as np
import pytest

from model.importers.siglip import Towers, Vocabulary
from model.inference.session import Session
from model.network.compile import compile_network
from model.network.quantize_transformer import in_int8
from tests.pictures import example
from tests.support import train_extra

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


@pytest.fixture(scope="module")
def theirs(siglip_folder):
    return train_extra("transformers").SiglipModel.from_pretrained(siglip_folder).requires_grad_(False)


def cosines(ours, output):
    expected = output.pooler_output.numpy()
    return (ours.reshape(expected.shape) * expected).sum(axis=1) / np.linalg.norm(expected, axis=1)


def test_the_image_tower_equals_transformers(siglip_folder, theirs):
    towers = Towers(siglip_folder / "model.safetensors")
    pixels = np.stack([np.asarray(example(name, 224)) for name in ("cat", "camera")])
    expected = theirs.vision_model(train_extra("torch").from_numpy(pixels).permute(0, 3, 1, 2) / 127.5 - 1)
    assert cosines(towers.image_tower()(pixels), expected).min() > 0.9999
    graph = compile_network(towers.image_tower(in_int8))[0].SerializeToString()
    assert cosines(Session(graph)(pixels), expected).min() > 0.997
    assert len(graph) < 100e6
    assert (towers.scale, towers.bias) == pytest.approx((theirs.logit_scale.exp().item(), theirs.logit_bias.item()))


def test_the_text_tower_equals_transformers(siglip_folder, theirs):
    texts = ["a photo of a cat.", "  Crème brûlée, (burnt)! ", "Rubik's 3x3 cube", "very " * 100]
    tokenizer = train_extra("transformers").SiglipTokenizer.from_pretrained(siglip_folder)
    tokens = tokenizer(texts, padding="max_length", truncation=True, return_tensors="pt").input_ids
    ours = Towers(siglip_folder / "model.safetensors").embed_texts(texts, Vocabulary(siglip_folder / "spiece.model"))
    assert cosines(np.array(list(ours)), theirs.text_model(tokens)).min() > 0.9999

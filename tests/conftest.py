import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from model.file.manifest import Card, Manifest
from model.file.writing import from_network
from model.images.framing import Framing
from model.inference.classifier import Classifier
from model.network.layers import Convolve, FullConnect, GlobalAvgPool, Normalize, Softmax
from model.network.network import Network
from tests.support import serve

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with serve(tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture(scope="session")
def default():
    return Classifier.load("default")


@pytest.fixture
def colour_model(tmp_path):
    """Makes a model that names a picture's strongest channel, under the first three class names given."""

    def make(classes=("red", "green", "blue"), name="colours"):
        copy = Convolve(np.eye(3).reshape(3, 3, 1, 1), np.zeros(3))
        scores = FullConnect(np.eye(len(classes), 3) * 10, np.zeros(len(classes)))
        layers = [Normalize(), copy, GlobalAvgPool(), scores, Softmax()]
        manifest = Manifest(classes=classes, input=Framing(height=8, width=8), card=Card(summary="Colours."))
        path = tmp_path / f"{name}.onnx"
        path.write_bytes(from_network(Network(layers, 8, 8), manifest))
        return path

    return make

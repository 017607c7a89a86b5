import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from model.errors import ModelError
from model.importers import backbone
from model.inference.classifier import Classifier
from model.learning.calibration import fit_sharpness
from model.learning.ridge import Ridge
from model.runtime.progress import Progress
from tests.pictures import encode, photo, write_files
from tests.support import COFFEE_FILE, environment, lacking, refusal, serve, tenfold


@pytest.fixture(scope="module")
def weights():
    """The real backbone. Only CI insists on the download."""
    try:
        backbone.read_backbone(backbone.DEFAULT, Progress())
    except ModelError as error:
        lacking(f"the backbone: {error}")


def views(image, count, seed):
    """Different crops and tilts of one photo."""
    random = np.random.default_rng(seed)
    for _ in range(count):
        left, top = random.uniform(0, 0.3, 2) * image.size
        yield encode(
            image.rotate(random.uniform(-15, 15)).crop((left, top, left + 0.7 * image.width, top + 0.7 * image.height))
        )


def filed(**classes):
    return {f"{name}/{number}.png": data for name, files in classes.items() for number, data in enumerate(files)}


with Image.open(COFFEE_FILE) as opened:
    CUP = opened.resize((240, 160))
STRIPES = Image.fromarray(np.uint8(np.indices((160, 240)).sum(axis=0) // 12 % 2 * 255))


@pytest.mark.parametrize("with_unknown", [False, True])
def test_from_a_folder_to_a_service(weights, tmp_path, with_unknown):
    files = filed(**{"Chelsea 猫": views(photo(), 14, 0), "cup": views(CUP, 8, 0)})
    files |= filed(unknown=views(Image.radial_gradient("L"), 6 * with_unknown, 0))
    files |= {"cup/misfiled.png": encode(photo()), "cup/notes.txt": b"hello"}
    done = tenfold("learn", write_files(tmp_path / "photos", files), "-o", model := tmp_path / "mine.onnx")
    assert "Passed over 1 file" in done.stderr
    assert "misfiled.png" in next(line for line in done.stdout.splitlines() if ".png" in line)
    with serve(tmp_path, model=model) as server:
        for image, label in [(photo(), "Chelsea 猫"), (CUP, "cup"), (STRIPES, "unknown")]:
            labels = [server.post("/classify", content=data).json()["label"] for data in views(image, 5, 1)]
            assert labels.count(label) >= 4
        report = server.get("/metrics").json()
        assert (report["confusion_matrix"], bool(report["unknown"])) == ([[14, 0], [1, 8]], with_unknown)
        assert server.post("/layers", content=encode(CUP)).json()["layers"][-1]["shape"] == [3]


def test_a_seed_repeats_and_a_local_backbone_needs_no_hub(weights, tmp_path):
    folder = write_files(tmp_path / "photos", filed(a=views(photo(), 2, 0), b=views(CUP, 2, 0)))
    local = backbone._weights_file(backbone.DEFAULT, Progress()).parent
    tenfold("learn", folder, "-o", tmp_path / "a.onnx", "--seed", 7)
    tenfold(
        "learn",
        folder,
        "-o",
        tmp_path / "b.onnx",
        "--seed",
        7,
        "--backbone",
        local,
        env=environment() | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path)},
    )
    assert (
        Classifier.load(str(tmp_path / "a.onnx")).file.digest == Classifier.load(str(tmp_path / "b.onnx")).file.digest
    )


def test_input_is_checked_before_any_download(tmp_path):
    def learn(name, files, *more):
        return refusal(
            "learn",
            write_files(tmp_path / name, files),
            "-o",
            tmp_path / "m.onnx",
            "--backbone",
            tmp_path,
            *more,
        )

    assert "1 class folder" in learn("one", filed(a=[b""] * 3))
    assert "pictures of 'b'" in learn("thin", filed(a=[b""] * 3, b=[b""]))
    assert "not MobileNetV4" in learn("fine", filed(a=[b""] * 3, b=[b""] * 3))
    assert "Cannot write" in learn("fine", {}, "-o", tmp_path / "nowhere/m.onnx")


def test_a_held_out_score_owes_nothing_to_its_own_label():
    random = np.random.default_rng(0)
    features, truth, folds = random.normal(size=(12, 2, 30)), np.arange(12) % 2, np.arange(12) // 4
    swapped = np.where(folds == 0, 1 - truth, truth)
    first, second = (Ridge(features, labels, 2).held_out(folds) for labels in (truth, swapped))
    assert_allclose(first[:4], second[:4], atol=1e-9)
    assert not np.allclose(first[4:], second[4:])


def test_calibration_recovers_a_known_temperature():
    random = np.random.default_rng(0)
    logits = random.normal(size=(5000, 4))
    truth = (3 * logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    assert fit_sharpness(logits, truth) == pytest.approx(3, rel=0.05)

from contextlib import suppress
from pathlib import Path

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from model import modelfile
from model.classifier import Classifier, locate
from model.errors import ModelError

CLASSIC = locate("classic").read_bytes()


def with_metadata(path, **entries):
    proto = onnx.load_from_string(CLASSIC)
    metadata = {e.key: e.value for e in proto.metadata_props} | {f"tenfold.{k}": v for k, v in entries.items()}
    onnx.helper.set_model_props(proto, {key: value for key, value in metadata.items() if value is not None})
    onnx.save(proto, path)
    return str(path)


@pytest.mark.parametrize(
    ("entries", "named"),
    [
        ({"format": None}, "tenfold import"),
        ({"format": "2"}, "Upgrade"),
        ({"manifest": "{}"}, "metadata is invalid"),
        (
            {"manifest": '{"classes":["a","b"],"input":{"height":32,"width":32},"card":{"summary":""}}'},
            "10 outputs",
        ),
    ],
)
def test_an_unusable_file_says_why(tmp_path, entries, named):
    with pytest.raises(ModelError, match=named):
        Classifier.load(with_metadata(tmp_path / "m.onnx", **entries))


def test_a_format_1_file_opens_whole():
    """Never regenerate this file: it stands for those that users already have."""
    classifier = Classifier.load(str(Path(__file__).parent / "formats/1.onnx"))
    pixels = (np.arange(2 * 8 * 8 * 3) * 7 % 256).astype(np.uint8).reshape(2, 8, 8, 3)
    pixels[1] //= 3
    for outputs in (classifier.outputs(pixels), modelfile.network_of(classifier)(pixels)):
        assert outputs == pytest.approx(np.array([[0.003, 0.018, 0.979], [0.006, 0.009, 0.985]]), abs=0.01)
    assert (classifier.classes, classifier.manifest.threshold, classifier.framing.crop) == (["a", "é"], 0.4, 0.9)
    assert (classifier.report.dataset, classifier.report.unknown.samples) == ("two", 1)


def test_saving_with_another_tool_keeps_the_evaluation(tmp_path):
    assert Classifier.load(with_metadata(tmp_path / "m.onnx", note="hello")).report == Classifier.load("classic").report


@settings(max_examples=200)
@given(
    st.integers(0, len(CLASSIC)) | st.integers(-6000, 1500),
    st.binary(max_size=3),
    st.sampled_from([0, 1, 3, 10**6]),
)
def test_a_damaged_file_is_refused_or_works_and_never_keeps_a_false_evaluation(
    tmp_path_factory, place, inserted, removed
):
    place %= len(CLASSIC)
    (path := tmp_path_factory.getbasetemp() / "damaged.onnx").write_bytes(
        CLASSIC[:place] + inserted + CLASSIC[place + removed :]
    )
    pixels = np.full((1, 32, 32, 3), 99, np.uint8)
    try:
        classifier = Classifier.load(str(path))
    except ModelError as error:
        assert "\n" not in str(error)
        return
    assert not classifier.report or (classifier.outputs(pixels) == Classifier(CLASSIC, "").outputs(pixels)).all()
    with suppress(ModelError):
        assert modelfile.network_of(classifier).shape() == (10,)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (path := tmp_path / "m.onnx").write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), modelfile.atomically(path) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    with pytest.raises(ModelError, match="--force"):
        modelfile.save(b"new", path, overwrite=False)
    assert [(each.name, each.read_bytes()) for each in tmp_path.iterdir()] == [("m.onnx", b"old")]

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.stats import mannwhitneyu

from model.datasets import open_dataset
from model.evaluation import Tally, auroc, evaluate
from model.plots import draw
from model.progress import Progress
from model.scores import Scores
from tests.pictures import flat, write_files
from tests.support import refusal, shared, tenfold


def test_a_worked_report():
    tally = Tally(["a", "b"])
    rows = [[0.9, 0.1, 0], [0.3, 0.1, 0.6], [0.7, 0.3, 0], [0.1, 0.9, 0], [0.1, 0.1, 0.8], [0.55, 0.2, 0.25]]
    tally.add(np.array([0, 0, 1, 1, 2, 2]), np.array(rows))
    report = tally.report("worked", 0.5)
    assert (report.samples, report.accuracy, report.confusion_matrix) == (4, 0.75, [[2, 0], [1, 1]])
    assert (report.class_accuracy, report.top_k) == ([1, 0.5], [0.75, 1])
    assert report.calibration_error == pytest.approx((0.2 + 0.7 + 0.7) / 4)
    assert [(b.count, b.accuracy, b.unknown) for b in report.confidence_bins if b.count] == [
        (1, 1, 0),
        (1, 0, 0),
        (2, 1, 0),
    ]
    assert list(dict(report.at_threshold).values()) == pytest.approx([0.5, 0.75, 2 / 3, 0.5, 0.5, 0.5])
    assert dict(report.unknown) == {"samples": 2, "rejected": 0.5, "auroc": 7 / 8}


@given(*[st.lists(st.integers(0, 5), min_size=1)] * 2)
def test_auroc_equals_scipy(positives, negatives):
    expected = mannwhitneyu(positives, negatives, method="exact").statistic / len(positives) / len(negatives)
    assert auroc(np.array(positives), np.array(negatives)) == pytest.approx(expected)


def test_probabilities_add_up_even_when_nothing_is_familiar():
    scores = Scores(np.float32([[0, 0, 1]]), 2)
    assert (scores.probabilities.tolist(), scores.confidence.tolist()) == ([[0.5, 0.5]], [0])


@pytest.mark.filterwarnings("ignore:Glyph")
@pytest.mark.parametrize("plot", ["confusion", "top-k", "confidence"])
@pytest.mark.parametrize("classes", [["$a^$", "猫"], [f"class {n}" for n in range(1000)]], ids=["odd", "many"])
def test_plots_take_any_classes(plot, classes):
    tally = Tally(classes)
    tally.add(np.arange(len(classes) - 1), np.eye(len(classes))[:-1])
    assert 5000 < len(draw(tally.report("", 0.5), plot, False, 0.5)) < 200_000


def test_the_command(tmp_path, colour_model):
    files = {
        "RED/a.png": flat("red"),
        "Red/b.png": flat("blue"),
        "blue/c.gif": flat("blue"),
        "blue/bad.png": b"text",
    }
    arguments = [write_files(tmp_path / "a", files), write_files(tmp_path / "b", {"Unknown/d": flat("grey")})]
    arguments += ["--model", model := colour_model()]
    before = model.read_bytes()
    done = tenfold("evaluate", *arguments, "--json", "--plots", tmp_path / "plots")
    report = json.loads(done.stdout)
    assert report["confusion_matrix"] == [[1, 0, 1], [0, 0, 0], [0, 0, 1]]
    assert (report["dataset"], report["unreadable"], report["unknown"]["rejected"]) == ("a + b", 1, 1)
    assert "blue/bad.png: This is text" in done.stderr
    for plot in ("confusion", "top-k", "confidence"):
        with Image.open(tmp_path / "plots" / f"{plot}.png") as image:
            assert image.width > 500
    assert "66.67%" in tenfold("evaluate", *arguments).stdout
    assert json.loads(tenfold("evaluate", *arguments[1:], "--json", "--plots", tmp_path).stdout)["accuracy"] is None
    assert model.read_bytes() == before


def test_data_that_cannot_be_used_is_named(tmp_path):
    assert "'zebra'" in refusal("evaluate", write_files(tmp_path / "a", {"zebra/a": flat("red"), "cat/a": flat("red")}))
    assert "could be read" in refusal("evaluate", write_files(tmp_path / "b", {"cat/a": b""}))
    assert "does not exist" in refusal("evaluate", tmp_path / "c")


def test_the_shipped_evaluation_is_what_the_command_measures(default):
    data = shared("data/cifar10-test.tar.gz"), shared("data/cifar100-unknown.tar.gz")
    measured, stored = json.loads(tenfold("evaluate", *data, "--json").stdout), default.report.model_dump()
    assert measured["accuracy"] >= 0.970
    assert measured["unknown"]["auroc"] >= 0.968
    assert measured["dataset"] == stored["dataset"]
    # Another CPU family may round a few borderline pictures the other way.
    assert np.abs(np.subtract(measured["confusion_matrix"], stored["confusion_matrix"])).sum() <= 20
    for key in ("top_k", "calibration_error", "at_threshold", "unknown"):
        assert measured[key] == pytest.approx(stored[key], abs=2e-3)


def test_everyday_photos(default):
    result = evaluate(default, [open_dataset(shared("data/everyday.tar.gz"))], Progress()).at_threshold
    assert result.named_rightly >= 0.75
    assert result.unknown_rejected >= 0.92


def test_the_classic_built_in():
    report = json.loads(tenfold("evaluate", shared("data/cifar10-test.tar.gz"), "-m", "classic", "--json").stdout)
    assert report["accuracy"] >= 0.75

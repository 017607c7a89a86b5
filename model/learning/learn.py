"""`tenfold learn`: a fixed backbone's features under a new last layer."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from model.datasets import Dataset, class_names, label_indices
from model.datasets.reading import Reading
from model.errors import DataError
from model.evaluation.tally import Tally
from model.file import writing
from model.file.manifest import Card, Manifest
from model.file.reading import parse
from model.file.report import Report
from model.images.framing import Framing
from model.importers import backbone
from model.inference.session import Session
from model.labels import UNKNOWN
from model.learning.head import FOLDS, fit_head
from model.network.compile import compile_network
from model.network.layers import Layer, Softmax
from model.network.network import Network
from model.runtime.progress import Progress
from model.values import Array

FRAMING = Framing(height=224, width=224)
BATCH = 4
MIN_PICTURES = 2
SUSPECTS = 10


class Suspect(NamedTuple):
    """A picture that may be misfiled."""

    name: str
    looks_like: str
    confidence: float


class Learnt(NamedTuple):
    file: bytes
    report: Report
    suspects: list[Suspect]


class Examples(NamedTuple):
    names: list[str]
    truth: Array
    features: Array
    """`pictures x 2 x width`: each picture and its mirror image."""


def _examples(body: list[Layer], reading: Reading, places: dict[str, int]) -> Examples:
    graph, _ = compile_network(Network(body, FRAMING.height, FRAMING.width))
    session = Session(graph.SerializeToString())

    def features_of(batch: list[Array]) -> list[Array]:
        return [session([pixels, pixels[:, ::-1]]).reshape(2, -1) for pixels in batch]

    read = reading.through(FRAMING, features_of, BATCH, "Reading")
    rows = [(sample.name, places[sample.label], features) for sample, features in read]
    names, truth, features = zip(*sorted(rows, key=lambda row: row[0]), strict=True)
    return Examples(list(names), np.array(truth), np.stack(features))


def _check_counts(truth: Iterable[int], classes: list[str]) -> None:
    counts = np.bincount(list(truth), minlength=len(classes))
    if thin := [name for place, name in enumerate(classes) if counts[place] < MIN_PICTURES]:
        listed = ", ".join(map(repr, thin))
        raise DataError(f"Too few readable pictures of {listed}. Give each class {MIN_PICTURES} or more; 15 is good.")


def _suspects(examples: Examples, outputs: Array, classes: list[str]) -> list[Suspect]:
    guess, confidence = outputs[:, :-1].argmax(axis=1), outputs[:, :-1].max(axis=1)
    lead_over_label = confidence - outputs[np.arange(len(outputs)), examples.truth]
    worst = [i for i in np.argsort(-lead_over_label)[:SUSPECTS] if lead_over_label[i] > 0]
    return [Suspect(examples.names[i], classes[guess[i]], float(confidence[i])) for i in worst]


def _card(dataset: Dataset, truth: Array, classes: list[str], source: str, seed: int) -> Card:
    others = np.sum(truth == len(classes))
    return Card(
        summary=f"{len(classes)} classes, learnt with `tenfold learn`.",
        origin=f"A last layer fitted on the features of {Path(source).name}, with seed {seed}.",
        data=f"{len(truth) - others:,} pictures of its classes and {others:,} of other things, from {dataset.name}.",
        licence="The default backbone is Apache-2.0, and was trained on ImageNet.",
        figures=f"Its evaluation is {FOLDS}-fold cross-validation, which also set the temperature and the bar for "
        f'"{UNKNOWN}". Near-duplicate pictures make it look better than it is.',
    )


def learn(dataset: Dataset, source: str | None, seed: int, progress: Progress) -> Learnt:
    classes = class_names(dataset.counts)
    places = label_indices(dataset.counts, classes)
    _check_counts((places[label] for label in dataset.counts.elements()), classes)  # before any download

    source = source or backbone.DEFAULT
    body = list(backbone.read_backbone(source, progress).body)
    reading = Reading([dataset], progress)
    examples = _examples(body, reading, places)
    _check_counts(examples.truth, classes)
    head = fit_head(examples.features, examples.truth, len(classes), seed)

    manifest = Manifest(classes=classes, input=FRAMING, card=_card(dataset, examples.truth, classes, source, seed))
    network = Network([*body, head.layer, Softmax()], FRAMING.height, FRAMING.width)
    tally = Tally(classes)
    tally.add(examples.truth, head.held_out)
    report = tally.report(f"{dataset.name} (cross-validated)", manifest.threshold, reading.unreadable)
    file = writing.with_evaluation(parse(writing.from_network(network, manifest)), report)
    return Learnt(file, report, _suspects(examples, head.held_out, classes))

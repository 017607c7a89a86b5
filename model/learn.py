"""New classes from a few photos each: a fixed backbone's features under a least-squares last layer.

Each class's output is fitted to 1 on its own pictures and to 0 on all others, with no intercept, so a picture
that is like none of them scores low everywhere. "None of them" is a constant that the best class must beat.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize, special

from model import backbone, modelfile
from model.bulk import Reading
from model.calibration import fit_sharpness
from model.classifier import Classifier, start_session
from model.compile import INPUT, compile_network
from model.datasets import Dataset, class_names
from model.errors import DataError
from model.evaluation import Tally, label_indices
from model.layers import Array, FullConnect, Layer, Softmax
from model.manifest import UNKNOWN, Card, Framing, Manifest
from model.network import Network
from model.progress import Progress
from model.report import Report

FRAMING = Framing(height=224, width=224)
FOLDS = 10
RIDGE = 2.0  # times the features' mean squared length
MOST_REJECTED = 0.08  # of the user's own pictures, when there are no real unknown ones to set the bar by
MIN_PICTURES = 2
SUSPECTS = 10


class Learnt(NamedTuple):
    file: bytes
    report: Report
    suspects: list[tuple[str, str, float]]
    """The pictures most likely misfiled: name, what it looks like, and how sure that is."""


class Ridge:
    """Weighted least squares, kept as sums so that any subset can be left out cheaply."""

    def __init__(self, features: Array, truth: Array, classes: int) -> None:
        self.features, self.truth, self.classes = features, truth, classes
        balance = 1 / np.bincount(truth)[truth]  # every class counts alike, whatever its size
        self._weights = balance / balance.mean()
        self._gram, self._sums = self._moments(np.arange(len(truth)))
        self._gram += np.eye(len(self._gram)) * max(RIDGE * np.trace(self._gram) / features[..., 0].size, 1e-6)

    def _moments(self, rows: Array) -> tuple[Array, Array]:
        width = self.features.shape[-1]
        gram, sums = np.zeros((width, width)), np.zeros((self.classes + 1, width))
        for part in np.array_split(rows, len(rows) // 2048 + 1):
            root = np.sqrt(self._weights[part])[:, None, None]
            scaled = self.features[part] * root
            gram += scaled.reshape(-1, width).T @ scaled.reshape(-1, width)
            np.add.at(sums, self.truth[part], (scaled * root).sum(axis=1))
        return gram, sums[:-1]

    def weights(self, without: Array) -> Array:
        gram, sums = self._moments(without)
        return np.asarray(linalg.cho_solve(linalg.cho_factor(self._gram - gram), (self._sums - sums).T).T)

    def held_out(self, folds: Array) -> Array:
        """Each picture's scores from a fit that left its fold out."""
        scores = np.empty((len(folds), self.classes))
        for fold in np.unique(folds):
            rows = np.flatnonzero(folds == fold)
            scores[rows] = self.features[rows, 0] @ self.weights(without=rows).T
        return scores


def _features(layers: list[Layer], reading: Reading) -> tuple[list[str], list[str], Array]:
    """Names, labels, and `pictures x 2 x features`: each picture and its mirror image."""
    session = start_session(compile_network(Network(layers, FRAMING.height, FRAMING.width))[0].SerializeToString())

    def work(batch: list[Array]) -> list[Array]:
        return [session.run(None, {INPUT: np.stack([p, p[:, ::-1]])})[0].reshape(2, -1) for p in batch]

    rows = [(s.name, s.label, features) for s, features in reading.through(FRAMING, work, 4, "Reading")]
    names, labels, features = zip(*sorted(rows, key=lambda row: row[0]), strict=True)
    return list(names), list(labels), np.stack(features)


def _check_counts(counts: Array, classes: list[str]) -> None:
    if thin := [name for name, count in zip(classes, counts, strict=False) if count < MIN_PICTURES]:
        listed = ", ".join(map(repr, thin))
        raise DataError(f"Too few readable pictures of {listed}. Give each class {MIN_PICTURES} or more; 15 is good.")


def _bar(known: Array, others: Array) -> float:
    """The logit for "none of them" that best tells the two kinds apart, counting them alike."""

    def loss(bar: float) -> float:
        return float(np.logaddexp(0, bar - known).mean() + np.logaddexp(0, others - bar).mean())

    bounds = min(known.min(), others.min()) - 1, max(known.max(), others.max()) + 1
    return float(optimize.minimize_scalar(loss, bounds=bounds, method="bounded").x)


def _suspects(names: list[str], truth: Array, outputs: Array, classes: list[str]) -> list[tuple[str, str, float]]:
    guess, confidence = outputs[:, :-1].argmax(axis=1), outputs[:, :-1].max(axis=1)
    lead = confidence - outputs[np.arange(len(truth)), truth]
    worst = [i for i in np.argsort(-lead)[:SUSPECTS] if lead[i] > 0]
    return [(names[i], classes[guess[i]], float(confidence[i])) for i in worst]


def learn(dataset: Dataset, source: str | None, seed: int, progress: Progress) -> Learnt:
    classes = class_names(dataset.counts)
    places, count = label_indices(dataset.counts, classes), len(classes)
    _check_counts(np.bincount([places[label] for label in dataset.counts.elements()]), classes)
    layers = backbone.read_backbone(source := source or backbone.DEFAULT, progress)
    reading = Reading([dataset], progress)
    names, labels, features = _features(layers, reading)
    truth = np.array([places[label] for label in labels])
    _check_counts(np.bincount(truth, minlength=count), classes)

    random, ridge, known = np.random.default_rng(seed), Ridge(features, truth, count), truth < count
    folds = np.lexsort([random.random(len(truth)), truth]).argsort() % FOLDS  # each class spread over the folds
    scores = ridge.held_out(folds)
    sharpness = fit_sharpness(scores[known], truth[known])
    evidence = special.logsumexp(sharpness * scores, axis=1)
    if known.all():
        # Whole classes, left out in turn, stand in for things that the model has never seen.
        strangers = special.logsumexp(sharpness * ridge.held_out(random.permutation(count)[truth] % FOLDS), axis=1)
        bar = min(_bar(evidence, strangers), float(np.quantile(evidence, MOST_REJECTED)))
    else:
        bar = _bar(evidence[known], evidence[~known])

    weight = np.pad(sharpness * ridge.weights(without=np.arange(0)), [(0, 1), (0, 0)])
    head = FullConnect(weight, np.append(np.zeros(count), bar))
    outputs = special.softmax(np.column_stack([sharpness * scores, np.full(len(truth), bar)]), axis=1)
    card = Card(
        summary=f"{count} classes, learnt with `tenfold learn`.",
        origin=f"A last layer fitted on the features of {Path(source).name}, with seed {seed}.",
        data=f"{known.sum():,} pictures of its classes and {(~known).sum():,} of other things, from {dataset.name}.",
        licence="The default backbone is Apache-2.0, and was trained on ImageNet.",
        figures=f"Its evaluation is {FOLDS}-fold cross-validation, which also set the temperature and the bar for "
        f'"{UNKNOWN}". Near-duplicate pictures make it look better than it is.',
    )
    manifest, tally = Manifest(classes=classes, input=FRAMING, card=card), Tally(classes)
    tally.add(truth, outputs)
    report = tally.report(f"{dataset.name} (cross-validated)", manifest.threshold, reading.unreadable)
    network = Network([*layers, head, Softmax()], FRAMING.height, FRAMING.width)
    file = modelfile.with_report(Classifier(modelfile.from_network(network, manifest), "learnt"), report)
    return Learnt(file, report, _suspects(names, truth, outputs, classes))

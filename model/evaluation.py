"""Measuring a model on labelled pictures."""

from array import array
from collections.abc import Collection, Sequence
from itertools import islice

import numpy as np

from model.bulk import Reading
from model.classifier import Classifier
from model.datasets import Dataset
from model.errors import DataError
from model.layers import Array
from model.manifest import UNKNOWN, folded
from model.progress import Progress
from model.report import AtThreshold, ConfidenceBin, Report, UnknownDetection
from model.scores import Scores

BINS = 15
TOP_K = 10
THRESHOLDS = (*(step / 20 for step in range(20)), 0.99)
FLUSH = 256


def _share(flags: Array) -> float | None:
    return float(flags.mean()) if len(flags) else None


def auroc(positives: Array, negatives: Array) -> float:
    """The chance that a positive scores above a negative, with ties counting half."""
    ordered = np.sort(negatives)
    below = np.searchsorted(ordered, positives, "left") + np.searchsorted(ordered, positives, "right")
    return float(below.mean() / (2 * len(negatives)))


class Tally:
    """Keeps four numbers a picture. A truth of `len(classes)` stands for none of them."""

    def __init__(self, classes: Sequence[str]) -> None:
        self.classes = list(classes)
        self._rows = array("d")

    def add(self, truth: Array, outputs: Array) -> None:
        scores = Scores(outputs, len(self.classes))
        order = np.argsort(-scores.odds, axis=1, kind="stable")
        rank = (order == truth[:, None]).argmax(axis=1)
        self._rows.frombytes(np.column_stack([truth, scores.guess, rank, scores.confidence]).tobytes())

    def report(self, dataset: str, threshold: float, unreadable: int = 0) -> Report:
        count = len(self.classes)
        rows = np.array(self._rows).reshape(-1, 4)
        known = rows[:, 0] < count
        truth, guess, rank = rows[known, :3].T.astype(int)
        confidence, other_confidence = rows[known, 3], rows[~known, 3]
        right = truth == guess
        matrix = np.bincount(truth * count + guess, minlength=count * count).reshape(count, count)

        def at(level: float) -> AtThreshold:
            answered, fooled = confidence >= level, other_confidence >= level
            return AtThreshold(
                threshold=level,
                answered=_share(answered),
                accuracy=_share(right[answered]),
                named_rightly=_share(right & answered),
                unknown_rejected=_share(~fooled),
                precision=_share(np.concatenate([right[answered], np.zeros(fooled.sum())])),
            )

        places = np.minimum((rows[:, 3] * BINS).astype(int), BINS - 1)
        place, others = places[known], np.bincount(places[~known], minlength=BINS)
        gaps = np.bincount(place, right - confidence, minlength=BINS)
        unknown = None
        if len(other_confidence):
            unknown = UnknownDetection(
                samples=len(other_confidence),
                rejected=float(np.mean(other_confidence < threshold)),
                auroc=auroc(confidence, other_confidence) if len(truth) else None,
            )
        return Report(
            dataset=dataset,
            samples=len(truth),
            unreadable=unreadable,
            classes=self.classes,
            accuracy=_share(right),
            confusion_matrix=matrix.tolist(),
            class_accuracy=[row[i] / row.sum() if row.any() else None for i, row in enumerate(matrix)],
            top_k=[float(np.mean(rank <= k)) for k in range(min(TOP_K, count) if len(truth) else 0)],
            confidence_bins=[
                ConfidenceBin(
                    low=i / BINS,
                    high=(i + 1) / BINS,
                    count=len(hits),
                    accuracy=_share(hits),
                    unknown=others[i],
                )
                for i, hits in enumerate(right[place == i] for i in range(BINS))
            ],
            calibration_error=float(np.abs(gaps).sum() / len(truth)) if len(truth) else None,
            at_threshold=at(threshold),
            thresholds=[at(level) for level in THRESHOLDS],
            unknown=unknown,
        )


def label_indices(labels: Collection[str], classes: Sequence[str]) -> dict[str, int]:
    """Each of the data's labels as a place among `classes`, with "unknown" one past the end."""
    places = {folded(name): place for place, name in enumerate([*classes, UNKNOWN])}
    if lacking := sorted({label for label in labels if folded(label) not in places}):
        raise DataError(
            f"The model has no class named {', '.join(map(repr, lacking))}. Rename each such folder to one of its "
            f"classes ({', '.join(classes[:12])}{', ...' * (len(classes) > 12)}) or to {UNKNOWN!r}."
        )
    return {label: places[folded(label)] for label in labels}


def evaluate(classifier: Classifier, datasets: Sequence[Dataset], progress: Progress) -> Report:
    reading, tally = Reading(datasets, progress), Tally(classifier.classes)
    places = label_indices(reading.labels, classifier.classes)
    results = reading.through(classifier.framing, classifier.outputs, classifier.batch_size, "Evaluating")
    scored = ((places[sample.label], outputs) for sample, outputs in results)
    while run := list(islice(scored, FLUSH)):
        tally.add(*map(np.array, zip(*run, strict=True)))
    return tally.report(reading.title, classifier.manifest.threshold, reading.unreadable)

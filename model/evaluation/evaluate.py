"""A model through some data sets, to a report."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from model.datasets import Dataset, label_indices
from model.datasets.reading import Reading
from model.evaluation.tally import Tally
from model.file.report import Report
from model.inference.classifier import Classifier
from model.runtime.progress import Progress

RUN = 256  # pictures tallied at once


def evaluate(
    classifier: Classifier, datasets: Sequence[Dataset], progress: Progress, name: str | None = None
) -> Report:
    reading = Reading(datasets, progress)
    places = label_indices(reading.labels, classifier.classes)
    results = reading.through(classifier.framing, classifier.checked_outputs, classifier.batch_size, "Evaluating")
    tally = Tally(classifier.classes)
    while run := list(islice(results, RUN)):
        truth = np.array([places[sample.label] for sample, _ in run])
        tally.add(truth, np.array([outputs for _, outputs in run]))
    return tally.report(name or reading.title, classifier.threshold, reading.unreadable)

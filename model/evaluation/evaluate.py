"""A model through some data sets, to a report."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from model.datasets import Dataset, Sample, label_indices
from model.datasets.copies import content_key
from model.datasets.reading import Reading
from model.evaluation.tally import Tally
from model.file.fingerprints import Fingerprints
from model.file.report import FEEDBACK_DATASETS, Report
from model.inference.classifier import Classifier
from model.runtime.progress import Progress
from model.values import Array

RUN = 256  # pictures tallied at once


class Familiar:
    """Counts the pictures that a model was learnt from, on which any figure flatters it."""

    def __init__(self, classifier: Classifier, progress: Progress) -> None:
        self._name, self._progress = classifier.name, progress
        self._fingerprints = Fingerprints.from_text(classifier.file.learnt_from)
        self._checked = self._found = 0

    def check(self, sample: Sample) -> bool:
        found = len(self._fingerprints) > 0 and content_key(sample) in self._fingerprints
        self._checked += 1
        self._found += found
        return found

    def warn(self) -> None:
        if self._found:
            self._progress.note(
                f"Warning: {self._name} was learnt from {self._found:,} of these {self._checked:,} pictures, "
                "so its figures on them are too good. Measure it on others."
            )


def evaluate(
    classifier: Classifier, datasets: Sequence[Dataset], progress: Progress, name: str | None = None
) -> Report:
    reading = Reading(datasets, progress)
    places = label_indices(reading.labels, classifier.classes)
    results = reading.through(classifier.framing, classifier.checked_outputs, classifier.batch_size, "Evaluating")
    tally, familiar = Tally(classifier.classes), Familiar(classifier, progress)

    def rows() -> Iterator[tuple[int, Array]]:
        for sample, outputs in results:
            familiar.check(sample)
            yield places[sample.label], outputs

    remaining = rows()
    while run := list(islice(remaining, RUN)):
        tally.add(*map(np.array, zip(*run, strict=True)))
    familiar.warn()
    name = name or reading.title
    return tally.report(
        f"{name} (stored)" if name in FEEDBACK_DATASETS else name, classifier.threshold, reading.unreadable
    )

"""Judging an import on labelled pictures: which scaling it takes, and whether it works at all."""

import math
from collections.abc import Callable, Sequence
from itertools import chain, islice, product

import numpy as np

from model.datasets import Dataset, label_indices
from model.datasets.reading import run_all
from model.errors import DataError, ModelError, PictureError
from model.file.report import Report
from model.importers.scaling import USUAL, Scaling
from model.inference.classifier import Classifier
from model.runtime.progress import Progress
from model.values import Array

SAMPLE = 200
LEAST_GAIN = 0.1  # of the way from chance to always right
CLEAR_LEAD = 0.02
Build = Callable[[Scaling, bool], Classifier]


def _sample(datasets: Sequence[Dataset], classifier: Classifier) -> tuple[list[Array], Array]:
    """Pictures of the classes, from all through the data, and each one's class."""
    places = label_indices({label for dataset in datasets for label in dataset.counts}, classifier.classes)
    known = {label for label, place in places.items() if place < len(classifier.classes)}
    total = sum(dataset.counts[label] for dataset in datasets for label in known)
    samples = (each for each in chain.from_iterable(dataset.samples() for dataset in datasets) if each.label in known)
    spread = islice(samples, 0, None, math.ceil(total / SAMPLE) or 1)
    read = [
        (pixels, places[sample.label])
        for sample, pixels in run_all(spread, classifier.framing, list, classifier.batch_size)
        if not isinstance(pixels, PictureError)
    ]
    if not read:
        raise DataError("--evaluate has no readable picture of any of the classes.")
    return [pixels for pixels, _ in read], np.array([place for _, place in read])


def _merit(classifier: Classifier, pixels: list[Array], truth: Array) -> tuple[float, float]:
    """The share named rightly, and the geometric mean of the right class's probability.

    A plain mean would favour too large a scale, which makes a network sure of everything.
    """
    starts = range(0, len(pixels), classifier.batch_size)
    outputs = np.concatenate([classifier.outputs(pixels[at : at + classifier.batch_size]) for at in starts])
    known = np.nan_to_num(outputs[:, : len(classifier.classes)])
    likelihood = np.log(known[np.arange(len(truth)), truth] + 1e-9).mean()
    return float((known.argmax(axis=1) == truth).mean()), math.exp(likelihood)


def best_scaling(
    build: Build, orders: Sequence[bool], datasets: Sequence[Dataset], progress: Progress
) -> tuple[Scaling, bool]:
    """And whether it takes BGR. Prints the table."""
    pixels, truth = _sample(datasets, build(USUAL["0to1"], False))
    progress.note(f"Nothing states its scaling, so each is tried on {len(truth)} pictures.")
    progress.note("  Scaling   Order  Right   Typical probability of the right class")
    merits = {}
    for name, bgr in product(USUAL, orders):
        right, probability = merits[name, bgr] = _merit(build(USUAL[name], bgr), pixels, truth)
        progress.note(f"  {name:<9} {'BGR' if bgr else 'RGB'}   {right:6.1%}  {probability:6.1%}")
    best, second, *_ = sorted(merits, key=merits.__getitem__, reverse=True)
    if merits[best][0] - merits[second][0] < CLEAR_LEAD:
        progress.note("The best two are close. Check the choice against how it was trained, or give more pictures.")
    name, bgr = best
    return USUAL[name], bgr


def check_above_chance(report: Report) -> None:
    """Each class in the data counts equally, so that always naming the commonest does not pass."""
    recalls = [recall for recall in report.class_accuracy if recall is not None]
    chance = 1 / len(report.classes)
    if recalls and (right := float(np.mean(recalls))) < chance + LEAST_GAIN * (1 - chance):
        raise ModelError(
            f"It is right for {right:.1%} of a class's pictures, where chance gives {chance:.1%}, so nothing was "
            "written. Check the order of the class names, the data's labels, --scaling and --bgr."
        )

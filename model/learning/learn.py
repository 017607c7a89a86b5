"""`tenfold learn`: a fixed backbone under a new head."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from model.datasets import Dataset, class_names, label_indices, open_for_training
from model.datasets.copies import content_keys, without_copies
from model.errors import DataError
from model.evaluation.tally import Tally
from model.file import writing
from model.file.fingerprints import Fingerprints
from model.file.manifest import Card, Manifest
from model.file.reading import parse
from model.file.report import Report
from model.labels import UNKNOWN, folded
from model.learning import checks
from model.learning.backbones import Backbone, Siglip, open_backbone
from model.learning.cache import FeatureCache
from model.learning.examples import Examples, deal_folds
from model.learning.features import Features
from model.learning.head import Words, from_photos, from_words
from model.learning.names import Names
from model.network.layers import Layer, forward
from model.runtime.progress import Progress
from model.values import Array

THRESHOLD = 0.5


class Lesson(NamedTuple):
    """What there is to learn from, checked before anything is downloaded."""

    classes: list[str]
    phrases: list[list[str]]
    """For each class."""
    training: list[Dataset]
    testing: list[Dataset]


class Learnt(NamedTuple):
    head: list[Layer]
    card: Card
    report: Report | None
    suspects: list[checks.Suspect]
    warnings: list[str]


def prepare(paths: Sequence[Path], names: Names, progress: Progress) -> Lesson:
    splits = [open_for_training(path, names, progress) for path in paths]
    distinct = without_copies(
        [*(each.training for each in splits), *(each.testing for each in splits if each.testing)], progress
    )
    training, testing = distinct[: len(splits)], [each for each in distinct[len(splits) :] if each.counts]
    classes = class_names([*(label for dataset in training for label in dataset.counts), *names])
    label_indices({label for dataset in testing for label in dataset.counts}, classes)
    if not paths:
        return Lesson(list(names), list(names.values()), [], [])
    described = {folded(name): phrases for name, phrases in names.items()}
    return Lesson(classes, [described.get(folded(name), [name]) for name in classes], training, testing)


def _title(datasets: Sequence[Dataset]) -> str:
    return " + ".join(dataset.name for dataset in datasets)


def _report(title: str, classes: list[str], truth: Array, outputs: Array, unreadable: int) -> Report:
    tally = Tally(classes)
    tally.add(truth, outputs)
    return tally.report(title, THRESHOLD, unreadable)


class Learner:
    def __init__(self, lesson: Lesson, backbone: Backbone, features: Features, progress: Progress) -> None:
        self._lesson, self._classes = lesson, lesson.classes
        self._backbone, self._features, self._progress = backbone, features, progress

    def _phrase_vectors(self, backbone: Siglip) -> list[Array]:
        """For each class, a row for each of its phrases."""
        phrases = self._lesson.phrases
        vectors = self._features.of_phrases(backbone, [phrase for each in phrases for phrase in each])
        return np.split(vectors, np.cumsum([len(each) for each in phrases])[:-1])

    def _examples(self, datasets: Sequence[Dataset]) -> Examples:
        labels = {label for dataset in datasets for label in dataset.counts}
        return self._features.of_pictures(datasets, label_indices(labels, self._classes))

    def _check_describable(self, places: Sequence[int]) -> None:
        """These classes have nothing but their phrases."""
        for place in places:
            name = self._classes[place]
            if not isinstance(self._backbone, Siglip):
                raise DataError(
                    f"There is no readable picture of {name!r}, and only `--backbone accurate` knows words."
                )
            if not all(map(self._backbone.vocabulary.can_spell, self._lesson.phrases[place])):
                raise DataError(f"SigLIP knows only English. In a file of names, describe {name!r} as `{name}: WORDS`.")

    def _card(self, data: str, figures: str) -> Card:
        return Card(
            summary=f"{len(self._classes)} classes, learnt with `tenfold learn`.",
            origin=f"A head on the features of {self._backbone.title}.",
            data=data,
            licence="The accurate and the fast backbone are Apache-2.0.",
            figures=figures,
        )

    def from_words(self) -> Learnt:
        self._check_describable(range(len(self._classes)))
        assert isinstance(self._backbone, Siglip)
        vectors = self._phrase_vectors(self._backbone)
        head = from_words([_as_scores(self._backbone, each) for each in vectors])
        described = "; ".join(
            f"{name}: {', '.join(each)}" for name, each in zip(self._classes, self._lesson.phrases, strict=True)
        )
        card = self._card(f"Words alone. {described}"[:2000], "Its confidence has not been calibrated on any picture.")
        return Learnt(head, card, None, [], checks.alike_names(_centres(vectors), self._classes))

    def from_photos(self, seed: int) -> Learnt:
        classes, backbone = self._classes, self._backbone
        words = _as_scores(backbone, _centres(self._phrase_vectors(backbone))) if isinstance(backbone, Siglip) else None
        examples = self._examples(self._lesson.training)
        pictured = set(examples.truth.tolist()) - {len(classes)}
        self._check_describable([place for place in range(len(classes)) if place not in pictured])
        if len(pictured) < 2:
            raise DataError("Give readable pictures of two or more classes, or only --names.")

        folds = deal_folds(examples, np.random.default_rng(seed))
        if folds.near_duplicates:
            self._progress.note(
                f"{folds.near_duplicates:,} picture(s) nearly duplicate another, and are held out with it."
            )
        head = from_photos(examples, folds.of, len(classes), backbone.penalty, words)
        tested = np.flatnonzero(folds.of >= 0)
        truth, outputs = examples.truth[tested], head.held_out[tested]
        suspects = checks.suspects([examples.names[i] for i in tested], truth, outputs, classes)
        warnings = checks.muddled_classes(truth, outputs, classes)
        report, figures = self._measure(head.layers, truth, outputs)
        others = np.sum(examples.truth == len(classes))
        data = (
            f"{len(examples.truth) - others:,} pictures of its classes and {others:,} of other things, "
            f"from {_title(self._lesson.training)}. The classes' names have the weight {head.trust:.2f}."
        )
        return Learnt(head.layers, self._card(data, figures), report, suspects, warnings)

    def _measure(self, head: list[Layer], truth: Array, held_out: Array) -> tuple[Report | None, str]:
        """The report, and a sentence on how it was made."""
        if testing := self._lesson.testing:
            tests = self._examples(testing)
            outputs = forward(head, tests.features[:, 0])
            report = _report(_title(testing), self._classes, tests.truth, outputs, self._features.unreadable)
            return report, "Its evaluation is on the data's test split."
        if not np.any(truth < len(self._classes)):
            return None, "No class had two different pictures, so none could be held out to measure it."
        title = f"{_title(self._lesson.training)} (cross-validated)"
        report = _report(title, self._classes, truth, held_out, self._features.unreadable)
        return report, f'Its evaluation is cross-validation, which also set its confidence and the bar for "{UNKNOWN}".'


def _centres(vectors: Sequence[Array]) -> Array:
    means = np.array([each.mean(axis=0) for each in vectors])
    return np.asarray(means / np.linalg.norm(means, axis=1, keepdims=True))


def _as_scores(backbone: Siglip, vectors: Array) -> Words:
    return Words(backbone.towers.scale * vectors, np.full(len(vectors), backbone.towers.bias))


def learn(lesson: Lesson, source: str, seed: int, progress: Progress) -> tuple[bytes, Learnt]:
    """The model file, and what there is to tell of it."""
    backbone = open_backbone(source, progress)
    with closing(FeatureCache(backbone.identity, progress)) as cache:
        features = Features(backbone, cache, progress)
        learner = Learner(lesson, backbone, features, progress)
        learnt = learner.from_photos(seed) if lesson.training else learner.from_words()
    card = learnt.card.model_copy(update={"weaknesses": " ".join(learnt.warnings)})
    manifest = Manifest(classes=lesson.classes, input=features.framing, threshold=THRESHOLD, card=card)
    network = replace(backbone.network, layers=[*backbone.network.layers, *learnt.head])
    file = writing.from_network(network, manifest, Fingerprints(content_keys(lesson.training)))
    return writing.with_evaluation(parse(file), learnt.report) if learnt.report else file, learnt

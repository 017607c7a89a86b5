"""The loaded models. Only this holds them, and a request the one that it is using."""

from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from app.service.errors import NotFoundError, UnknownClassError
from model.errors import ModelError
from model.file.report import Report
from model.inference.classifier import Classifier
from model.labels import folded

if TYPE_CHECKING:
    from model.insight.trace import Tracer

MAX_QUOTED = 100


class Model:
    """A classifier, with all that is made from it, so that both go together."""

    def __init__(self, classifier: Classifier, threshold: float | None = None) -> None:
        self.classifier = classifier
        self.name = classifier.name
        self.threshold = classifier.threshold if threshold is None else threshold
        self.rendered: dict[Hashable, bytes] = {}
        """Its evaluations as JSON and as plots."""

    @cached_property
    def tracer(self) -> "Tracer":
        from model.insight.trace import Tracer  # imports onnx

        return Tracer(self.classifier.file)

    def evaluation(self, dataset: str | None) -> Report:
        file = self.classifier.file
        if file.latest_evaluation is None:
            state = "has changed since it was evaluated" if file.stale else "has never been evaluated"
            remedy = f"Run `tenfold evaluate DATA --model {self.name}.onnx --save`, then restart the server."
            raise NotFoundError(f"The model {self.name!r} {state}. {remedy}")
        if dataset is None:
            return file.latest_evaluation
        if dataset not in file.evaluations:
            names = ", ".join(map(repr, file.evaluations))
            raise NotFoundError(f"The model has no evaluation named {dataset[:MAX_QUOTED]!r}. Use one of: {names}.")
        return file.evaluations[dataset]

    def place_of(self, label: str) -> int:
        for place, name in enumerate(self.classifier.classes):
            if folded(name) == folded(label):
                return place
        raise UnknownClassError(f"The model has no class {label[:MAX_QUOTED]!r}. Use one that /models lists.")


class Registry:
    """The first model answers requests that name none. `threshold`, if given, replaces each model's own."""

    def __init__(self, classifiers: Sequence[Classifier], threshold: float | None = None) -> None:
        self._threshold = threshold
        self._models: dict[str, Model] = {}
        for classifier in classifiers:
            if classifier.name in self._models:
                raise ModelError(f"Two models are named {classifier.name!r}. Rename one of the files.")
            self.swap(classifier)

    @classmethod
    def load(cls, sources: Sequence[str], threshold: float | None = None) -> "Registry":
        return cls([Classifier.load(source) for source in sources], threshold)

    def __iter__(self) -> Iterator[Model]:
        return iter(self._models.values())

    def get(self, name: str | None) -> Model:
        models = self._models
        if name is None:
            return next(iter(models.values()))
        if name not in models:
            raise NotFoundError(f"There is no model named {name[:MAX_QUOTED]!r}. Use one of: {', '.join(models)}.")
        return models[name]

    def swap(self, classifier: Classifier) -> None:
        """In place of any model of that name. Work that is under way finishes on the old one."""
        self._models = self._models | {classifier.name: Model(classifier, self._threshold)}

"""What happens in a serving process when a model's file changes."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from app.service.registry import Registry
from app.service.watcher import Listener
from model.errors import ModelError
from model.inference.classifier import Classifier

Outcome = Literal["loaded", "failed", "removed"]

logger = logging.getLogger("tenfold")


class Swaps(Listener):
    def __init__(self, registry: Registry, count: Callable[[str, Outcome], None]) -> None:
        self._registry, self._count = registry, count

    def loaded(self, classifier: Classifier, path: Path) -> None:
        self._registry.swap(classifier, path)
        logger.info("Serving version %s of %s, from %s", classifier.file.version, classifier.name, path)
        self._count(classifier.name, "loaded")

    def removed(self, name: str) -> None:
        self._registry.remove(name)
        logger.warning("%s has left its folder. The default model is %s", name, self._registry.get(None).name)
        self._count(name, "removed")

    def failed(self, name: str, error: ModelError) -> None:
        serving = [f" Version {model.version} goes on serving." for model in self._registry if model.name == name]
        logger.error("%s%s", error, "".join(serving))
        self._count(name, "failed")

"""The one service under every protocol."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from app.service.jobs import Caller, Classify, Read
from app.service.registry import Model
from app.service.scheduler import Scheduler
from model.images import Picture
from model.images.framing import Framing, Region
from model.inference.scores import Prediction

Result = TypeVar("Result")


class Inference:
    """Work starts as soon as it is asked for. Cancelling its future drops it."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler

    def classify(
        self,
        data: bytes,
        model: Model,
        threshold: float | None = None,
        region: Region | None = None,
        caller: Caller | None = None,
    ) -> asyncio.Future[Prediction]:
        """Give the pictures of one request the same `caller`."""
        level = model.threshold if threshold is None else threshold
        return self._scheduler.submit(Classify(data, model.classifier, level, region, caller or Caller()))

    def read(
        self, data: bytes, framing: Framing, read: Callable[[Picture], Result], region: Region | None = None
    ) -> asyncio.Future[Result]:
        return self._scheduler.submit(Read(data, framing, region, Caller(), read))

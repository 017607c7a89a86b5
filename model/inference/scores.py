"""From a network's output to an answer: the "unknown" rule."""

from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np
from pydantic import Field
from typing_extensions import TypedDict

from model.labels import UNKNOWN
from model.values import Array

DIGITS = 8


class Prediction(TypedDict):
    label: Annotated[str, Field(description='`best_guess`, or "unknown" below the threshold.')]
    reason: Annotated[Literal["unfamiliar", "uncertain"] | None, Field(description='Why it is "unknown".')]
    best_guess: str
    confidence: Annotated[float, Field(description="The model's estimate that `best_guess` is right.")]
    familiarity: Annotated[float, Field(description="The chance that the picture shows one of the classes.")]
    probabilities: Annotated[dict[str, float], Field(description="Given that it shows one of them.")]
    model: str
    version: Annotated[str, Field(description="Changes with the model's weights, classes or input.")]


class Scores:
    """A batch of outputs: a probability for each class and perhaps a last one for "none of them"."""

    def __init__(self, outputs: Array, class_count: int) -> None:
        # The floor keeps the division defined when "none of them" takes everything.
        outputs = np.maximum(outputs, 1e-300, dtype=np.float64)
        known = outputs[:, :class_count]
        mass = known.sum(axis=1)
        total = outputs.sum(axis=1)
        self.odds: Array = known
        self.guess: Array = known.argmax(axis=1)
        self.probabilities: Array = (known / mass[:, None]).round(DIGITS)
        self.familiarity: Array = (mass / total).round(DIGITS)
        self.confidence: Array = (known.max(axis=1) / total).round(DIGITS)

    def predictions(
        self, model: str, version: str, classes: Sequence[str], thresholds: Sequence[float]
    ) -> list[Prediction]:
        columns = (a.tolist() for a in (self.guess, self.confidence, self.familiarity, self.probabilities))
        return [
            {
                "label": classes[guess] if (answered := confidence >= threshold) else UNKNOWN,
                "reason": None if answered else "unfamiliar" if familiarity < threshold else "uncertain",
                "best_guess": classes[guess],
                "confidence": confidence,
                "familiarity": familiarity,
                "probabilities": dict(zip(classes, probabilities, strict=True)),
                "model": model,
                "version": version,
            }
            for guess, confidence, familiarity, probabilities, threshold in zip(*columns, thresholds, strict=True)
        ]


def ranked(prediction: Prediction) -> list[tuple[str, float]]:
    """Its classes and their probabilities, best first."""
    return sorted(prediction["probabilities"].items(), key=lambda item: -item[1])


def with_top(prediction: Prediction, count: int | None) -> Prediction:
    """With only the `count` likeliest of its probabilities, if that is given."""
    return prediction if count is None else {**prediction, "probabilities": dict(ranked(prediction)[:count])}

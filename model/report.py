"""The result of an evaluation, as stored in a model file and served at `/metrics`."""

from typing import Literal

from pydantic import Field

from model.manifest import Record

Plot = Literal["confusion", "top-k", "confidence"]


class ConfidenceBin(Record):
    low: float
    high: float
    count: int = Field(description="Pictures of known classes.")
    accuracy: float | None = Field(description="Among those.")
    unknown: int = Field(description="Pictures of other things.")


class AtThreshold(Record):
    threshold: float
    answered: float | None = Field(description="The share of known pictures that get a class as their label.")
    accuracy: float | None = Field(description="The share of those answers that are right.")
    named_rightly: float | None = Field(description="The share of known pictures that get the right label.")
    unknown_rejected: float | None = Field(description='The share of other pictures that get "unknown".')
    precision: float | None = Field(description="The share of all answers, to either kind, that are right.")


class UnknownDetection(Record):
    samples: int = Field(description="Pictures of none of the classes.")
    rejected: float = Field(description='The share that get "unknown" at the model\'s own threshold.')
    auroc: float | None = Field(description="How well confidence ranks known pictures above these, 0 to 1.")


class Report(Record):
    """`accuracy` to `calibration_error` score `best_guess` on the pictures of known classes."""

    dataset: str
    samples: int = Field(description="Pictures of known classes.")
    unreadable: int = Field(description="Files that could not be read, and were not scored.")
    classes: list[str]
    accuracy: float | None
    confusion_matrix: list[list[int]] = Field(description="Rows are the truth, columns the best guess.")
    class_accuracy: list[float | None] = Field(description="In class order; null for a class with no pictures.")
    top_k: list[float] = Field(description="Accuracy within the k likeliest classes, for k = 1 to 10.")
    confidence_bins: list[ConfidenceBin]
    calibration_error: float | None = Field(description="Expected calibration error over those bins.")
    at_threshold: AtThreshold = Field(description="At the model's own threshold.")
    thresholds: list[AtThreshold]
    unknown: UnknownDetection | None

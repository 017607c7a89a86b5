"""Labelled pictures, read as a stream and never held whole."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from model.datasets.sample import Sample
from model.errors import DataError
from model.labels import UNKNOWN, folded

MAX_CLASSES = 1000
LISTED_CLASSES = 12


@dataclass(frozen=True)
class Dataset:
    name: str
    counts: Counter[str]
    """Files for each label, spelt as in the data."""
    samples: Callable[[], Iterator[Sample]]


def class_names(labels: Iterable[str]) -> list[str]:
    """The classes for a new model, in order, one spelling of each."""
    spellings = {folded(label): label.strip() for label in sorted(labels, reverse=True)}
    classes = [unicodedata.normalize("NFC", name) for key, name in sorted(spellings.items()) if key != UNKNOWN]
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise DataError(f"There are {len(classes)} class folder(s) or names. Give from 2 to {MAX_CLASSES:,}.")
    return classes


def label_indices(labels: Collection[str], classes: Sequence[str]) -> dict[str, int]:
    """Each of the data's labels as a place among `classes`, with "unknown" one past the end."""
    places = {folded(name): place for place, name in enumerate([*classes, UNKNOWN])}
    if lacking := sorted({label for label in labels if folded(label) not in places}):
        listed = ", ".join(classes[:LISTED_CLASSES]) + ", ..." * (len(classes) > LISTED_CLASSES)
        raise DataError(
            f"The model has no class named {', '.join(map(repr, lacking))}. "
            f"Rename each such folder to one of its classes ({listed}) or to {UNKNOWN!r}."
        )
    return {label: places[folded(label)] for label in labels}

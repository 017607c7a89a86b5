"""What the user should know about a model that has just been learnt."""

from collections import Counter
from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc

from model.values import Array

SUSPECTS = 10
LISTED_PAIRS = 5
LEAST_PICTURES = 8  # fewer can show nothing either way
LUCK = 0.05  # a result that chance would beat more often than this is no sign of skill
MUDDLED = 0.35  # of two classes' pictures that are taken for either, the share that is taken for the other
SAME_MEANING = 0.98  # the cosine between two names


class Suspect(NamedTuple):
    """A picture that may be misfiled."""

    name: str
    looks_like: str
    confidence: float


def suspects(names: list[str], truth: Array, outputs: Array, classes: list[str]) -> list[Suspect]:
    guess, confidence = outputs[:, :-1].argmax(axis=1), outputs[:, :-1].max(axis=1)
    lead_over_label = confidence - outputs[np.arange(len(outputs)), truth]
    worst = [i for i in np.argsort(-lead_over_label)[:SUSPECTS] if lead_over_label[i] > 0]
    return [Suspect(names[i], classes[guess[i]], float(confidence[i])) for i in worst]


def muddled_classes(truth: Array, outputs: Array, classes: list[str]) -> list[str]:
    """Warnings, from the outputs for held-out pictures."""
    known = truth < len(classes)
    truth, guess = truth[known], outputs[known, :-1].argmax(axis=1)
    right = int(np.sum(truth == guess))
    if len(truth) >= LEAST_PICTURES and (not right or bdtrc(right - 1, len(truth), 1 / len(classes)) > LUCK):
        return [
            f"The classes cannot be told apart: {right} of {len(truth)} held-out pictures are right, as guessing "
            "could be. Check the folders, and add pictures."
        ]
    cells, warnings = Counter(zip(truth.tolist(), guess.tolist(), strict=True)), []
    for one, other in sorted({(min(cell), max(cell)) for cell in cells if cell[0] != cell[1]}):
        swapped = cells[one, other] + cells[other, one]
        both = swapped + cells[one, one] + cells[other, other]
        if both >= LEAST_PICTURES and swapped >= MUDDLED * both:
            warnings.append(
                f"{classes[one]!r} and {classes[other]!r} cannot be told apart: {swapped} of their {both} held-out "
                "pictures are taken for each other. Merge them, or add pictures."
            )
    return warnings[:LISTED_PAIRS]


def alike_names(vectors: Array, classes: list[str]) -> list[str]:
    """Warnings, from a vector of length 1 for each class."""
    pairs = np.argwhere(np.triu(vectors @ vectors.T, 1) >= SAME_MEANING)[:LISTED_PAIRS]
    advice = "Describe each in a file of names, or add pictures."
    return [
        f"{classes[one]!r} and {classes[other]!r} cannot be told apart by their names. {advice}" for one, other in pairs
    ]

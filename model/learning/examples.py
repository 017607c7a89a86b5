"""The pictures that a last layer learns from, as features, and their folds for cross-validation."""

from typing import NamedTuple

import numpy as np

from model.values import Array

MAX_FOLDS = 10
ALIKE = 0.97  # the cosine, between two pictures' features, from which they count as near-duplicates


class Examples(NamedTuple):
    names: list[str]
    truth: Array
    """A place among the classes, or one past the end for none of them."""
    features: Array
    """`pictures x views x width`, each of length 1. The first view is the picture as it is."""


def _scenes(features: Array) -> Array:
    """A number for each picture, which it shares with the first one that it nearly duplicates."""
    firsts: list[int] = []
    scenes = np.empty(len(features), int)
    for place, feature in enumerate(features):
        likeness = features[firsts] @ feature
        if len(firsts) and likeness.max() >= ALIKE:
            scenes[place] = likeness.argmax()
        else:
            scenes[place] = len(firsts)
            firsts.append(place)
    return scenes


class Folds(NamedTuple):
    of: Array
    """Each picture's fold; -1 if its class has no other scene, so that it cannot be held out."""
    near_duplicates: int


def deal_folds(examples: Examples, random: np.random.Generator) -> Folds:
    """Each class is spread evenly over the folds, and near-duplicates stay together."""
    members = [np.flatnonzero(examples.truth == label) for label in np.unique(examples.truth)]
    scenes = [_scenes(examples.features[rows, 0]) for rows in members]
    counts = [int(each.max()) + 1 for each in scenes]
    # With more folds than scenes, a held-out picture's class would be the one that has fewest left.
    folds = int(np.clip(np.median(counts), 2, MAX_FOLDS))
    dealt = np.full(len(examples.truth), -1)
    for rows, scene, count in zip(members, scenes, counts, strict=True):
        if count > 1:
            dealt[rows] = (random.permutation(count)[scene] + random.integers(folds)) % folds
    return Folds(dealt, len(dealt) - sum(counts))

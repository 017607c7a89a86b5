"""From features and labels to a calibrated last layer. "None of them" is a constant that the best class must beat."""

from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from model.learning.calibration import fit_sharpness
from model.learning.ridge import Ridge
from model.network.layers import FullConnect
from model.values import Array

FOLDS = 10
MOST_REJECTED = 0.08  # of the user's own pictures, when there are no real unknown ones to set the bar by


class Head(NamedTuple):
    layer: FullConnect
    held_out: Array
    """Each picture's probabilities, from a fit that did not see it."""


def _deal_folds(truth: Array, random: np.random.Generator) -> Array:
    """Each class is spread evenly over the folds."""
    shuffled_within_classes = np.lexsort([random.random(len(truth)), truth])
    return np.asarray(shuffled_within_classes.argsort() % FOLDS)


def _bar_between(known: Array, others: Array) -> float:
    """The logit for "none of them" that best tells the two kinds apart, counting them alike."""

    def loss(bar: float) -> float:
        return float(np.logaddexp(0, bar - known).mean() + np.logaddexp(0, others - bar).mean())

    bounds = min(known.min(), others.min()) - 1, max(known.max(), others.max()) + 1
    return float(optimize.minimize_scalar(loss, bounds=bounds, method="bounded").x)


def _bar_without_unknowns(ridge: Ridge, sharpness: float, evidence: Array, random: np.random.Generator) -> float:
    """Whole classes, left out in turn, stand in for things that the model has never seen."""
    class_folds = random.permutation(ridge.classes) % FOLDS
    strangers = special.logsumexp(sharpness * ridge.held_out(class_folds[ridge.truth]), axis=1)
    return min(_bar_between(evidence, strangers), float(np.quantile(evidence, MOST_REJECTED)))


def fit_head(features: Array, truth: Array, classes: int, seed: int) -> Head:
    random = np.random.default_rng(seed)
    known = truth < classes
    ridge = Ridge(features, truth, classes)
    scores = ridge.held_out(_deal_folds(truth, random))
    sharpness = fit_sharpness(scores[known], truth[known])

    evidence = special.logsumexp(sharpness * scores, axis=1)
    if known.all():
        bar = _bar_without_unknowns(ridge, sharpness, evidence, random)
    else:
        bar = _bar_between(evidence[known], evidence[~known])

    weight = sharpness * ridge.weights(without=np.arange(0))
    layer = FullConnect(np.pad(weight, [(0, 1), (0, 0)]), np.append(np.zeros(classes), bar))
    logits = np.column_stack([sharpness * scores, np.full(len(truth), bar)])
    return Head(layer, special.softmax(logits, axis=1))

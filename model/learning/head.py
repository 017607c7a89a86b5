"""A calibrated head, from photos, from words, or from both.

A class's logit is a weighted sum of two scores: that of a least-squares fit to the photos, and how well its name
describes the picture. Cross-validation sets the weights. A picture whose logits are all low is of none of them.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from model.learning.bar import Bar
from model.learning.calibration import doubted
from model.learning.examples import Examples
from model.learning.ridge import Ridge
from model.network.layers import FullConnect, Layer, Merge, Reject, Softmax, forward
from model.values import Array

# On SigLIP's own logits, for one class. More classes give a stranger more chances, though not without end.
WORDS_BAR, MOST_CHANCES = -10.0, 30

# What the weights are taken to be until pictures say otherwise, and how firmly.
USUAL_LEAD, SHARPNESS_FIRMNESS = 0.3, 1.0  # a new picture's lead over other classes, against a fitted one's score
USUAL_LOG_ODDS = 1.5
USUAL_TRUST, TRUST_FIRMNESS = 0.5, 3.0
MOST_TRUST = 1.5
NEW_PICTURE_SCORE = 0.4  # what a new picture of a class scores, against the one picture that it was learnt from
PICTURES_FOR_BASELINE = 20  # with this many, half of each name's lead on other pictures is taken off
DOMAIN_WEIGHT = 3.5  # divided by the number of classes: the more there are, the less they have in common
MOST_DOMAIN_WEIGHT = 0.7
STRANGER_FOLDS = 10  # and the fewest classes for which those left out say anything of other things


class Words(NamedTuple):
    """The classes' names, as a linear score of the features."""

    weight: Array
    bias: Array


class Head(NamedTuple):
    layers: list[Layer]
    held_out: Array
    """Each picture's probabilities, from a fit that did not see it. Meaningless for one that has no fold."""
    trust: float
    """The weight that the names got."""


def from_words(phrases: list[Words]) -> list[Layer]:
    """Given those of each class. A picture is of a class if it fits any of its phrases."""
    weight, bias = map(np.concatenate, zip(*phrases, strict=True))
    bar = WORDS_BAR + math.log(min(len(phrases), MOST_CHANCES))
    if len(bias) == len(phrases):
        return [FullConnect(weight, bias), Reject(bar, 1.0), Softmax()]
    # The bar is one more fine class, and the classes have no scores of their own.
    outputs = len(phrases) + 1
    scores = FullConnect(np.pad(weight, [(0, 1 + outputs), (0, 0)]), np.concatenate([bias, [bar], np.zeros(outputs)]))
    shares = np.eye(outputs).repeat([*(len(each.bias) for each in phrases), 1], axis=0)
    return [scores, Merge(shares, np.ones(outputs)), Softmax()]


def _levelled(words: Words, features: Array, truth: Array) -> Words:
    """Some names suit all the user's pictures, as "paper" does a white table. That lead says nothing."""
    scores = features @ words.weight.T + words.bias
    others = truth[:, None] != np.arange(len(words.bias))
    baseline = (scores * others).sum(axis=0) / others.sum(axis=0).clip(1)
    known_well = len(truth) / (len(truth) + PICTURES_FOR_BASELINE)
    return Words(words.weight, words.bias - baseline.mean() - known_well * (baseline - baseline.mean()))


def _weigh(fitted: Array, named: Array, truth: Array, usual_sharpness: float) -> tuple[float, float]:
    """The sharpness of the fitted scores, and the trust in the named ones, that best predict the labels."""
    balance = 1 / np.bincount(truth)[truth]
    balance = balance[:, None] / balance.mean()
    targets = doubted(truth, fitted.shape[1])

    def loss_and_slopes(weights: Array) -> tuple[float, Array]:
        sharpness, trust = np.exp(weights[0]), weights[1]
        log_p = special.log_softmax(sharpness * fitted + trust * named, axis=1)
        errors = balance * (np.exp(log_p) - targets)
        strays = weights - [np.log(usual_sharpness), USUAL_TRUST]
        firmness = np.array([SHARPNESS_FIRMNESS, TRUST_FIRMNESS])
        slopes = np.array([sharpness * np.vdot(errors, fitted), np.vdot(errors, named)])
        return float(firmness @ strays**2 - np.vdot(balance * targets, log_p)), slopes + 2 * firmness * strays

    start, bounds = [np.log(usual_sharpness), USUAL_TRUST], [(-3, 8), (0, MOST_TRUST)]
    best = optimize.minimize(loss_and_slopes, start, jac=True, bounds=bounds).x
    return float(np.exp(best[0])), float(best[1])


def _strangers(ridge: Ridge, sharpness: float, unfitted: Array, random: np.random.Generator) -> Array:
    """The evidence for each picture, were its class not one of them. That stands in for things never seen."""
    class_folds = random.permutation(ridge.classes) % STRANGER_FOLDS
    folds = class_folds[ridge.truth]
    logits = sharpness * ridge.held_out(folds) + unfitted
    return np.asarray(special.logsumexp(np.where(folds[:, None] == class_folds, -np.inf, logits), axis=1))


def from_photos(examples: Examples, folds: Array, classes: int, penalty: float, words: Words | None) -> Head:
    _, truth, views = examples
    features, known, tested = views[:, 0], truth < classes, folds >= 0
    no_words = Words(np.zeros((classes, features.shape[1])), np.zeros(classes))
    names = _levelled(words, features[known], truth[known]) if words else no_words
    named = features @ names.weight.T + names.bias

    ridge = Ridge(views, truth, classes, penalty)
    weight, fitted = ridge.weights(), ridge.held_out(folds)
    own_score = np.einsum("ij,ij->i", features[known], weight[truth[known]]).mean()
    usual_sharpness = (USUAL_LOG_ODDS + np.log(classes)) / (USUAL_LEAD * own_score)
    sharpness, trust = _weigh(fitted[known], named[known], truth[known], usual_sharpness)
    fitted[~tested] = features[~tested] @ weight.T * NEW_PICTURE_SCORE

    # Being like the user's pictures in general is evidence too. It raises all logits alike.
    domain_weight = sharpness * min(DOMAIN_WEIGHT / classes, MOST_DOMAIN_WEIGHT)
    centre, count = features[known].mean(axis=0), known.sum()
    likeness = features @ centre
    likeness[known] = (likeness[known] * count - 1) / (count - 1)  # to all but itself
    # A class that has only a name gets what a fitted class gives to a picture of another.
    unpictured = np.bincount(truth, minlength=classes + 1)[:classes] == 0
    stand_in = sharpness * unpictured / max(classes - unpictured.sum(), 2)

    unfitted = trust * named + domain_weight * likeness[:, None] + stand_in
    logits = sharpness * fitted + unfitted
    evidence = special.logsumexp(logits, axis=1)
    bar = Bar(evidence[known], sharpness)
    if not known.all():
        reject = bar.against_unknowns(evidence[~known])
    elif classes >= STRANGER_FOLDS:
        reject = bar.against_strangers(_strangers(ridge, sharpness, unfitted, np.random.default_rng(0)))
    else:
        reject = bar.alone()

    scores = FullConnect(
        sharpness * weight + trust * names.weight + domain_weight * centre, trust * names.bias + stand_in
    )
    return Head([scores, reject, Softmax()], forward([reject, Softmax()], logits), trust if words else 0)

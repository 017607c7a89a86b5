"""A last layer by weighted least squares.

Each class's output is fitted to 1 on its own pictures and to 0 on all others, with no intercept, so a picture
that is like none of them scores low everywhere.
"""

import numpy as np
from scipy import linalg

from model.values import Array

PART = 2048  # pictures summed at once


class Ridge:
    """Kept as sums, so that any subset can be left out cheaply.

    `features` is `pictures x views x width`. A truth of `classes` stands for none of them.
    """

    def __init__(self, features: Array, truth: Array, classes: int, penalty: float) -> None:
        self.features, self.truth, self.classes = features, truth, classes
        balance = 1 / np.bincount(truth)[truth]  # every class counts alike, whatever its size
        self._weights = balance / balance.mean()
        self._gram, self._sums = self._moments(np.arange(len(truth)))
        self._gram += np.eye(len(self._gram)) * penalty * features.shape[1]

    def _moments(self, rows: Array) -> tuple[Array, Array]:
        width = self.features.shape[-1]
        gram, sums = np.zeros((width, width)), np.zeros((self.classes + 1, width))
        for part in np.array_split(rows, len(rows) // PART + 1):
            root = np.sqrt(self._weights[part])[:, None, None]
            scaled = self.features[part] * root
            gram += scaled.reshape(-1, width).T @ scaled.reshape(-1, width)
            np.add.at(sums, self.truth[part], (scaled * root).sum(axis=1))
        return gram, sums[:-1]

    def weights(self, without: Array | None = None) -> Array:
        gram, sums = (0, 0) if without is None else self._moments(without)
        factor = linalg.cho_factor(self._gram - gram)
        return np.asarray(linalg.cho_solve(factor, (self._sums - sums).T).T)

    def held_out(self, folds: Array) -> Array:
        """Each picture's scores from a fit that left its fold out. Those of fold -1 are never left out, and get 0."""
        scores = np.zeros((len(folds), self.classes))
        for fold in np.unique(folds[folds >= 0]):
            rows = np.flatnonzero(folds == fold)
            scores[rows] = self.features[rows, 0] @ self.weights(without=rows).T
        return scores

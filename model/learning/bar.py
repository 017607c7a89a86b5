"""Where "unknown" begins, from the evidence that held-out pictures get."""

import numpy as np
from scipy.optimize import minimize_scalar

from model.network.layers import Reject
from model.values import Array

# In deviations below the mean of the user's own pictures.
USUAL, LOWEST, HIGHEST_FOR_STRANGERS, HIGHEST = 2.5, 3.5, 1.6, 1.0
LEAST_DEVIATION = 0.08  # in units of the fitted scores; a few pictures understate it
STEEPNESS = 4.0  # log-odds of familiarity for each deviation
LOSS_OF_A_KNOWN = 3.0  # against naming an unknown


class Bar:
    def __init__(self, known: Array, sharpness: float) -> None:
        self._known = known
        self._deviation = max(float(known.std()), LEAST_DEVIATION * sharpness)
        self._steepness = STEEPNESS / self._deviation

    def _below(self, deviations: float) -> float:
        return float(self._known.mean()) - deviations * self._deviation

    def _between(self, others: Array, low: float, high: float) -> Reject:
        def loss(level: float) -> float:
            lost = np.logaddexp(0, self._steepness * (level - self._known)).mean()
            fooled = np.logaddexp(0, self._steepness * (others - level)).mean()
            return float(LOSS_OF_A_KNOWN * lost + fooled)

        best = minimize_scalar(loss, bounds=(self._below(low), self._below(high)), method="bounded")
        return Reject(float(best.x), self._steepness)

    def alone(self) -> Reject:
        return Reject(self._below(USUAL), self._steepness)

    def against_strangers(self, others: Array) -> Reject:
        """They may be far more like the classes than real unknown things are, so they move it less."""
        return self._between(others, USUAL, HIGHEST_FOR_STRANGERS)

    def against_unknowns(self, others: Array) -> Reject:
        return self._between(others, LOWEST, HIGHEST)

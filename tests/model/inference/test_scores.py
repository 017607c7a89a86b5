import numpy as np

from model.inference.scores import Scores


def test_probabilities_add_up_even_when_nothing_is_familiar():
    scores = Scores(np.float32([[0, 0, 1]]), 2)
    assert (scores.probabilities.tolist(), scores.confidence.tolist()) == ([[0.5, 0.5]], [0])

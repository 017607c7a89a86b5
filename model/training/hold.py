"""Ways to keep a network near its start, so that a few photos do not wash out what millions taught."""

from collections.abc import Callable

import torch
from torch import Tensor

from model.training import modules
from model.training.batches import Batch
from model.training.learners import Learner, divergence, run

TEMPERATURE = 2

Correction = Callable[[float], None]
"""Runs after each step, and gets the learning rate."""


def forgetting(original: Learner, batch: Batch, features: Tensor) -> Tensor:
    """How far the original's own last layer, given the new features, has moved from its old answers.

    Enlarged pictures do not count: the original was never good at those.
    """
    if not batch.sharp.any():
        return features.new_zeros(())
    with torch.no_grad():
        old_logits, _ = run(original, batch.pixels[batch.sharp])
    return divergence(original.head(features[batch.sharp]), old_logits, TEMPERATURE)


def pull_kernels_back(learner: Learner, strength: float) -> Correction:
    """Weight decay, towards the present kernels rather than towards zero."""
    kernels = [parameter for parameter in learner.body.parameters() if parameter.dim() > 1]
    starts = [kernel.detach().clone() for kernel in kernels]

    @torch.no_grad()
    def pull(learning_rate: float) -> None:
        for kernel, start in zip(kernels, starts, strict=True):
            kernel.lerp_(start, min(strength * learning_rate, 1))

    return pull


def keep_fine_scores(learner: Learner) -> Correction:
    """A merge head's fine classes do not train: no picture is labelled with one."""
    scores, *rest = learner.head
    count = sum(len(step.start) for step in rest if isinstance(step, modules.Merge))
    rows = [parameter.detach()[:count] for parameter in scores.parameters()]
    starts = [each.clone() for each in rows]

    def restore(_: float) -> None:
        for each, start in zip(rows, starts, strict=True):
            each.copy_(start)

    return restore

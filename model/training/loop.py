"""The optimiser's loop."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from model.errors import ModelError
from model.runtime.progress import Progress
from model.training.batches import Batch, Batches
from model.training.checkpoint import Checkpoint
from model.training.recipe import Schedule

STAGES = ("teacher", "network", "int8")
HEAD_RATE = 1e-3  # a new head on a tuned teacher learns faster than the body under it
REPORTS = 10


def _optimiser(stage: str, module: nn.Module, plan: Schedule) -> torch.optim.AdamW:
    groups = defaultdict[tuple[float, float], list[nn.Parameter]](list)
    for name, parameter in module.named_parameters():
        peak = HEAD_RATE if stage == "teacher" and name.startswith("head") else plan.learning_rate
        decay = plan.weight_decay if parameter.dim() > 1 else 0
        groups[peak, decay].append(parameter)
    return torch.optim.AdamW(
        [{"params": members, "peak": peak, "weight_decay": decay} for (peak, decay), members in groups.items()]
    )


def _pace(step: int, steps: int, warm_up: float) -> float:
    """The share of the peak learning rate: a linear warm-up, then a cosine decay."""
    rise = step / steps / warm_up
    left = min((1 - (step - 1) / steps) / (1 - warm_up), 1)
    return min(rise, math.sin(left * math.pi / 2) ** 2)


class Trainer:
    def __init__(self, batches: Batches, checkpoint: Checkpoint, interval: float, progress: Progress) -> None:
        self._batches = batches
        self._checkpoint = checkpoint
        self._interval = interval
        self._progress = progress

    def fit(
        self,
        stage: str,
        module: nn.Module,
        loss_of: Callable[[Batch], Tensor],
        plan: Schedule,
        after_step: Sequence[Callable[[float], None]] = (),
    ) -> None:
        """Each of `after_step` gets the learning rate."""
        optimiser = _optimiser(stage, module, plan)
        steps = plan.length(self._batches.per_epoch)
        if done := self._checkpoint.restore(stage, module, optimiser):
            self._progress.note(f"Resuming the {stage} stage after step {done:,} of {steps:,}.")
        module.train()
        saved, losses = time.monotonic(), list[float]()
        for step in self._progress.track(range(done + 1, steps + 1), f"Training: {stage}", steps - done):
            pace = _pace(step, steps, plan.warm_up)
            for group in optimiser.param_groups:
                group["lr"] = group["peak"] * pace
            optimiser.zero_grad()
            loss = loss_of(self._batches.draw(STAGES.index(stage), step))
            loss.backward()  # type: ignore[no-untyped-call]
            losses.append(loss.item())
            if not math.isfinite(losses[-1]):
                self._checkpoint.path.unlink(missing_ok=True)
                raise ModelError(f"The {stage} stage diverged at step {step}. Lower its `learning_rate`.")
            nn.utils.clip_grad_norm_(module.parameters(), 5)
            optimiser.step()
            for correct in after_step:
                correct(plan.learning_rate * pace)
            if step == steps or time.monotonic() - saved >= self._interval:
                self._checkpoint.save(stage, module, optimiser, step)
                saved = time.monotonic()
            if step * REPORTS // steps > (step - 1) * REPORTS // steps:
                self._progress.note(f"{stage}: step {step:,} of {steps:,}, loss {sum(losses) / len(losses):.3f}")
                losses.clear()
        module.eval()

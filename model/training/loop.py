"""The optimiser's loop, and the checkpoint that lets it resume after being killed."""

import math
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import Tensor, nn

from model.errors import ModelError
from model.modelfile import atomically
from model.progress import Progress
from model.training.batches import Batches
from model.training.recipe import Schedule

STAGES = ("teacher", "network", "int8")
HEAD_RATE = 1e-3  # a new head on a tuned teacher learns faster than the body under it
REPORTS = 10


class Checkpoint:
    """The tensors of every stage so far, in one safetensors file."""

    def __init__(self, path: Path, identity: str) -> None:
        self.path, self._identity = path, identity
        self._tensors: dict[str, Tensor] = {}
        if path.exists():
            try:
                with safe_open(path, "pt") as file:
                    same = (file.metadata() or {}).get("identity") == identity
            except SafetensorError:
                same = False
            if not same:
                raise ModelError(f"{path} is from another recipe, seed or data. Restore those, or delete it.")
            self._tensors = {name: tensor.clone() for name, tensor in load_file(path).items()}

    def _under(self, prefix: str) -> dict[str, Tensor]:
        return {name.removeprefix(prefix): t for name, t in self._tensors.items() if name.startswith(prefix)}

    def restore(self, stage: str, module: nn.Module, optimiser: torch.optim.Optimizer) -> int:
        """The number of steps already taken."""
        if f"{stage}/steps" not in self._tensors:
            return 0
        module.load_state_dict(self._under(f"{stage}/module/"))
        count = sum(len(group["params"]) for group in optimiser.param_groups)
        state = {i: saved for i in range(count) if (saved := self._under(f"{stage}/optimiser/{i}/"))}
        optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
        return int(self._tensors[f"{stage}/steps"])

    def save(self, stage: str, module: nn.Module, optimiser: torch.optim.Optimizer, steps: int) -> None:
        tensors = {f"module/{name}": tensor for name, tensor in module.state_dict().items()}
        for index, state in optimiser.state_dict()["state"].items():
            tensors |= {f"optimiser/{index}/{name}": tensor for name, tensor in state.items()}
        tensors["steps"] = torch.tensor(steps)
        self._tensors |= {f"{stage}/{name}": t.cpu().contiguous().clone() for name, t in tensors.items()}
        with atomically(self.path) as file:
            file.write(save(self._tensors, {"identity": self._identity}))


class Trainer:
    def __init__(self, batches: Batches, checkpoint: Checkpoint, interval: float, progress: Progress) -> None:
        self._batches, self._checkpoint, self._interval, self._progress = (
            batches,
            checkpoint,
            interval,
            progress,
        )

    def fit(self, stage: str, module: nn.Module, loss_of: Callable[[Tensor, Tensor], Tensor], plan: Schedule) -> None:
        """AdamW, with a linear warm-up and a cosine decay."""
        groups = defaultdict[tuple[float, float], list[nn.Parameter]](list)
        for name, parameter in module.named_parameters():
            peak = HEAD_RATE if stage == "teacher" and name.startswith("head") else plan.learning_rate
            groups[peak, plan.weight_decay * (parameter.dim() > 1)].append(parameter)
        optimiser = torch.optim.AdamW(
            [{"params": members, "peak": peak, "weight_decay": decay} for (peak, decay), members in groups.items()]
        )
        steps = plan.length(self._batches.per_epoch)
        if done := self._checkpoint.restore(stage, module, optimiser):
            self._progress.note(f"Resuming the {stage} stage after step {done:,} of {steps:,}.")
        module.train()
        saved, losses = time.monotonic(), list[float]()
        for step in self._progress.track(range(done + 1, steps + 1), f"Training: {stage}", steps - done):
            rise, fall = step / steps / plan.warm_up, (1 - (step - 1) / steps) / (1 - plan.warm_up)
            for group in optimiser.param_groups:
                group["lr"] = group["peak"] * min(rise, math.sin(min(fall, 1) * math.pi / 2) ** 2)
            optimiser.zero_grad()
            loss = loss_of(*self._batches.draw(STAGES.index(stage), step))
            loss.backward()  # type: ignore[no-untyped-call]
            losses.append(loss.item())
            if not math.isfinite(losses[-1]):
                self._checkpoint.path.unlink(missing_ok=True)
                raise ModelError(f"The {stage} stage diverged at step {step}. Lower its `learning_rate`.")
            nn.utils.clip_grad_norm_(module.parameters(), 5)
            optimiser.step()
            if step == steps or time.monotonic() - saved >= self._interval:
                self._checkpoint.save(stage, module, optimiser, step)
                saved = time.monotonic()
            if step * REPORTS // steps > (step - 1) * REPORTS // steps:
                self._progress.note(f"{stage}: step {step:,} of {steps:,}, loss {sum(losses) / len(losses):.3f}")
                losses.clear()
        module.eval()

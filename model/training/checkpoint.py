"""What lets a training run resume after being killed."""

from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import Tensor, nn

from model.errors import ModelError
from model.runtime.files import atomically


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

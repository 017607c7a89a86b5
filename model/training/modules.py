"""The layer list in PyTorch, and back. Property tests hold it equal to the NumPy definition."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from model.network import layers as kinds
from model.network import transformer
from model.network.layers import Layer, pair
from model.network.levels import MAX_LEVEL, Kind
from model.network.network import fold_batch_norm
from model.training.functions import function_of
from model.values import Array

AMENDMENT_GAIN = 10  # logarithms have further to go than weights, at the same learning rate


def _tensor(array: Array | tuple[float, ...]) -> Tensor:
    return torch.from_numpy(np.array(array, np.float32))


def _array(tensor: Tensor) -> Array:
    return tensor.detach().cpu().contiguous().numpy().copy()


class Step(nn.Module):
    """One layer. `export` gives it back with what it has learnt."""

    def export(self) -> Layer:
        raise NotImplementedError


class Fixed(Step):
    def __init__(self, layer: Layer, function: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.layer, self.function = layer, function

    def forward(self, x: Tensor) -> Tensor:
        return self.function(x)

    def export(self) -> Layer:
        return self.layer


class Normalize(Step):
    def __init__(self, layer: kinds.Normalize) -> None:
        super().__init__()
        self.layer = layer
        self.mean = nn.Buffer(_tensor(layer.mean).view(-1, 1, 1))
        self.deviation = nn.Buffer(_tensor(layer.deviation).view(-1, 1, 1))

    def forward(self, x: Tensor) -> Tensor:
        return (x / 255 - self.mean) / self.deviation

    def export(self) -> Layer:
        return self.layer


class Weighted(Step):
    """A layer with int8 levels trains a float kernel, rounded on the way forward only."""

    def __init__(self, layer: kinds.Weighted) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(_tensor(layer.kernel)), nn.Parameter(_tensor(layer.bias))
        one_for_each_output = (-1, *[1] * (self.weight.dim() - 1))
        self.step = None if layer.step is None else nn.Buffer(_tensor(layer.step).view(one_for_each_output))

    def _levels(self, step: Tensor) -> Tensor:
        exact = (self.weight / step).clamp(-MAX_LEVEL - 0.49, MAX_LEVEL + 0.49)
        return exact + (exact.round() - exact).detach()

    def kernel(self) -> Tensor:
        return self.weight if self.step is None else self._levels(self.step) * self.step

    def learnt(self, layer: Kind) -> Kind:
        weight = self.weight if self.step is None else self._levels(self.step).round().char()
        return replace(layer, weight=_array(weight), bias=_array(self.bias))


class Convolve(Weighted):
    def __init__(self, layer: kinds.Convolve) -> None:
        super().__init__(layer)
        self.layer = layer
        self.norm: nn.BatchNorm2d | None = None

    def forward(self, x: Tensor) -> Tensor:
        bias = self.bias if self.norm is None else None
        stride, padding = pair(self.layer.stride), pair(self.layer.padding)
        x = functional.conv2d(x, self.kernel(), bias, stride, padding, groups=self.layer.groups)
        return x if self.norm is None else self.norm(x)

    @torch.no_grad()
    def add_norm(self, x: Tensor, keep_function: bool) -> None:
        """With `keep_function`, the norm is set so that on pictures like `x` nothing changes at first."""
        norm = nn.BatchNorm2d(len(self.bias)).to(x.device)
        if keep_function:
            variance, mean = torch.var_mean(self.forward(x), dim=(0, 2, 3))
            # A kernel's scale is now free. At length 1 every channel feels the learning rate alike.
            length = self.weight.flatten(1).norm(dim=1).clamp(min=1e-6)
            self.weight.div_(length.view(-1, 1, 1, 1))
            statistics = {"running_mean": (mean - self.bias) / length, "running_var": variance / length**2}
            scale = (statistics["running_var"] + norm.eps).sqrt() * length
            norm.load_state_dict(norm.state_dict() | statistics | {"weight": scale, "bias": mean})
        self.bias.zero_().requires_grad_(False)
        self.norm = norm

    def export(self) -> Layer:
        layer = self.learnt(self.layer)
        if self.norm is None:
            return layer
        return fold_batch_norm(layer, {name: _array(tensor) for name, tensor in self.norm.state_dict().items()})


class Project(Weighted):
    def __init__(self, layer: transformer.Project) -> None:
        super().__init__(layer)
        self.layer = layer

    def forward(self, x: Tensor) -> Tensor:
        return functional.conv2d(x, self.kernel()[..., None, None], self.bias)

    def export(self) -> Layer:
        return self.learnt(self.layer)


class FullConnect(Weighted):
    def __init__(self, layer: kinds.FullConnect) -> None:
        super().__init__(layer)
        self.layer = layer

    def forward(self, x: Tensor) -> Tensor:
        return functional.linear(x.flatten(1), self.kernel(), self.bias)

    def export(self) -> Layer:
        return self.learnt(self.layer)


class Merge(Step):
    """The shares train as an amendment to their logarithms, so each fine class's stay positive and keep their sum."""

    def __init__(self, layer: kinds.Merge) -> None:
        super().__init__()
        self.start = nn.Buffer(_tensor(layer.shares))
        self.amendment = nn.Parameter(torch.zeros_like(self.start))
        self.power = nn.Parameter(_tensor(layer.power))

    def shares(self) -> Tensor:
        logarithms = self.start.clamp(min=1e-30).log() + AMENDMENT_GAIN * self.amendment
        return logarithms.softmax(dim=1) * self.start.sum(dim=1, keepdim=True)

    def forward(self, x: Tensor) -> Tensor:
        fine, own = x[:, : len(self.start)], x[:, len(self.start) :]
        return own + self.power * (fine.softmax(dim=1) @ self.shares() + kinds.MERGE_FLOOR).log()

    def export(self) -> Layer:
        return kinds.Merge(_array(self.shares()), _array(self.power))


class Residual(Step):
    def __init__(self, layer: kinds.Residual) -> None:
        super().__init__()
        self.body = to_torch(layer.layers)

    def forward(self, x: Tensor) -> Tensor:
        return torch.add(x, self.body(x))

    def export(self) -> Layer:
        return kinds.Residual(tuple(from_torch(self.body)))


def _step(layer: Layer) -> Step:
    match layer:
        case kinds.Normalize():
            return Normalize(layer)
        case kinds.Convolve():
            return Convolve(layer)
        case kinds.FullConnect():
            return FullConnect(layer)
        case transformer.Project():
            return Project(layer)
        case kinds.Merge():
            return Merge(layer)
        case kinds.Residual():
            return Residual(layer)
    return Fixed(layer, function_of(layer))


def to_torch(layers: Iterable[Layer]) -> nn.Sequential:
    return nn.Sequential(*map(_step, layers))


def from_torch(steps: nn.Sequential) -> list[Layer]:
    return [step.export() for step in steps if isinstance(step, Step)]


@torch.no_grad()
def add_batch_norms(steps: nn.Sequential, x: Tensor, keep_function: bool) -> None:
    """After each convolution. Leaves the modules in evaluation mode."""
    for step in steps:
        if isinstance(step, Residual):
            add_batch_norms(step.body, x, keep_function)
        elif isinstance(step, Convolve):
            step.add_norm(x, keep_function)
        x = step.eval()(x)

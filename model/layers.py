"""What each type of layer means, in NumPy.

Values flow as `pictures x channels x rows x columns`, and as `pictures x outputs` after `FullConnect`.
A layer's `shape` gives its output's shape for one picture, or raises `ValueError` if the input does not fit.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Array = NDArray[Any]
Shape = tuple[int, ...]
Pair = int | tuple[int, int]

LAYER_TYPES: dict[str, type["Layer"]] = {}


def pair(value: Pair) -> tuple[int, int]:
    """Rows and columns, from one number for both or from two."""
    rows, columns = (value, value) if isinstance(value, int) else value
    return rows, columns


def _channels(shape: Shape) -> int:
    if len(shape) != 3:
        raise ValueError("it needs channels, rows and columns, but its input is flat")
    return shape[0]


def _positions(shape: Shape, window: Pair, stride: Pair, padding: Pair = 0) -> Shape:
    if min(*pair(window), *pair(stride)) < 1 or min(pair(padding)) < 0:
        raise ValueError("its window and stride must be at least 1, and its padding at least 0")
    axes = zip(shape[1:], pair(window), pair(stride), pair(padding), strict=True)
    counts = tuple((size + 2 * pad - span) // step + 1 for size, span, step, pad in axes)
    if min(counts) < 1:
        raise ValueError(f"its {pair(window)} window is larger than its {shape[1:]} input")
    return counts


def _windows(x: Array, window: Pair, stride: Pair) -> Array:
    """A view with two more axes: the rows and columns of the window at each position."""
    down, across = pair(stride)
    return sliding_window_view(x, pair(window), axis=(2, 3))[:, :, ::down, ::across]


class Layer(ABC):
    type: ClassVar[str]

    def __init_subclass__(cls) -> None:
        if "type" in vars(cls):
            LAYER_TYPES[cls.type] = cls

    def shape(self, incoming: Shape) -> Shape:
        return incoming

    @abstractmethod
    def __call__(self, x: Array) -> Array: ...


def output_shape(layers: Sequence[Layer], shape: Shape) -> Shape:
    """The shape after `layers`. The error names the first layer that does not fit, counting from 1."""
    for number, layer in enumerate(layers, 1):
        try:
            shape = layer.shape(shape)
        except ValueError as error:
            raise ValueError(f"layer {number} ({layer.type}): {error}") from None
    return shape


@dataclass(frozen=True)
class Normalize(Layer):
    """`(x / 255 - mean) / deviation`, with one value for all channels or one for each."""

    type = "normalize"
    mean: tuple[float, ...] = (0.5,)
    deviation: tuple[float, ...] = (1.0,)

    def shape(self, incoming: Shape) -> Shape:
        if {len(self.mean), len(self.deviation)} - {1, _channels(incoming)} or min(self.deviation) <= 0:
            raise ValueError(f"it needs 1 or {incoming[0]} means and positive deviations")
        return incoming

    def __call__(self, x: Array) -> Array:
        mean, deviation = (np.array(v, x.dtype).reshape(-1, 1, 1) for v in (self.mean, self.deviation))
        return np.asarray((x / 255 - mean) / deviation)


@dataclass(frozen=True, eq=False)
class Convolve(Layer):
    """Cross-correlation over zero padding. `weight` is `outputs x inputs of a group x rows x columns`.

    With `step` (one for each output), `weight` holds int8 levels and the kernel is their product.
    """

    type = "convolve"
    weight: Array
    bias: Array
    stride: Pair = 1
    padding: Pair = 0
    groups: int = 1
    step: Array | None = None

    @property
    def kernel(self) -> Array:
        return self.weight if self.step is None else self.weight * self.step.reshape(-1, 1, 1, 1)

    def shape(self, incoming: Shape) -> Shape:
        outputs, inputs, rows, columns = self.weight.shape
        if inputs * self.groups != _channels(incoming):
            raise ValueError(f"it takes {inputs * self.groups} channels, but its input has {incoming[0]}")
        if outputs % self.groups:
            raise ValueError(f"its {outputs} outputs do not divide into {self.groups} groups")
        if self.bias.shape != (outputs,):
            raise ValueError(f"it has {outputs} outputs but {self.bias.size} biases")
        return (outputs, *_positions(incoming, (rows, columns), self.stride, self.padding))

    def __call__(self, x: Array) -> Array:
        outputs, _, rows, columns = self.weight.shape
        top, left = pair(self.padding)
        windows = _windows(np.pad(x, [(0, 0), (0, 0), (top, top), (left, left)]), (rows, columns), self.stride)
        count, _, height, width = windows.shape[:4]
        patches = windows.transpose(0, 1, 4, 5, 2, 3).reshape(count, self.groups, -1, height * width)
        filters = self.kernel.astype(x.dtype).reshape(self.groups, outputs // self.groups, -1)
        sums = (filters @ patches).reshape(count, outputs, height, width)
        return np.asarray(sums + self.bias.astype(x.dtype).reshape(-1, 1, 1))


@dataclass(frozen=True)
class Relu(Layer):
    type = "relu"

    def __call__(self, x: Array) -> Array:
        return np.maximum(x, 0)


@dataclass(frozen=True)
class LeakyRelu(Layer):
    type = "leaky_relu"
    slope: float = 0.01

    def __call__(self, x: Array) -> Array:
        return np.where(x > 0, x, self.slope * x)


@dataclass(frozen=True)
class Pool(Layer):
    """Windows that would hang over the edge are left out."""

    window: Pair = 2
    stride: Pair = 2

    def shape(self, incoming: Shape) -> Shape:
        return (_channels(incoming), *_positions(incoming, self.window, self.stride))


class MaxPool(Pool):
    type = "maxpool"

    def __call__(self, x: Array) -> Array:
        return np.asarray(_windows(x, self.window, self.stride).max(axis=(4, 5)))


class AvgPool(Pool):
    type = "avgpool"

    def __call__(self, x: Array) -> Array:
        return np.asarray(_windows(x, self.window, self.stride).mean(axis=(4, 5)))


@dataclass(frozen=True)
class GlobalPool(Layer):
    def shape(self, incoming: Shape) -> Shape:
        return (_channels(incoming), 1, 1)


class GlobalMaxPool(GlobalPool):
    type = "global_maxpool"

    def __call__(self, x: Array) -> Array:
        return np.asarray(x.max(axis=(2, 3), keepdims=True))


class GlobalAvgPool(GlobalPool):
    type = "global_avgpool"

    def __call__(self, x: Array) -> Array:
        return np.asarray(x.mean(axis=(2, 3), keepdims=True))


@dataclass(frozen=True, eq=False)
class FullConnect(Layer):
    """`weight` is `outputs x inputs`, with the inputs in channel, row, column order."""

    type = "fullconnect"
    weight: Array
    bias: Array

    def shape(self, incoming: Shape) -> Shape:
        outputs, inputs = self.weight.shape
        if inputs != math.prod(incoming):
            raise ValueError(f"it takes {inputs} values, but its input has {math.prod(incoming)}")
        if self.bias.shape != (outputs,):
            raise ValueError(f"it has {outputs} outputs but {self.bias.size} biases")
        return (outputs,)

    def __call__(self, x: Array) -> Array:
        return np.asarray(x.reshape(len(x), -1) @ self.weight.astype(x.dtype).T + self.bias.astype(x.dtype))


@dataclass(frozen=True)
class Softmax(Layer):
    type = "softmax"

    def shape(self, incoming: Shape) -> Shape:
        if len(incoming) != 1:
            raise ValueError("it needs a flat input, such as a fullconnect layer's")
        return incoming

    def __call__(self, x: Array) -> Array:
        odds = np.exp(x - x.max(axis=1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))


@dataclass(frozen=True)
class Residual(Layer):
    """Adds the output of `layers` to its input."""

    type = "residual"
    layers: tuple[Layer, ...]

    def shape(self, incoming: Shape) -> Shape:
        if (outgoing := output_shape(self.layers, incoming)) != incoming:
            raise ValueError(f"its layers turn {incoming} into {outgoing}, which cannot be added to it")
        return incoming

    def __call__(self, x: Array) -> Array:
        change = x
        for layer in self.layers:
            change = layer(change)
        return x + change


@dataclass(frozen=True)
class Round(Layer):
    """Rounds to 256 evenly spaced values, zero among them, that span `low` to `high`: int8 activations."""

    type = "round"
    low: float
    high: float

    @property
    def step(self) -> float:
        return float(np.float32((self.high - self.low) / 255))

    @property
    def zero(self) -> int:
        return round(-self.low / self.step)

    def shape(self, incoming: Shape) -> Shape:
        if not self.low <= 0 <= self.high or self.low == self.high:
            raise ValueError(f"its range, {self.low} to {self.high}, must have a width and include 0")
        return incoming

    def __call__(self, x: Array) -> Array:
        return np.asarray(np.rint(x / self.step).clip(-self.zero, 255 - self.zero) * self.step)

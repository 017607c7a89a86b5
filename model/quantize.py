"""Float networks to int8, and back."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from model.errors import ModelError
from model.layers import (
    Array,
    Convolve,
    FullConnect,
    GlobalMaxPool,
    Layer,
    MaxPool,
    Normalize,
    Relu,
    Residual,
    Round,
)
from model.network import Network

# Within 64, no pair of products can saturate the 16-bit sums of a CPU that has AVX2 but no VNNI.
MAX_LEVEL = 64
MAX_BIAS_LEVEL = 1 << 30
OUTLIERS = 2e-5  # the share of values left outside each end of a range; plain min-max costs a point of accuracy
PIXELS = Normalize((128 / 255,))  # its output's 8-bit levels are the pixels themselves


def unrounded(layers: Iterable[Layer]) -> list[Layer]:
    def plain(layer: Layer) -> Layer:
        if isinstance(layer, Residual):
            return Residual(tuple(unrounded(layer.layers)))
        return replace(layer, weight=layer.kernel, step=None) if isinstance(layer, Convolve) else layer

    return [plain(layer) for layer in layers if not isinstance(layer, Round)]


def on_pixel_grid(layers: Sequence[Layer]) -> list[Layer]:
    """Moves any other normalisation into the first convolution: the same result but for the padding's shade."""
    match layers:
        case [Normalize() as old, Convolve(groups=1) as first, *rest]:
            mean, deviation = (np.reshape(values, (-1, 1, 1)) for values in (old.mean, old.deviation))
            weight = first.kernel / deviation
            bias = first.bias + (weight * (PIXELS.mean[0] - mean)).sum(axis=(1, 2, 3))
            return [
                PIXELS,
                replace(first, weight=weight.astype(np.float32), bias=bias.astype(np.float32)),
                *rest,
            ]
    raise ModelError("For int8, the layers must start with normalize and then convolve, in one group.")


def _to_levels(layer: Convolve, input_step: float) -> Convolve:
    widest = np.abs(layer.kernel).max(axis=(1, 2, 3)) / MAX_LEVEL
    step = np.maximum(widest, np.abs(layer.bias) / input_step / MAX_BIAS_LEVEL).clip(1e-9).astype(np.float32)
    levels = np.rint(layer.kernel / step.reshape(-1, 1, 1, 1)).astype(np.int8)
    bias = np.rint(layer.bias / (step * input_step)) * (step * input_step)
    return replace(layer, weight=levels, bias=bias.astype(np.float32), step=step)


def _grid(x: Array) -> Round:
    low, high = np.quantile(x, [OUTLIERS, 1 - OUTLIERS])
    return Round(min(float(low), 0), max(float(high), 1e-3))


def _rounded(layers: Sequence[Layer], x: Array, grid: Round) -> tuple[list[Layer], Array, Round]:
    """`x` lies on `grid`. Everything from the first fullconnect layer on stays in float."""
    result: list[Layer] = []
    for place, layer in enumerate(layers):
        if isinstance(layer, FullConnect):
            return [*result, *layers[place:]], x, grid
        if isinstance(layer, Residual):
            inner, change, _ = _rounded(layer.layers, x, grid)
            result.append(Residual(tuple(inner)))
            x = x + change
        else:
            result.append(_to_levels(layer, grid.step) if isinstance(layer, Convolve) else layer)
            x = result[-1](x)
        if isinstance(layer, Convolve) and Relu() in layers[place + 1 : place + 2]:
            continue  # the kernel applies the ReLU as it rounds
        result.append(grid := grid if isinstance(layer, MaxPool | GlobalMaxPool) else _grid(x))
        x = grid(x)
    return result, x, grid


def quantize(network: Network, pixels: Array) -> Network:
    """Rounds the weights, and adds a `Round` after each step, with the range that these pictures reach."""
    first, *rest = on_pixel_grid(unrounded(network.layers))
    x = next(replace(network, layers=[first]).trace(pixels))
    layers, _, _ = _rounded(rest, x, Round(-128 / 255, 127 / 255))
    return replace(network, layers=[first, *layers])

"""Rescales a float network's channels so that they share 8 bits fairly. Its function stays the same.

All channels of an activation are rounded on one grid, so a channel with a hundredth of another's range keeps
only two or three levels. ReLUs, pools and sums let a positive factor through, so one convolution can multiply a
channel by it and the next divide by it again (Nagel et al., "Data-Free Quantization", 2019).
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from model.network.layers import Convolve, GlobalPool, Layer, LeakyRelu, Pool, Relu, Residual
from model.network.network import Network, in_parts
from model.values import Array

LETS_FACTORS_THROUGH = (Relu, LeakyRelu, Pool, GlobalPool)
USUAL_PEAK = 0.99  # the quantile, over pictures, of a channel's largest value


@dataclass
class Stream:
    """Channels that must share their factors. Along residual blocks, several layers write and read them."""

    writers: list[Convolve] = field(default_factory=list)
    readers: list[Convolve] = field(default_factory=list)
    fixed: bool = False


def _follow(layers: Sequence[Layer], stream: Stream, streams: list[Stream]) -> Stream:
    """Adds the streams that begin in these layers to `streams`, and returns the one that comes out."""
    for layer in layers:
        if isinstance(layer, Convolve):
            stream.readers.append(layer)
            streams.append(stream := Stream(writers=[layer]))
        elif isinstance(layer, Residual):
            if (added := _follow(layer.layers, stream, streams)) is not stream:
                stream.writers += added.writers
                stream.readers += added.readers
                stream.fixed |= added.fixed
                added.fixed = True  # it has become part of the other
        elif not isinstance(layer, LETS_FACTORS_THROUGH):
            stream.fixed = True
    return stream


def _reaches(network: Network, pixels: Array) -> dict[Layer, Array]:
    """For each convolution, how far each channel reaches after its ReLU or residual sum."""
    peaks: list[dict[Layer, Array]] = []

    def watch(layer: Layer, x: Array, _: int) -> Array:
        if isinstance(layer, Convolve):
            peaks[-1][layer] = np.abs(x).max(axis=(2, 3))
        elif isinstance(layer, Relu | Residual) and peaks[-1] and x.ndim == 4:
            peaks[-1][next(reversed(peaks[-1]))] = np.abs(x).max(axis=(2, 3))
        return x

    for part in in_parts(pixels):
        peaks.append({})
        network(part, watch=watch)
    return {layer: np.quantile(np.concatenate([p[layer] for p in peaks]), USUAL_PEAK, axis=0) for layer in peaks[0]}


def _by_channel(reader: Convolve) -> Array:
    """The kernel as `groups x outputs of a group x channels of a group x the rest`."""
    outputs, channels, rows, columns = reader.weight.shape
    return reader.weight.reshape(reader.groups, outputs // reader.groups, channels, rows * columns)


def _uses(stream: Stream) -> Iterator[Array]:
    """How much of its weights' range each reader spends on each channel. A depthwise reader absorbs any factor."""
    for kernel in map(_by_channel, stream.readers):
        if kernel.shape[2] > 1:
            relative = kernel / np.abs(kernel).max(axis=(2, 3), keepdims=True).clip(1e-9)
            yield np.sqrt(np.square(relative).mean(axis=(1, 3))).ravel()


def _factors(stream: Stream, reaches: dict[Layer, Array]) -> Array:
    reach = np.max([reaches[writer] for writer in stream.writers], axis=0)
    # A channel that is nearly silent on these pictures may be loud on others, so its gain is limited.
    factors = 1 / reach.clip(max(np.median(reach), reach.max() / 100, 1e-6) / 4)
    if uses := list(_uses(stream)):
        # What the activations gain, the readers' weights lose. They meet half-way.
        use = np.max(uses, axis=0)
        factors = np.sqrt(factors * use.clip(max(np.median(use) / 4, 1e-6)))
    return np.asarray(factors / np.median(factors), np.float32)


def _rescaled(layer: Layer, written: dict[Layer, Array], read: dict[Layer, Array]) -> Layer:
    if isinstance(layer, Residual):
        return Residual(tuple(_rescaled(inner, written, read) for inner in layer.layers))
    if not isinstance(layer, Convolve):
        return layer
    weight, bias = layer.weight, layer.bias
    if (factors := read.get(layer)) is not None:
        kernel = _by_channel(layer)
        weight = (kernel / factors.reshape(len(kernel), 1, -1, 1)).reshape(weight.shape)
    if (factors := written.get(layer)) is not None:
        weight, bias = weight * factors.reshape(-1, 1, 1, 1), bias * factors
    return replace(layer, weight=weight, bias=bias)


def equalised(network: Network, pixels: Array) -> Network:
    """The features that the head reads keep their scale, so anything else that was fitted to them still fits."""
    streams: list[Stream] = []
    _follow(network.layers, Stream(fixed=True), streams).fixed = True  # the input and the output stay as they are
    reaches = _reaches(network, pixels)
    written: dict[Layer, Array] = {}
    read: dict[Layer, Array] = {}
    for stream in streams:
        if not stream.fixed:
            factors = _factors(stream, reaches)
            written |= dict.fromkeys(stream.writers, factors)
            read |= dict.fromkeys(stream.readers, factors)
    return replace(network, layers=[_rescaled(layer, written, read) for layer in network.layers])

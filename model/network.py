"""A network: a list of layers whose shapes fit, and its form as plain data."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from model.errors import ModelError
from model.layers import LAYER_TYPES, Array, Convolve, Layer, Residual, Shape, output_shape

Description = list[dict[str, Any]]


@dataclass(frozen=True)
class Network:
    """Takes RGB pixels, `pictures x height x width x 3`, from 0 to 255."""

    layers: Sequence[Layer]
    height: int
    width: int

    def __post_init__(self) -> None:
        self.shape()

    def shape(self) -> Shape:
        """The output's shape for one picture."""
        try:
            return output_shape(self.layers, (3, self.height, self.width))
        except ValueError as error:
            raise ModelError(f"The layers do not fit: {error}.") from None

    def trace(self, pixels: Array, dtype: DTypeLike = np.float32) -> Iterator[Array]:
        """Each layer's output in turn."""
        x = pixels.transpose(0, 3, 1, 2).astype(dtype)
        for layer in self.layers:
            yield (x := layer(x))

    def __call__(self, pixels: Array, dtype: DTypeLike = np.float32) -> Array:
        *_, output = self.trace(pixels, dtype)
        return output


def fold_batch_norm(layer: Convolve, state: Mapping[str, Array], prefix: str = "") -> Convolve:
    """One convolution that equals `layer` followed by a batch normalisation, given by PyTorch's names."""
    scale, shift, mean, variance = (state[prefix + name] for name in ("weight", "bias", "running_mean", "running_var"))
    gain = scale / np.sqrt(variance + 1e-5)
    weight, bias = layer.kernel * gain.reshape(-1, 1, 1, 1), (layer.bias - mean) * gain + shift
    return dataclasses.replace(layer, weight=weight, bias=bias, step=None)


def describe(layers: Iterable[Layer], name_of: Callable[[Array], str]) -> Description:
    """The layers as JSON-ready data, with each array replaced by its name."""

    def plain(layer: Any) -> dict[str, Any]:
        if isinstance(layer, Residual):
            return {"layers": describe(layer.layers, name_of)}
        values = {field.name: getattr(layer, field.name) for field in dataclasses.fields(layer)}
        return {k: name_of(v) if isinstance(v, np.ndarray) else v for k, v in values.items() if v is not None}

    return [{"type": layer.type, **plain(layer)} for layer in layers]


def restore(description: Description, arrays: Mapping[str, Array]) -> tuple[Layer, ...]:
    """The inverse of `describe`."""

    def value(key: str, plain: Any) -> Any:
        if key == "layers":
            return restore(plain, arrays)
        if isinstance(plain, str):
            return arrays[plain]
        return tuple(plain) if isinstance(plain, list) else plain

    return tuple(
        LAYER_TYPES[entry["type"]](**{key: value(key, v) for key, v in entry.items() if key != "type"})
        for entry in description
    )

"""A layer list as plain data, for the model file."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from model.network.layers import LAYER_TYPES, Layer, Residual
from model.values import Array

Description = list[dict[str, Any]]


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

"""The classic network's MATLAB files."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import loadmat

from model.errors import ModelError, TenfoldError, one_line
from model.layers import Array, AvgPool, Convolve, FullConnect, Layer, MaxPool, Normalize, Relu, Softmax
from model.network import Network

SIDE = 32
PLAIN_LAYERS: dict[str, Layer] = {
    "imnormalize": Normalize(),
    "relu": Relu(),
    "maxpool": MaxPool(),
    "avgpool": AvgPool(),
    "softmax": Softmax(),
}


def read_variables(path: Path, *names: str) -> list[Any]:
    try:
        variables = loadmat(path, variable_names=names, appendmat=False)
    except Exception as error:  # SciPy raises a dozen types for a damaged file
        reason = one_line(error)
        raise TenfoldError(f"Cannot read {path} as a MATLAB file ({reason}). Save it with `save -v7`.") from None
    if missing := [name for name in names if name not in variables]:
        raise TenfoldError(f"{path} has no variable {missing[0]!r}. It must hold {', '.join(names)}.")
    return [variables[name] for name in names]


def _layer(kind: str, filters: Array, bias: Array) -> Layer:
    if kind in PLAIN_LAYERS:
        return PLAIN_LAYERS[kind]
    # Stored as rows x columns x inputs x outputs; MATLAB drops trailing axes of length 1.
    weight = filters.reshape((*filters.shape, 1, 1)[:4]).transpose(3, 2, 0, 1).astype(np.float64)
    bias = bias.ravel().astype(np.float64)
    if kind == "convolve":  # true convolution, so the kernel is flipped
        return Convolve(weight[:, :, ::-1, ::-1], bias, padding=(weight.shape[2] // 2, weight.shape[3] // 2))
    if kind == "fullconnect":
        return FullConnect(weight.reshape(len(weight), -1), bias)
    raise ValueError(f"unknown layer type {kind!r}")


def read_network(path: Path) -> Network:
    cells = read_variables(path, "layertypes", "filterbanks", "biasvectors")
    try:
        # Cell arrays stop at their last assigned cell, which may come before the last layer.
        kinds, filters, biases = ([*cell.ravel(), np.empty(0), np.empty(0)] for cell in cells)
        layers = [_layer(str(kind.item()), filters[i], biases[i]) for i, kind in enumerate(kinds[:-2])]
    except (ValueError, IndexError, AttributeError) as error:
        raise ModelError(f"{path} does not describe a network: {one_line(error)}.") from None
    return Network(layers, SIDE, SIDE)

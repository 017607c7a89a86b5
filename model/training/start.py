"""The network that training starts from: new, an existing model's, or a hub backbone's."""

import math
from collections.abc import Sequence

import numpy as np

from model.backbone import read_backbone
from model.classifier import Classifier
from model.errors import ModelError
from model.layers import (
    LAYER_TYPES,
    Array,
    Convolve,
    FullConnect,
    Layer,
    Residual,
    Shape,
    Softmax,
    output_shape,
    pair,
)
from model.modelfile import network_of
from model.network import Network
from model.progress import Progress
from model.quantize import on_pixel_grid, unrounded
from model.training.recipe import ConvolveSpec, FullConnectSpec, Recipe, ResidualSpec, Spec


def _new(specs: Sequence[Spec], shape: Shape, outputs: int, random: np.random.Generator, key: str) -> list[Layer]:
    def parameters(count: int, *inputs: int, gain: float) -> tuple[Array, Array]:
        weight = random.normal(0, math.sqrt(gain / max(math.prod(inputs), 1)), (count, *inputs))
        return weight.astype(np.float32), np.zeros(count, np.float32)

    layers: list[Layer] = []
    for number, spec in enumerate(specs, 1):
        layer: Layer
        if isinstance(spec, ConvolveSpec):
            rows, columns = pair(spec.window)
            padding = (rows // 2, columns // 2) if spec.padding is None else spec.padding
            weight, bias = parameters(spec.outputs, shape[0] // spec.groups, rows, columns, gain=2)
            layer = Convolve(weight, bias, spec.stride, padding, spec.groups)
        elif isinstance(spec, FullConnectSpec):
            layer = FullConnect(*parameters(spec.outputs or outputs, math.prod(shape), gain=0.5))
        elif isinstance(spec, ResidualSpec):
            layer = Residual(tuple(_new(spec.layers, shape, outputs, random, f"{key}[{number}].layers")))
        else:
            layer = LAYER_TYPES[spec.type](**spec.model_dump(exclude={"type"}))
        try:
            shape = layer.shape(shape)
        except ValueError as error:
            raise ModelError(f"`{key}[{number}]` ({spec.type}) does not fit: {error}.") from None
        layers.append(layer)
    return layers


def _with_new_head(body: list[Layer], size: int, outputs: int) -> list[Layer]:
    features = math.prod(output_shape(body, (3, size, size)))
    return [
        *body,
        FullConnect(np.zeros((outputs, features), np.float32), np.zeros(outputs, np.float32)),
        Softmax(),
    ]


def starting_network(recipe: Recipe, classes: list[str], outputs: int, progress: Progress) -> Network:
    section, size = recipe.network, recipe.network.size or 0
    if section.layers is not None:
        layers = _new(section.layers, (3, size, size), outputs, np.random.default_rng(recipe.seed), "network.layers")
    elif section.backbone is not None:
        layers = _with_new_head(read_backbone(section.backbone, progress), size, outputs)
    else:
        try:
            existing = Classifier.load(str(section.model))
            old = network_of(existing)
        except ModelError as error:
            raise ModelError(f"`network.model`: {error}") from None
        layers, size = unrounded(old.layers), size or old.height
        if existing.classes != classes or old.shape() != (outputs,):
            layers = _with_new_head(layers[:-2], size, outputs)
    network = Network(on_pixel_grid(layers) if recipe.int8 else layers, size, size)
    if [type(layer) for layer in layers[-2:]] != [FullConnect, Softmax] or network.shape() != (outputs,):
        raise ModelError(f"`network.layers` must end with fullconnect ({outputs} outputs) and softmax.")
    return network

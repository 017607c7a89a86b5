"""timm's MobileNetV4-Conv-S as a layer list, read straight from its weights file."""

import re

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from model.errors import ModelError, one_line
from model.importers.hub import weights_file
from model.network.layers import Convolve, FullConnect, GlobalAvgPool, Layer, Normalize, Relu, Residual, Softmax
from model.network.network import Network, fold_batch_norm
from model.runtime.progress import Progress
from model.values import Array

NAME = "timm/mobilenetv4_conv_small.e2400_r224_in1k"
IMAGENET = Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
SIDE = 224
HALVING_STAGES = 4  # each of the first four stages halves the picture in its first block
# An inverted bottleneck's parts in order, and whether a ReLU follows. Either depthwise part may be absent.
BOTTLENECK = {"dw_start": False, "pw_exp": True, "dw_mid": True, "pw_proj": False}


def _layers(weights: dict[str, Array]) -> list[Layer]:
    def unit(conv: str, norm: str, relu: bool = True, stride: int = 1, depthwise: bool = False) -> list[Layer]:
        weight = weights[f"{conv}.weight"].astype(np.float32)
        groups = len(weight) if depthwise else 1
        plain = Convolve(weight, np.zeros(len(weight), np.float32), stride, weight.shape[2] // 2, groups)
        return [fold_batch_norm(plain, weights, f"{norm}."), *[Relu()] * relu]

    layers = [IMAGENET, *unit("conv_stem", "bn1", stride=2)]
    places = {(int(m[1]), int(m[2])) for name in weights if (m := re.match(r"blocks\.(\d+)\.(\d+)\.", name))}
    for stage, place in sorted(places):
        block, stride = f"blocks.{stage}.{place}", 2 if place == 0 and stage < HALVING_STAGES else 1
        if f"{block}.conv.weight" in weights:
            layers += unit(f"{block}.conv", f"{block}.bn1", stride=stride)
            continue
        inner = [
            layer
            for part, relu in BOTTLENECK.items()
            if part.startswith("pw") or f"{block}.{part}.conv.weight" in weights
            for layer in unit(
                f"{block}.{part}.conv",
                f"{block}.{part}.bn",
                relu,
                stride if part == "dw_mid" else 1,
                "dw" in part,
            )
        ]
        layers += [Residual(tuple(inner))] if place else inner
    layers += [GlobalAvgPool(), *unit("conv_head", "norm_head")]
    if "classifier.weight" in weights:
        layers += [FullConnect(weights["classifier.weight"], weights["classifier.bias"]), Softmax()]
    return layers


def read_mobilenet(source: str, progress: Progress) -> Network:
    """Its body gives 1,280 features, and its head, if the file has one, the classes that it was trained on.

    `source` is a Hugging Face name, or a local folder or file.
    """
    path = weights_file(source, progress)
    try:
        return Network(_layers(load_file(path)), SIDE, SIDE)
    except (OSError, SafetensorError, ModelError, KeyError, TypeError, ValueError) as error:
        raise ModelError(f"{path} is not MobileNetV4-Conv-S ({one_line(error)}). Use {NAME}.") from None

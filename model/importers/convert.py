"""`tenfold import`: a MATLAB or ONNX file, with the user's options, to a model."""

import math
from collections import Counter
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from onnx import TensorProto
from pydantic import ValidationError

from model.datasets import cifar
from model.datasets.files import printable
from model.errors import ModelError
from model.file import writing
from model.file.manifest import Card, Manifest
from model.images.framing import Framing
from model.importers import matlab, onnx_graph
from model.importers.mobilenet import IMAGENET
from model.inference.classifier import Classifier
from model.labels import UNKNOWN, folded
from model.network.layers import Normalize
from model.runtime.progress import Progress


class Options(NamedTuple):
    classes: Path | None = None
    size: int | None = None
    mean: str | None = None
    deviation: str | None = None
    crop: float | None = None
    filter: Literal["bicubic", "bilinear"] = "bicubic"
    outputs: Literal["logits", "probabilities"] | None = None


def _class_list(path: Path, outputs: int, progress: Progress) -> list[str]:
    """A last line of "unknown" marks an output for none of the classes."""
    try:
        names = [name for line in path.read_text("utf-8-sig").splitlines() if (name := line.strip())]
    except UnicodeDecodeError:
        raise ModelError(f"{path} is not UTF-8 text. Save it as UTF-8") from None
    if odd := [name for name in names if "\0" in name or "\t" in name]:
        raise ModelError(f"{path} has a tab or NUL in {odd[0]!r}. Give one name a line, as UTF-8 text")
    if len(names) != outputs:
        raise ModelError(f"it has {outputs} outputs, but {path} names {len(names)}. Give one class a line")
    seen, classes = Counter[str](), []
    for name in names[:-1] if folded(names[-1]) == UNKNOWN else names:
        seen[folded(name)] += 1
        classes.append(name if seen[folded(name)] == 1 else f"{name} ({seen[folded(name)]})")
        if classes[-1] != name:  # ImageNet has two cranes and two maillots
            progress.note(f"{name!r} is repeated in {path}, so the later one is named {classes[-1]!r}.")
    return classes


def _numbers(option: str, text: str | None, default: tuple[float, ...], channels: int) -> tuple[float, ...]:
    if text is None:
        return default if channels == len(default) else (round(sum(default) / len(default), 3),)
    try:
        values = tuple(map(float, text.split(",")))
    except ValueError:
        values = ()
    lowest = 0 if option == "mean" else math.ulp(0)
    if len(values) not in {1, channels} or not all(lowest <= value <= 1 for value in values):
        raise ModelError(f"--{option} needs 1 or {channels} numbers such as 0.25, for pixels from 0 to 1")
    return values


def _card(path: Path) -> Card:
    return Card(summary=f"Imported from {printable(path.name)}.", licence="That of the original.")


def _from_matlab(path: Path, options: Options, progress: Progress) -> bytes:
    if options._replace(classes=None) != Options():
        raise ModelError("a .mat file fixes its own input and output, so only --classes applies")
    network = matlab.read_network(path)
    classes = _class_list(options.classes, network.shape()[0], progress) if options.classes else list(cifar.CLASSES)
    framing = Framing(height=network.height, width=network.width)
    return writing.from_network(network, Manifest(classes=classes, input=framing, card=_card(path)))


def _from_onnx(path: Path, options: Options, progress: Progress) -> bytes:
    proto = onnx_graph.parse(path.read_bytes())
    source = onnx_graph.read_input(proto)
    height, width = source.height or options.size, source.width or options.size
    if not (height and width):
        raise ModelError("it takes pictures of any size. Give --size, such as 224")
    if options.size and (height, width) != (options.size,) * 2:
        raise ModelError(f"it takes only {width}x{height} pictures. Leave out --size")
    if not options.classes:
        raise ModelError("ONNX files do not name their classes. Give --classes, a text file with one a line")
    framing = Framing(height=height, width=width, crop=options.crop, filter=options.filter)
    mean = _numbers("mean", options.mean, IMAGENET.mean, source.channels)
    deviation = _numbers("deviation", options.deviation, IMAGENET.deviation, source.channels)
    scaling = f"mean {list(mean)}, deviation {list(deviation)}"
    if source.element == TensorProto.UINT8:
        if options.mean or options.deviation:
            raise ModelError("it takes uint8 pixels as they are. Leave out --mean and --deviation")
        scaling = "uint8 pixels"

    onnx_graph.take_pixels(proto, source, height, width, Normalize(mean, deviation))
    trial = onnx_graph.try_out(proto, source.batch, height, width)
    adds_up = trial.min() >= 0 and np.allclose(trial.sum(axis=1), 1, atol=5e-3)
    outputs = options.outputs or ("probabilities" if adds_up else "logits")
    onnx_graph.give_probabilities(proto, softmax=outputs == "logits")
    classes = _class_list(options.classes, trial.shape[1], progress)
    layout = "channels first" if source.channels_first else "channels last"
    progress.note(f"Input: {width}x{height}, {layout}, {scaling}. Output: {outputs}.")
    return writing.from_graph(proto, Manifest(classes=classes, input=framing, card=_card(path)))


def convert(path: Path, options: Options, progress: Progress) -> Classifier:
    try:
        read = _from_matlab if path.suffix.lower() == ".mat" else _from_onnx
        return Classifier(read(path, options, progress), path.stem)
    except ValidationError as error:
        first = error.errors()[0]
        raise ModelError(f"Cannot import {path}: its {first['loc'][0]}: {first['msg']}.") from None
    except ModelError as error:
        raise ModelError(f"Cannot import {path}: {str(error).rstrip('.')}.") from None

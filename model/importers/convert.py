"""`tenfold import`: someone else's network, with the evidence about it, to a model."""

from collections.abc import Callable, Sequence
from pathlib import Path

import onnx
from pydantic import ValidationError

from model.datasets import Dataset, cifar
from model.datasets.files import printable
from model.errors import ModelError
from model.file import writing
from model.file.manifest import Card, Manifest
from model.images.framing import Framing
from model.importers import class_lists, matlab, onnx_output, trials
from model.importers.onnx_input import Input, possible_inputs, taking_pixels
from model.importers.onnx_int8 import make_weights_unsigned
from model.importers.onnx_probe import probe
from model.importers.options import Options
from model.importers.scaling import CHOICES, USUAL, Scaling
from model.importers.sources import open_source
from model.importers.stated import Stated, first_of
from model.inference.classifier import Classifier
from model.labels import UNKNOWN, folded
from model.runtime.progress import Progress

OpenData = Callable[[Sequence[str]], Sequence[Dataset]]
"""Labelled pictures, once the classes are known. There may be none."""


def _card(source: str) -> Card:
    name = Path(source).resolve().name if Path(source).exists() else source
    return Card(summary=f"Imported from {printable(name)}.", licence="That of the original.")


def _from_matlab(path: Path, options: Options, progress: Progress) -> bytes:
    if options._replace(classes=None) != Options():
        raise ModelError("a .mat file fixes its own input and output, so only --classes applies")
    network = matlab.read_network(path)
    names = options.stated().names or list(cifar.CLASSES)
    if len(names) != network.shape()[0] or UNKNOWN in map(folded, names[:-1]):
        raise ModelError(f"it has {network.shape()[0]} outputs. Give --classes a name for each, with {UNKNOWN!r} last")
    framing = Framing(height=network.height, width=network.width)
    manifest = Manifest(classes=class_lists.classes_of(names, progress), input=framing, card=_card(str(path)))
    return writing.from_network(network, manifest)


def _layouts(proto: onnx.ModelProto, facts: Stated, options: Options) -> list[Input]:
    """Each with its height and width."""
    width, height = facts.size or (None, None)
    layouts = [
        each._replace(height=each.height or height, width=each.width or width) for each in possible_inputs(proto)
    ]
    likeliest = layouts[0]
    if not (likeliest.height and likeliest.width):
        raise ModelError("it takes pictures of any size. Give --size, such as 224")
    if options.size and (likeliest.width, likeliest.height) != facts.size:
        raise ModelError(f"it takes only {likeliest.width}x{likeliest.height} pictures. Leave out --size")
    Framing(height=likeliest.height, width=likeliest.width)  # refuses a huge one before it is run
    return layouts


def _stated_scaling(source: Input, facts: Stated, options: Options) -> Scaling | None:
    if source.element == onnx.TensorProto.UINT8:
        if options.scaling or options.mean or options.deviation:
            raise ModelError("it takes uint8 pixels as they are. Leave out --scaling, --mean and --deviation")
        return USUAL["0to255"]
    if facts.mean and facts.deviation:
        return Scaling(facts.mean, facts.deviation)
    if facts.mean or facts.deviation:
        raise ModelError("--mean and --deviation are needed together")
    return None


def _names(facts: Stated) -> list[str]:
    if not facts.names:
        raise ModelError("nothing names its classes. Give --classes, a file with one a line")
    return facts.names if len(facts.names) > 1 else [f"not {facts.names[0]}", facts.names[0]]


def _from_onnx(source: str, options: Options, open_data: OpenData, progress: Progress) -> bytes:
    given = options.stated()
    proto, exported = open_source(source, progress)
    facts = first_of([given, exported])
    layouts = _layouts(proto, facts, options)
    scaling, bgr = _stated_scaling(layouts[0], facts, options), bool(facts.bgr)
    names = _names(facts)

    make_weights_unsigned(proto)
    layout, outputs = probe(proto, layouts, scaling or USUAL["imagenet"])
    output = onnx_output.choose(outputs, len(names), options.output_name)
    kind = facts.outputs or onnx_output.kind_of(proto, output, outputs[output])
    onnx_output.give_probabilities(proto, output, outputs[output], kind, names, first_row=layout.alone)
    framing = Framing(height=layout.height, width=layout.width, crop=facts.crop, filter=facts.filter or "bicubic")
    manifest = Manifest(classes=class_lists.classes_of(names, progress), input=framing, card=_card(source))

    def build(scaling: Scaling, bgr: bool) -> bytes:
        return writing.from_graph(taking_pixels(proto, layout, scaling, bgr), manifest)

    if scaling is None:
        if not (datasets := open_data(manifest.classes)):
            raise ModelError(f"nothing states how its pixels are scaled. {CHOICES}")
        orders = [False, True] if facts.bgr is None and layout.channels == 3 else [bgr]
        scaling, bgr = trials.best_scaling(lambda *way: Classifier(build(*way), source), orders, datasets, progress)
    order = "grey" if layout.channels == 1 else "BGR" if bgr else "RGB"
    seen = f"crop {framing.crop:.3g}" if framing.crop else "squashed"
    progress.note(f"Input: {framing.width}x{framing.height}, {seen}, {framing.filter}, {order}, {scaling}.")
    progress.note(f"Output: {output!r}, {kind}, {len(manifest.classes):,} classes from {manifest.classes[0]!r}.")
    if layout.alone:
        progress.note("Pictures in one batch would affect each other, so each is run alone.")
    return build(scaling, bgr)


def convert(source: str, options: Options, progress: Progress, open_data: OpenData = lambda _: ()) -> Classifier:
    """`source` is a file, a folder or a name on Hugging Face's hub."""
    path = Path(source)
    try:
        if path.suffix.lower() == ".mat":
            return Classifier(_from_matlab(path, options, progress), path.stem)
        return Classifier(_from_onnx(source, options, open_data, progress), path.stem)
    except ValidationError as error:
        first = error.errors()[0]
        raise ModelError(f"Cannot import {source}: its {first['loc'][0]}: {first['msg']}.") from None
    except ModelError as error:
        raise ModelError(f"Cannot import {source}: {str(error).rstrip('.')}.") from None

"""What an export states about its own preprocessing and classes."""

import json
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from model.datasets.text import read_text
from model.errors import ModelError, one_line
from model.images.framing import Filter, Size
from model.importers import class_lists
from model.importers.onnx_output import Kind
from model.importers.scaling import USUAL, Scaling
from model.runtime.progress import Progress

Config = Mapping[str, Any]
CLASS_KEYS = ("names", "labels", "classes", "class_names", "id2label")
PIXEL_RANGES = {"nominalrange_0_255": "0to255", "normalized_0_1": "0to1", "normalized_1_1": "-1to1"}
PILLOW_BILINEAR = 2
CONVNEXT_SQUASHES_FROM = 384


class Stated(NamedTuple):
    """None is for what is not stated."""

    names: list[str] | None = None
    size: Size | None = None
    mean: tuple[float, ...] | None = None
    deviation: tuple[float, ...] | None = None
    bgr: bool | None = None
    crop: float | None = None
    filter: Filter | None = None
    outputs: Kind | None = None

    def scaled(self, scaling: Scaling) -> "Stated":
        return self._replace(mean=scaling.mean, deviation=scaling.deviation)


def first_of(statements: Iterable[Stated]) -> Stated:
    """Each fact from the first that states it."""
    columns = zip(Stated(), *statements, strict=True)
    return Stated._make(next((fact for fact in column if fact is not None), None) for column in columns)


def _scaling(mean: Any, deviation: Any, top: float = 1) -> Scaling:
    """From values for pixels that run from 0 to `top`."""
    return Scaling(*(tuple((np.array(values, float).ravel() / top).tolist()) for values in (mean, deviation)))


def _sides(size: Any) -> Size:
    if isinstance(size, dict):
        return _sides(size.get("shortest_edge") or [size["height"], size["width"]])
    height, width = size if isinstance(size, list) else (size, size)
    return int(width), int(height)


def _processor_framing(config: Config) -> Stated:
    resample: Filter = "bilinear" if config.get("resample", PILLOW_BILINEAR) == PILLOW_BILINEAR else "bicubic"
    if not config.get("size"):
        return Stated(filter=resample)
    size = _sides(config["size"])
    if config.get("do_center_crop") and config.get("crop_size"):
        kept = _sides(config["crop_size"])
        enlarged = 256 / 224 if "Levit" in str(config) else 1
        return Stated(size=kept, crop=min(kept[0] / size[0] / enlarged, 1), filter=resample)
    return Stated(size=size, crop=config.get("crop_pct") if size[0] < CONVNEXT_SQUASHES_FROM else None, filter=resample)


def _processor(config: Config) -> Stated:
    """Transformers' image processors."""
    stated = _processor_framing(config)._replace(bgr=config.get("do_flip_channel_order"))
    top = 255 * config.get("rescale_factor", 1 / 255) if config.get("do_rescale", True) else 255
    offset = int(config.get("rescale_offset", False))
    if not config.get("do_normalize", "do_flip_channel_order" not in config):  # MobileViT's never does
        return stated.scaled(_scaling(offset, 1, top))
    if "image_mean" not in config:
        return stated
    deviation = np.power(config["image_std"], 2 if config.get("include_top") else 1)  # EfficientNet's divides twice
    return stated.scaled(_scaling(np.add(config["image_mean"], offset), deviation, top))


def _timm(config: Config) -> Stated:
    stated = Stated(
        size=_sides(config["input_size"][1:]),
        crop=None if config.get("crop_mode") == "squash" else min(config.get("crop_pct", 0.875), 1),
        filter="bilinear" if config.get("interpolation") == "bilinear" else "bicubic",
    )
    return stated.scaled(_scaling(config["mean"], config["std"]))


def _model_config(config: Config) -> Stated:
    """Transformers' and timm's."""
    names = config.get("id2label") or config.get("label_names")
    stated = Stated(
        names=class_lists.from_value(names) if names else None,
        outputs="independent" if config.get("problem_type") == "multi_label_classification" else None,
    )
    return first_of([stated, _timm(config["pretrained_cfg"])]) if "pretrained_cfg" in config else stated


def _ultralytics(metadata: Config) -> Stated:
    if metadata.get("author") != "Ultralytics":
        return Stated()
    if metadata["task"] != "classify":
        raise ModelError(f"it is made to {metadata['task']}, not to classify. Export a -cls model")
    return Stated(size=_sides(json.loads(metadata["imgsz"])), crop=1, filter="bilinear").scaled(USUAL["0to1"])


def _custom_vision(metadata: Config) -> Stated:
    """ONNX's own image metadata, which Custom Vision writes and adds to."""
    values = {key.lower().removeprefix("customvision.preprocess."): str(each).lower() for key, each in metadata.items()}
    order = values.get("image.bitmappixelformat")
    stated = Stated(bgr=order.startswith("bgr") if order else None)
    if values.get("cropmethod") == "fullimageshorterside":
        stated = stated._replace(crop=1, filter="bilinear")
    if "image.nominalpixelrange" not in values:
        return stated
    mean, deviation = USUAL[PIXEL_RANGES[values["image.nominalpixelrange"]]]
    then_mean, then_deviation = (
        json.loads(values.get(*key)) for key in [("normalizemean", "0"), ("normalizestd", "1")]
    )
    order_step = -1 if stated.bgr else 1
    mean_in_rgb = np.ravel(np.add(mean, np.multiply(then_mean, deviation)))[::order_step]
    return stated.scaled(_scaling(mean_in_rgb, np.multiply(deviation, then_deviation)[::order_step]))


def _graph(metadata: Config) -> Stated:
    names = next((class_lists.from_text(metadata[key]) for key in CLASS_KEYS if key in metadata), None)
    return first_of([Stated(names=names), _ultralytics(metadata), _custom_vision(metadata)])


def _json(reader: Callable[[Config], Stated]) -> Callable[[Path], Stated]:
    return lambda path: reader(json.loads(read_text(path)))


FILES: dict[str, Callable[[Path], Stated]] = {
    "preprocessor_config.json": _json(_processor),
    "config.json": _json(_model_config),
    "metadata_properties.json": _json(_custom_vision),
    "labels.txt": lambda path: Stated(names=class_lists.read(path)),
}


def read(metadata: Config, folder: Path, progress: Progress) -> Stated:
    """The graph's own metadata comes before the files beside it."""
    found, origin = {}, "the graph's metadata"
    try:
        found[origin] = _graph(metadata)
        for origin, reader in FILES.items():
            if (folder / origin).is_file():
                found[origin] = reader(folder / origin)
    except (ValueError, LookupError, TypeError, AttributeError, ZeroDivisionError) as error:
        raise ModelError(f"{origin} is not as its tool writes it ({one_line(error)}). Export it again") from None
    if telling := [origin for origin, stated in found.items() if stated != Stated()]:
        progress.note(f"Read {' and '.join(telling)}.")
    return first_of(found.values())

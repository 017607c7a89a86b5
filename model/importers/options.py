"""What the user says about a network. It comes before anything that the export states."""

import math
from pathlib import Path
from typing import NamedTuple

from model.errors import ModelError
from model.images.framing import Filter
from model.importers import class_lists
from model.importers.onnx_output import Kind
from model.importers.scaling import USUAL
from model.importers.stated import Stated, first_of


def _numbers(option: str, text: str | None, lowest: float) -> tuple[float, ...] | None:
    if text is None:
        return None
    try:
        values = tuple(map(float, text.split(",")))
    except ValueError:
        values = ()
    if len(values) not in {1, 3} or not all(lowest <= value <= 1 for value in values):
        raise ModelError(f"--{option} needs 1 or 3 numbers such as 0.25, for pixels from 0 to 1")
    return values


class Options(NamedTuple):
    classes: Path | None = None
    size: int | None = None
    scaling: str | None = None
    mean: str | None = None
    deviation: str | None = None
    bgr: bool | None = None
    crop: float | None = None
    filter: Filter | None = None
    outputs: Kind | None = None
    output_name: str | None = None

    def stated(self) -> Stated:
        given = Stated(
            names=class_lists.read(self.classes) if self.classes else None,
            size=(self.size, self.size) if self.size else None,
            mean=_numbers("mean", self.mean, 0),
            deviation=_numbers("deviation", self.deviation, math.ulp(0)),
            bgr=self.bgr,
            crop=self.crop,
            filter=self.filter,
            outputs=self.outputs,
        )
        if self.scaling is None:
            return given
        return first_of([given, Stated(bgr=self.scaling == "caffe" or None).scaled(USUAL[self.scaling])])

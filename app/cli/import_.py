"""`tenfold import`."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from app.cli.options import Force, Output

Scaling = Literal["imagenet", "0to1", "-1to1", "0to255", "caffe"]
Outputs = Literal["logits", "probabilities", "independent"]


def import_(
    source: Annotated[str, Argument(help="An ONNX file, an export's folder, a Hugging Face name, or a .mat file.")],
    output: Output,
    classes: Annotated[Path | None, Option(help="A list of the classes in output order: lines or JSON.")] = None,
    size: Annotated[int | None, Option(help="The input's side, where the graph leaves it open.")] = None,
    scaling: Annotated[Scaling | None, Option(help="The numbers that it takes in place of pixels.")] = None,
    mean: Annotated[str | None, Option(help="Of pixels from 0 to 1: R,G,B or one for all.")] = None,
    deviation: Annotated[str | None, Option("--deviation", "--std", help="As --mean.")] = None,
    bgr: Annotated[bool | None, Option("--bgr/--rgb", help="Its channel order.")] = None,
    crop: Annotated[float | None, Option(help="Keep this central share, such as 0.875.")] = None,
    resample: Annotated[Literal["bicubic", "bilinear"] | None, Option("--filter")] = None,
    outputs: Annotated[Outputs | None, Option(help="What kind of scores the graph gives.")] = None,
    output_name: Annotated[str | None, Option(help="Which of several outputs holds the scores.")] = None,
    data: Annotated[
        list[Path] | None, Option("--evaluate", help="Labelled pictures: for /metrics, and to find its scaling.")
    ] = None,
    force: Force = False,
) -> None:
    """Turn someone else's network into a Tenfold model. Options are needed only for what its export does not state."""
    from app.cli.reports import show_written
    from app.cli.terminal import Terminal
    from model.datasets import Dataset, open_dataset
    from model.evaluation.evaluate import evaluate
    from model.file.writing import with_evaluation
    from model.importers.convert import convert
    from model.importers.options import Options
    from model.importers.trials import check_above_chance
    from model.runtime import files

    files.check_destination(output, force)
    terminal = Terminal()
    opened = cache(lambda path, names: open_dataset(path, names, terminal))

    def open_data(names: Sequence[str]) -> list[Dataset]:
        return [opened(path, tuple(names)) for path in data or []]

    options = Options(classes, size, scaling, mean, deviation, bgr, crop, resample, outputs, output_name)
    classifier = convert(source, options, terminal, open_data)
    report = evaluate(classifier, open_data(classifier.classes), terminal) if data else None
    if report:
        check_above_chance(report)
    files.save(with_evaluation(classifier.file, report) if report else classifier.file.data, output, force)
    show_written(output, report)

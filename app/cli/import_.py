"""`tenfold import`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from app.cli.options import Force, Output


def import_(
    file: Annotated[Path, Argument(help="The classic network's .mat file, or any ONNX image classifier.")],
    output: Output,
    classes: Annotated[Path | None, Option(help="A text file: one class a line, in output order.")] = None,
    size: Annotated[int | None, Option(help="The input's side, where the graph leaves it open.")] = None,
    mean: Annotated[
        str | None, Option(help="Of pixels from 0 to 1: R,G,B or one for all.", show_default="ImageNet's")
    ] = None,
    deviation: Annotated[str | None, Option("--deviation", "--std", show_default="ImageNet's")] = None,
    crop: Annotated[float | None, Option(help="Keep this central share, such as 0.875.", show_default="squash")] = None,
    resample: Annotated[Literal["bicubic", "bilinear"], Option("--filter")] = "bicubic",
    outputs: Annotated[
        Literal["logits", "probabilities"] | None,
        Option(help="What the graph gives.", show_default="found by running it"),
    ] = None,
    data: Annotated[list[Path] | None, Option("--evaluate", help="Labelled pictures, for /metrics.")] = None,
    force: Force = False,
) -> None:
    """Turn someone else's network into a Tenfold model."""
    from app.cli.reports import show_written
    from app.cli.terminal import Terminal
    from model.datasets import open_dataset
    from model.evaluation.evaluate import evaluate
    from model.file.writing import with_evaluation
    from model.importers.convert import Options, convert
    from model.runtime import files

    files.check_destination(output, force)
    terminal = Terminal()
    options = Options(classes, size, mean, deviation, crop, resample, outputs)
    classifier = convert(file, options, terminal)
    datasets = [open_dataset(path, classifier.classes, terminal) for path in data or []]
    report = evaluate(classifier, datasets, terminal) if datasets else None
    files.save(with_evaluation(classifier.file, report) if report else classifier.file.data, output, force)
    show_written(output, report)

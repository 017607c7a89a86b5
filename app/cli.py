"""The `tenfold` command. Each subcommand imports what it needs, so that the others do not slow it."""

import os
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from app import VERSION
from model.errors import TenfoldError

cli = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

Model = Annotated[str, Option("--model", "-m", help="A built-in (default, classic) or a .onnx file.")]
Threshold = Annotated[
    float | None, Option(min=0, max=1, help='Below this confidence the label is "unknown".')
]
Output = Annotated[Path, Option("--output", "-o", help="The model file to write.")]
Force = Annotated[bool, Option("--force", help="Replace the output file if it exists.")]


class Layout(StrEnum):
    TABLE = "table"
    JSONL = "jsonl"
    CSV = "csv"


def _show_version(asked: bool) -> None:
    if asked:
        print(f"tenfold {VERSION}")
        raise typer.Exit


@cli.callback()
def tenfold(
    version: Annotated[bool, Option("--version", callback=_show_version, is_eager=True)] = False,
) -> None:
    """Classify pictures, and say "unknown" when in doubt."""


@cli.command()
def serve(
    host: Annotated[str | None, Option(help="The address to listen on.", show_default="127.0.0.1")] = None,
    port: Annotated[int | None, Option(show_default="8000")] = None,
    model: Annotated[
        list[str] | None,
        Option(
            "--model", "-m", help="A built-in or a .onnx file; may be repeated.", show_default="the built-ins"
        ),
    ] = None,
    threshold: Threshold = None,
    workers: Annotated[
        int | None, Option(help="Processes, for more than about four cores.", show_default="1")
    ] = None,
) -> None:
    """Run the HTTP service. Every option is also a TENFOLD_* variable."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the scheduler decides how cores are used
    from app import server
    from app.settings import read_settings

    server.serve(read_settings(host=host, port=port, model=model, threshold=threshold, workers=workers))


@cli.command()
def classify(
    paths: Annotated[list[str], Argument(help="Pictures, folders of them, or - for one on standard input.")],
    model: Model = "default",
    layout: Annotated[Layout, Option("--format")] = Layout.TABLE,
    threshold: Threshold = None,
) -> None:
    """Classify files, with no server. Exits with 1 if any could not be read."""
    from app.listing import classify_paths
    from model.classifier import Classifier

    if not classify_paths(Classifier.load(model), paths, layout, threshold):
        raise typer.Exit(1)


@cli.command()
def evaluate(
    data: Annotated[list[Path], Argument(help="Class folders (a folder, zip or tar), or CIFAR-10.")],
    model: Model = "default",
    json: Annotated[bool, Option("--json", help="Print what /metrics returns.")] = False,
    plots: Annotated[Path | None, Option(help="Write the plots into this folder.")] = None,
    save: Annotated[
        bool, Option("--save", help="Store the results in the model file, for /metrics.")
    ] = False,
) -> None:
    """Measure a model on labelled pictures. A folder named `unknown` holds pictures of none of its classes."""
    from app.terminal import Terminal, show_report
    from model import evaluation
    from model.classifier import Classifier, locate
    from model.datasets import open_dataset

    classifier = Classifier.load(model)
    if save:
        from model import modelfile

        modelfile.check_destination(locate(model), overwrite=True)
    if plots:
        plots.mkdir(parents=True, exist_ok=True)
    report = evaluation.evaluate(classifier, [open_dataset(path) for path in data], Terminal())
    if save:
        modelfile.save(modelfile.with_report(classifier, report), locate(model), overwrite=True)
    if plots:
        from model.plots import write_all

        write_all(report, plots)
    if json:
        print(report.model_dump_json())
    else:
        show_report(report)


def main() -> None:
    try:
        cli()
    except (TenfoldError, OSError) as error:
        from app.terminal import plain

        sys.exit(f"tenfold: {plain(str(error))}")

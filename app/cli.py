"""The `tenfold` command. Each subcommand imports what it needs, so that the others do not slow it."""

import gc
import os
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from app import VERSION
from model.errors import TenfoldError

cli = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

Model = Annotated[str, Option("--model", "-m", help="A built-in (default, classic) or a .onnx file.")]
Threshold = Annotated[float | None, Option(min=0, max=1, help='Below this confidence the label is "unknown".')]
Output = Annotated[Path, Option("--output", "-o", help="The model file to write.")]
Force = Annotated[bool, Option("--force", help="Replace the output file if it exists.")]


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
        Option("--model", "-m", help="A built-in or a .onnx file; may be repeated.", show_default="the built-ins"),
    ] = None,
    threshold: Threshold = None,
    workers: Annotated[int | None, Option(help="Processes, for more than about four cores.", show_default="1")] = None,
) -> None:
    """Run the HTTP service. Every option is also a TENFOLD_* variable."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the scheduler decides how cores are used
    gc.disable()  # until the lifespan: start-up makes no garbage, and looking for it takes a tenth of the time
    from app import server
    from app.settings import read_settings

    server.serve(read_settings(host=host, port=port, model=model, threshold=threshold, workers=workers))


@cli.command()
def classify(
    paths: Annotated[list[str], Argument(help="Pictures, folders of them, or - for one on standard input.")],
    model: Model = "default",
    layout: Annotated[Literal["table", "jsonl", "csv"], Option("--format")] = "table",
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
    save: Annotated[bool, Option("--save", help="Store the results in the model file, for /metrics.")] = False,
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


@cli.command("import")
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
    from app.terminal import Terminal, show_written
    from model import importing, modelfile
    from model.datasets import open_dataset
    from model.evaluation import evaluate

    modelfile.check_destination(output, force)
    terminal, datasets = Terminal(), [open_dataset(path) for path in data or []]
    options = importing.Options(classes, size, mean, deviation, crop, resample, outputs)
    classifier = importing.convert(file, options, terminal)
    report = evaluate(classifier, datasets, terminal) if datasets else None
    modelfile.save(modelfile.with_report(classifier, report) if report else classifier.file, output, force)
    show_written(output, report)


@cli.command()
def learn(
    folder: Annotated[Path, Argument(help="One folder for each class, and perhaps `unknown`; or a zip or tar.")],
    output: Output,
    backbone: Annotated[
        str | None, Option(help="A Hugging Face name, or a local folder.", show_default="MobileNetV4-Conv-S")
    ] = None,
    seed: Annotated[int, Option(min=0)] = 0,
    force: Force = False,
) -> None:
    """Learn your own classes from a few photos each. Downloads a 15 MB backbone from Hugging Face, once."""
    from app.terminal import Terminal, show_suspects, show_written
    from model import learn, modelfile
    from model.datasets import open_dataset

    modelfile.check_destination(output, force)
    learnt = learn.learn(open_dataset(folder, training=True), backbone, seed, Terminal())
    modelfile.save(learnt.file, output, force)
    show_suspects(learnt.suspects)
    show_written(output, learnt.report)


@cli.command()
def train(
    recipe: Annotated[Path, Argument(help="A TOML recipe; see docs/training.md.")],
    output: Output,
    seed: Annotated[int | None, Option(min=0, max=2**32 - 1, show_default="the recipe's")] = None,
    device: Annotated[Literal["cpu", "cuda"] | None, Option(show_default="cuda if there is one")] = None,
    force: Force = False,
) -> None:
    """Train a network from a recipe. Run the same command again to resume. Needs the `train` extra."""
    from app.terminal import Terminal, show_written
    from model import modelfile
    from model.training.recipe import read_recipe

    modelfile.check_destination(output, force)
    plan = read_recipe(recipe)
    if not find_spec("torch") or (plan.teacher and plan.teacher.hub and not find_spec("transformers")):
        raise TenfoldError("Training needs the `train` extra. In Tenfold's folder, run: pip install '.[train]'")
    from model.training.train import train

    plan = plan if seed is None else plan.model_copy(update={"seed": seed})
    show_written(output, train(plan, output, force, device, Terminal()))


def main() -> None:
    sys.stdout.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]  # whatever the locale
    try:
        cli()
    except (TenfoldError, OSError) as error:
        from app.terminal import plain

        sys.exit(f"tenfold: {plain(str(error))}")

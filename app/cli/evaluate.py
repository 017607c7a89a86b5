"""`tenfold evaluate`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from app.cli.options import Force
from model.errors import ModelError, TenfoldError


def _check_not_built_in(path: Path) -> None:
    from model.file.reading import WEIGHTS

    if path.resolve().parent == WEIGHTS.resolve():
        raise ModelError(
            f"--save would change the built-in model {path.stem!r}. "
            "Name your own file with --model, or write a copy with -o COPY.onnx."
        )


def _compare(old: str, new: str, data: list[Path], json: bool) -> None:
    from app.cli.reports import show_comparison
    from app.cli.terminal import Terminal
    from model.datasets import open_dataset
    from model.evaluation.compare import compare
    from model.inference.classifier import Classifier

    first, second, terminal = Classifier.load(old), Classifier.load(new), Terminal()
    datasets = [open_dataset(path, [*first.classes, *second.classes], terminal) for path in data]
    comparison = compare(first, second, datasets, terminal)
    if json:
        print(comparison.model_dump_json())
    else:
        show_comparison(comparison)


def evaluate(
    data: Annotated[list[Path], Argument(help="Class folders (a folder, zip or tar), or CIFAR-10.")],
    models: Annotated[
        list[str] | None,
        Option(
            "--model",
            "-m",
            help="A built-in or a .onnx file. Give an old and a new one to compare them.",
            show_default="default",
        ),
    ] = None,
    json: Annotated[bool, Option("--json", help="Print what /metrics returns.")] = False,
    plots: Annotated[Path | None, Option(help="Write the plots into this folder.")] = None,
    save: Annotated[bool, Option("--save", help="Store the results in the model file, for /metrics.")] = False,
    output: Annotated[Path | None, Option("--output", "-o", help="Store them in a copy of it instead.")] = None,
    name: Annotated[str | None, Option(help="The evaluation's name.", show_default="the data's")] = None,
    force: Force = False,
) -> None:
    """Measure a model on labelled pictures. A folder named `unknown` holds pictures of none of its classes."""
    from app.cli.reports import show_report
    from app.cli.terminal import Terminal
    from model.datasets import open_dataset
    from model.evaluation.evaluate import evaluate
    from model.file.reading import locate
    from model.inference.classifier import Classifier
    from model.runtime import files

    model, *others = models or ["default"]
    if others:
        if len(others) > 1 or plots or save or output or name:
            raise TenfoldError(
                "A comparison takes two models, and no option but --json. Evaluate each to store results."
            )
        return _compare(model, others[0], data, json)
    classifier, source = Classifier.load(model), locate(model)
    in_place = output.resolve() == source.resolve() if output else save
    if in_place:
        _check_not_built_in(source)
        files.check_destination(source, overwrite=True)
    elif output:
        files.check_destination(output, force)
    if plots:
        plots.mkdir(parents=True, exist_ok=True)

    terminal = Terminal()
    report = evaluate(classifier, [open_dataset(path, classifier.classes, terminal) for path in data], terminal, name)
    try:
        if in_place:
            from model.file.writing import save_evaluation

            save_evaluation(classifier.file, report, source)
        elif output:
            from model.file.writing import with_evaluation

            files.save(with_evaluation(classifier.file, report), output, force)
    finally:  # a refusal to save does not lose the results
        if plots:
            from model.evaluation.plots import write_all

            write_all(report, plots)
        if json:
            print(report.model_dump_json())
        else:
            show_report(report)
    return None

"""`tenfold classify`."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from app.cli.options import Model, Threshold


def classify(
    paths: Annotated[list[str], Argument(help="Pictures, folders of them, or - for one on standard input.")],
    model: Model = "default",
    layout: Annotated[Literal["table", "jsonl", "csv"], Option("--format")] = "table",
    threshold: Threshold = None,
    sort_into: Annotated[Path | None, Option(help="Also copy each picture into its label's folder, in here.")] = None,
) -> None:
    """Classify files, with no server. Exits with 1 if any could not be read."""
    from app.cli.classifying import classify_paths
    from model.inference.classifier import Classifier

    if not classify_paths(Classifier.load(model), paths, layout, threshold, sort_into):
        raise typer.Exit(1)

"""`tenfold classify`: files in, one line out for each."""

import csv
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from pydantic_core import to_json

from app.cli.terminal import Terminal, plain
from model.datasets.files import file_entry, printable, walk
from model.datasets.reading import note_strays, run_all
from model.datasets.sample import Sample
from model.errors import DataError, PictureError
from model.images.formats import is_stray
from model.inference.classifier import Classifier
from model.inference.scores import Prediction
from model.labels import UNKNOWN
from model.values import Array

Writer = Callable[[str, Prediction | PictureError], Any]
FIELDS = ("label", "reason", "best_guess", "confidence", "familiarity")


def _samples(paths: Sequence[str]) -> Iterator[Sample]:
    for path in paths:
        if path == "-":
            yield Sample(path, "", sys.stdin.buffer.read())
        else:
            entries = walk(path) if os.path.isdir(path) else [file_entry(path)]  # noqa: PTH112
            yield from (Sample(entry.name, "", entry.source()) for entry in entries)


def _jsonl(_: Sequence[str]) -> Writer:
    def write(name: str, result: Prediction | PictureError) -> None:
        fields = {"error": {"detail": str(result)}} if isinstance(result, PictureError) else result
        sys.stdout.write(to_json({"filename": name, **fields}).decode() + "\n")

    return write


def _as_text(cell: Any) -> Any:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def _csv(classes: Sequence[str]) -> Writer:
    # Quoted, so that a spreadsheet that splits on semicolons or tabs finds no formula inside a name either.
    rows = csv.writer(sys.stdout, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    rows.writerow(["filename", *FIELDS, "error", *(f"p({name})" for name in classes)])

    def write(name: str, result: Any) -> None:
        if isinstance(result, PictureError):
            rows.writerow([_as_text(name), *[None] * len(FIELDS), str(result), *[None] * len(classes)])
        else:
            fields = [_as_text(result[field]) for field in FIELDS]
            rows.writerow([_as_text(name), *fields, None, *result["probabilities"].values()])

    return write


def _table(classes: Sequence[str]) -> Writer:
    width = min(max(map(len, [*classes, UNKNOWN, "best guess"])), 30)
    print(f"{'label':{width}}  {'best guess':{width}}  confidence  file")

    def write(name: str, result: Prediction | PictureError) -> None:
        if not isinstance(result, PictureError):
            line = f"{result['label']:{width}}  {result['best_guess']:{width}}  {result['confidence']:10.1%}  {name}"
            sys.stdout.write(plain(line) + "\n")

    return write


def classify_paths(classifier: Classifier, paths: Sequence[str], layout: str, threshold: float | None) -> bool:
    """Whether every picture, and every file that was named, could be read."""
    level = classifier.threshold if threshold is None else threshold
    write = {"table": _table, "jsonl": _jsonl, "csv": _csv}[layout](classifier.classes)

    def predict(pixels: list[Array]) -> Sequence[Prediction | PictureError]:
        return classifier.predict(pixels, [level] * len(pixels))

    terminal, named, outcomes = Terminal(), set(map(printable, paths)), Counter[str]()
    results = run_all(_samples(paths), classifier.framing, predict, classifier.batch_size)
    for sample, result in terminal.track(results, "Classifying"):
        if isinstance(result, PictureError) and sample.name not in named and is_stray(sample.name, result):
            outcomes["stray"] += 1
            continue
        if isinstance(result, PictureError):
            outcomes["failed"] += 1
            terminal.note(f"{sample.name}: {result}")
        outcomes["listed"] += 1
        write(sample.name, result)
    note_strays(outcomes["stray"], terminal)
    if not outcomes["listed"]:
        raise DataError(f"There are no pictures in {', '.join(paths)}.")
    return not outcomes["failed"]

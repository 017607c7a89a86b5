"""Progress and results, for a person at a terminal."""

import shlex
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from model.progress import Item, Progress
from model.report import Report

MATRIX_CLASSES = 12
LISTED_CLASSES = 30
SHOWN_THRESHOLDS = {0.0, 0.5, 0.7, 0.9, 0.99}


def plain(text: str) -> str:
    """A name may hold control characters, which a terminal would obey."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


class Terminal(Progress):
    """Writes to standard error, and draws a bar only where that is a terminal."""

    def track(self, items: Iterable[Item], task: str, total: int | None = None) -> Iterable[Item]:
        if not sys.stderr.isatty():
            yield from items
            return
        from rich import progress
        from rich.console import Console

        columns = [*progress.Progress.get_default_columns(), progress.MofNCompleteColumn()]
        # Results that go to the same terminal must scroll above the bar; piped ones must pass untouched.
        console = Console(stderr=True, soft_wrap=True)
        with progress.Progress(*columns, console=console, transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
            yield from bar.track(items, total, description=task)

    def note(self, message: str) -> None:
        print(plain(message), file=sys.stderr)


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.2%}"


def _print_table(title: str, headings: list[str], rows: Iterable[list[str]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for place, heading in enumerate(headings):
        table.add_column(plain(heading), justify="right" if place else "left", no_wrap=True)
    for row in rows:
        table.add_row(*map(plain, row))
    console = Console(markup=False, emoji=False, highlight=False, width=1000)  # never cut a number short
    console.print(title, style="bold")
    console.print(table)


def show_report(report: Report) -> None:
    summary = [
        ["Pictures of known classes", f"{report.samples:,}"],
        ["Accuracy", _percent(report.accuracy)],
        *([f"Top-{k}", _percent(report.top_k[k - 1])] for k in (2, 5) if k < len(report.top_k)),
        ["Calibration error", _percent(report.calibration_error)],
    ]
    if report.unknown:
        summary += [
            ["Pictures of other things", f"{report.unknown.samples:,}"],
            ['Of those, "unknown"', _percent(report.unknown.rejected)],
            ["AUROC", _percent(report.unknown.auroc)],
        ]
    if report.unreadable:
        summary.append(["Unreadable, left out", f"{report.unreadable:,}"])
    _print_table(plain(report.dataset), summary[0], summary[1:])

    rows = list(zip(report.classes, report.class_accuracy, report.confusion_matrix, strict=True))
    if len(rows) <= MATRIX_CLASSES:
        cells = ([name, *map(str, counts), _percent(share)] for name, share, counts in rows)
        _print_table("Truth (rows) against best guess", ["", *(c[:5] for c in report.classes), "right"], cells)
    else:
        weakest = sorted((row for row in rows if row[1] is not None), key=lambda row: row[1] or 0)[:LISTED_CLASSES]
        cells = ([name, str(sum(counts)), _percent(share)] for name, share, counts in weakest)
        _print_table("Weakest classes", ["", "pictures", "right"], cells)

    levels = {row.threshold: row for row in report.thresholds if row.threshold in SHOWN_THRESHOLDS}
    levels[report.at_threshold.threshold] = report.at_threshold
    _print_table(
        "At each threshold",
        ["", "known: answered", "of those, right", "named rightly", 'others: "unknown"'],
        (
            [
                f"{level:g}",
                *map(_percent, (row.answered, row.accuracy, row.named_rightly, row.unknown_rejected)),
            ]
            for level, row in sorted(levels.items())
        ),
    )


def show_suspects(suspects: Sequence[tuple[str, str, float]]) -> None:
    if suspects:
        rows = ([name, guess, _percent(chance)] for name, guess, chance in suspects)
        _print_table("Most likely misfiled", ["", "looks like", "confidence"], rows)


def show_written(path: Path, report: Report | None) -> None:
    quoted = plain(shlex.quote(str(path)))
    if report:
        show_report(report)
    else:
        print(f"For /metrics, measure it with: tenfold evaluate DATA --model {quoted} --save")
    print(f"Wrote {quoted}. Serve it with: tenfold serve --model {quoted}")

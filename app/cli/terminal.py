"""Progress and notes, for a person at a terminal."""

import sys
from collections.abc import Iterable

from model.runtime.progress import Item, Progress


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

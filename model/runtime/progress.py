"""How long work tells its caller what is happening."""

from collections.abc import Iterable
from typing import TypeVar

Item = TypeVar("Item")


class Progress:
    """Says nothing. The command line has a subclass that does."""

    def track(self, items: Iterable[Item], task: str, total: int | None = None) -> Iterable[Item]:
        return items

    def note(self, message: str) -> None:
        pass

"""Slow extras (heat maps, layer views, plots) take turns on one thread, so they cannot starve `/classify`."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from app.errors import BusyError

Result = TypeVar("Result")
MAX_WAITING = 16


class Sideline:
    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._waiting = 0

    @contextmanager
    def place(self) -> Iterator[None]:
        """Held for the whole request, so that a refusal comes before any decoding."""
        if self._waiting >= MAX_WAITING:
            raise BusyError("inspection", "Too many heat maps, layer views and plots are waiting.")
        self._waiting += 1
        try:
            yield
        finally:
            self._waiting -= 1

    async def run(self, work: Callable[[], Result]) -> Result:
        return await asyncio.wrap_future(self._thread.submit(work))

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)

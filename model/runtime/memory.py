"""A bound on the memory that threads spend at once."""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

MIB = 1 << 20


class Budget:
    """First come, first served. A claim above the whole budget waits to run alone."""

    def __init__(self, size: int) -> None:
        self._size = self._free = size
        self._changed = threading.Condition()
        self._line: deque[object] = deque()

    @contextmanager
    def claim(self, amount: int) -> Iterator[None]:
        amount = min(amount, self._size)
        with self._changed:
            self._line.append(ticket := object())
            self._changed.wait_for(lambda: self._line[0] is ticket and self._free >= amount)
            self._line.popleft()
            self._free -= amount
            self._changed.notify_all()
        try:
            yield
        finally:
            with self._changed:
                self._free += amount
                self._changed.notify_all()

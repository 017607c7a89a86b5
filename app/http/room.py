"""The memory that all uploads together may hold. An upload that does not fit is not read until it does.

Bytes count as they arrive, so a slow upload does not hold room that it has not filled. An upload is read only
while all of it would fit beside what the others hold. So one can always finish, and half-read uploads never wait
for each other in a circle (the banker's algorithm).
"""

import asyncio
import itertools
import time
from enum import IntEnum
from operator import attrgetter

from app.service.errors import BusyError
from model.runtime.memory import MIB


class Rank(IntEnum):
    """Each rank leaves some room to those before it, and waits in a line of its own."""

    SMALL = 0
    PHOTO = 1
    LARGE = 2

    @classmethod
    def of(cls, size: int) -> "Rank":
        return cls.SMALL if size <= MIB else cls.PHOTO if size <= 16 * MIB else cls.LARGE


class Claim:
    """One request's place in the room. It never holds more than `size`."""

    def __init__(self, size: int, rank: Rank, number: int) -> None:
        self.size = size
        self.rank = rank
        self.number = number
        self.held = 0
        self.waited = 0.0


class Room:
    def __init__(self, size: int, max_wait: float) -> None:
        self._ceilings = {Rank.SMALL: size + size // 8, Rank.PHOTO: size, Rank.LARGE: size - size // 8}
        self._max_wait = max_wait
        self._held = 0
        self._numbers = itertools.count()
        self._waiting: dict[Claim, asyncio.Future[None]] = {}

    def claim(self, size: int, rank: Rank) -> Claim:
        return Claim(size, rank, next(self._numbers))

    async def take(self, claim: Claim, wanted: int) -> int:
        """Waits until more of the upload may be read. Returns how much of `wanted` it then holds for that."""
        if not claim.held and any(other.rank == claim.rank for other in self._waiting):
            await self._wait(claim)
        while not self._fits(claim, self._held):
            await self._wait(claim)
        amount = max(min(wanted, claim.size - claim.held), 0)
        self.adjust(claim, amount)
        return amount

    def adjust(self, claim: Claim, amount: int) -> None:
        self._held += self._counted(claim, claim.held + amount) - self._counted(claim, claim.held)
        claim.held += amount

    def release(self, claim: Claim, amount: int) -> None:
        self.adjust(claim, -amount)
        self._wake()

    def _counted(self, claim: Claim, amount: int) -> int:
        """An upload larger than its ceiling is read alone in its rank, and still leaves the others their room."""
        return min(amount, self._ceilings[claim.rank])

    def _fits(self, claim: Claim, held: int) -> bool:
        others = held - self._counted(claim, claim.held)
        return others == 0 or others + claim.size <= self._ceilings[claim.rank]

    async def _wait(self, claim: Claim) -> None:
        started = time.monotonic()
        self._waiting[claim] = asyncio.get_running_loop().create_future()
        try:
            async with asyncio.timeout(self._max_wait - claim.waited):
                await self._waiting[claim]
        except TimeoutError:
            raise BusyError("uploads", f"The upload waited {self._max_wait:g} seconds for memory.") from None
        finally:
            claim.waited += time.monotonic() - started
            del self._waiting[claim]

    def _wake(self) -> None:
        """Oldest first. One that has not begun does not pass an older one of its rank."""
        expected, blocked = self._held, set[Rank]()
        for claim in sorted(self._waiting, key=attrgetter("number")):
            if self._fits(claim, expected) and (claim.held or claim.rank not in blocked):
                expected += self._counted(claim, claim.size) - self._counted(claim, claim.held)
                if not self._waiting[claim].done():
                    self._waiting[claim].set_result(None)
            else:
                blocked.add(claim.rank)

"""A request's body as it streams: within the room, and within time."""

import asyncio
import time
from typing import NamedTuple, Self

from starlette.requests import ClientDisconnect, Request
from starlette.types import Message

from app.http.errors import RefusalError
from app.http.room import Rank, Room

SLOWEST_BYTES_PER_SECOND = 4096
PIECE_BYTES = 320 << 10  # the most that uvicorn hands over at once


class Declared(NamedTuple):
    """What a request's headers say of its body."""

    length: int | None
    content_type: str
    encoding: str

    @classmethod
    def of(cls, request: Request) -> Self:
        headers = dict(request.scope["headers"])
        length = headers.get(b"content-length", b"")
        content_type, encoding = headers.get(b"content-type", b""), headers.get(b"content-encoding", b"")
        return cls(
            int(length) if length.isdigit() else None, content_type.decode("latin-1"), encoding.decode("latin-1")
        )

    @property
    def is_form(self) -> bool:
        return self.content_type.lower().startswith("multipart/")


class Body:
    """A context manager. What has been read counts against the room until it is released, or until the exit.

    The reader must hold no more than `most` bytes at once.
    """

    def __init__(self, request: Request, room: Room, most: int, timeout: float, rank: Rank | None = None) -> None:
        self._receive = request.receive
        self._room = room
        self._timeout = timeout
        self._allowance = timeout
        """Seconds that the client may yet keep us waiting. Time that it waits for us does not count."""
        self.declared = Declared.of(request)
        declared = self.declared.length
        size = most + PIECE_BYTES if declared is None else min(declared, most + PIECE_BYTES)
        self._claim = room.claim(size, rank or Rank.of(size))
        # The server may have read a piece already, so a body that small, or that may be, gains nothing by waiting.
        self._uncounted = PIECE_BYTES if declared is None or declared <= PIECE_BYTES else -1
        self.held = 0
        self.received = 0
        self.ended = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.received > self._uncounted:
            self.release(self.held)

    def release(self, amount: int) -> None:
        """Whoever reads on after this is working through a batch, and has a new allowance for waiting."""
        self.held -= amount
        self._claim.waited = 0
        self._room.release(self._claim, amount)

    async def read(self) -> bytes:
        """The next piece, which may be empty."""
        counted = self.received > self._uncounted
        # Room for the piece is taken before it comes, or many readers at once could overdraw it.
        advance = await self._room.take(self._claim, PIECE_BYTES) if counted else 0
        try:
            message = await self._next_message()
        finally:
            self._room.adjust(self._claim, -advance)
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        piece: bytes = message.get("body", b"")
        self.ended = not message.get("more_body")
        self.received += len(piece)
        if counted:
            self.held += len(piece)
            self._room.adjust(self._claim, len(piece))
        # Bytes buy time, but none can be saved up: a silent client and one that only trickles both run out.
        self._allowance = min(self._allowance + len(piece) / SLOWEST_BYTES_PER_SECOND, self._timeout)
        return piece

    async def _next_message(self) -> Message:
        """While an upload is held up its sender's TCP backs off, and may take as long again to resume."""
        started = time.monotonic()
        try:
            async with asyncio.timeout(self._allowance + self._claim.waited):
                return await self._receive()
        except TimeoutError:
            detail = f"The upload stalled for {self._timeout:g} seconds. Send it again."
            raise RefusalError(408, detail, {"Connection": "close"}) from None
        finally:
            self._allowance -= time.monotonic() - started

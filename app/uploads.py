"""A request's pictures as bytes in memory, within limits."""

import asyncio
import io
import re
import time
from collections.abc import Callable
from contextlib import closing
from typing import NamedTuple
from urllib.parse import unquote

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header
from starlette.types import Message, Receive, Scope

from app.errors import BusyError, RefusalError
from app.protocol import CONNECTION, Connection
from app.settings import Settings
from model.errors import PictureError
from model.images import identify
from model.runtime.memory import MIB

HOW = "Send one as the body (curl --data-binary @photo.jpg) or as a form's file (curl -F file=@photo.jpg)."
SMALL_UPLOAD = MIB
SMALL_UPLOAD_RESERVE = 32 * MIB  # so that large uploads cannot shut out small ones
SLOWEST_BYTES_PER_SECOND = 4096
MAX_FIELDS = 64
FILE_NAME = re.compile(rb"[^\0-\x1f]{1,255}\.(?i:jpe?g|jfif|png|webp|gif|bmp|tiff?|avif|hei[cf])")
EXTENDED_NAME = re.compile(rb"filename\*\s*=\s*(?i:utf-8)'[^']*'([^;\s]*)")


class Upload(NamedTuple):
    filename: str | None
    data: bytes


class Room:
    """The bytes that all requests together may hold."""

    def __init__(self, settings: Settings) -> None:
        self.request_limit = int(settings.max_request_mib * MIB)
        self.size = max(settings.upload_memory_mib * MIB, self.request_limit)
        self.timeout = settings.upload_timeout
        self.held = 0

    def check(self, request_size: int, more: int) -> None:
        if request_size > self.request_limit:
            limit = f"{self.request_limit / MIB:g} MiB"
            raise RefusalError(413, f"The request is over the limit of {limit}. Send smaller or fewer pictures.")
        if self.held + more > self.size + (SMALL_UPLOAD_RESERVE if request_size <= SMALL_UPLOAD else 0):
            raise BusyError("uploads", "The server is holding as many uploads as it can.")


class Form:
    """Collects a multipart body's files as it streams."""

    def __init__(self, content_type: bytes, max_files: int, too_many: Callable[[], RefusalError]) -> None:
        boundary = parse_options_header(content_type)[1].get(b"boundary")
        if not boundary:
            raise RefusalError(400, "The multipart Content-Type has no boundary. Let your client set that header.")
        self.files: list[Upload] = []
        self._max_files, self._too_many = max_files, too_many
        self._fields = 0
        self._named_a_file = self._ended = False
        self._head, self._part = bytearray(), io.BytesIO()
        self._parser: MultipartParser | None = MultipartParser(
            boundary,
            {
                "on_header_field": lambda data, start, end: self._head.extend(data[start:end].lower()),
                "on_header_value": lambda data, start, end: self._head.extend(data[start:end]),
                "on_header_end": lambda: self._head.extend(b"\n"),
                "on_part_data": self._on_data,
                "on_part_end": self._on_part_end,
                "on_end": self._on_end,
            },
        )

    def write(self, chunk: bytes) -> None:
        assert self._parser
        self._parser.write(chunk)

    def close(self) -> None:
        """Breaks the cycle with the parser, so that the bytes go at once rather than at the next collection."""
        self._parser = None

    def finish(self) -> list[Upload]:
        if not self._ended:
            raise RefusalError(400, "The form ends before its closing boundary. Send the whole request.")
        if not self.files and self._named_a_file:
            raise RefusalError(400, "The form holds a file's name, not the file. Add an @: curl -F file=@photo.jpg.")
        return self.files

    def _on_data(self, data: bytes, start: int, end: int) -> None:
        self._part.write(memoryview(data)[start:end])

    def _on_end(self) -> None:
        self._ended = True

    def _on_part_end(self) -> None:
        data, filename = self._part.getvalue(), self._filename()
        self._head, self._part = bytearray(), io.BytesIO()
        # A browser sends an empty name and no bytes for a file input that was left blank.
        if filename or identify(data) or (data and filename is not None) or b"\0" in data[:512]:
            if len(self.files) == self._max_files:
                raise self._too_many()
            self.files.append(Upload(filename, data))
        else:
            self._named_a_file |= FILE_NAME.fullmatch(data) is not None
            self._fields += 1
            if self._fields > self._max_files + MAX_FIELDS:
                raise RefusalError(413, "The form has too many fields. Send only the pictures.")

    def _filename(self) -> str | None:
        disposition = bytes(self._head).partition(b"content-disposition")[2].partition(b"\n")[0]
        if extended := EXTENDED_NAME.search(disposition):
            return unquote(extended[1], errors="replace")
        name = parse_options_header(disposition)[1].get(b"filename")
        return None if name is None else name.decode(errors="replace")


def _several() -> RefusalError:
    return RefusalError(400, "This route takes one picture, and several came. Send them to /classify/batch.")


class Body:
    """A context manager: the bytes count against the room until it exits."""

    def __init__(self, scope: Scope, receive: Receive, room: Room) -> None:
        self._receive, self._room = receive, room
        self._connection: Connection = scope[CONNECTION]
        self._size, self._deadline = 0, time.monotonic() + room.timeout
        headers = dict(scope["headers"])
        self._content_type: bytes = headers.get(b"content-type", b"")
        self._media_type = self._content_type.partition(b";")[0].strip().lower()
        self._raw = b""
        declared = int(headers.get(b"content-length", 0))
        room.check(declared, declared)

    def __enter__(self) -> "Body":
        return self

    def __exit__(self, *_: object) -> None:
        self._room.held -= self._size
        self.forget()

    async def picture(self) -> bytes:
        return (await self._files(1, _several))[0].data

    async def pictures(self, limit: int) -> list[Upload]:
        return await self._files(
            limit,
            lambda: RefusalError(413, f"A batch may hold {limit} files. Split it into several requests."),
        )

    def forget(self) -> None:
        """Lets the raw body go, once the picture has been taken out of it."""
        self._raw = b""

    def advise(self, error: PictureError) -> Exception:
        """`curl -d` strips line breaks from a file, and sends a bare name as it stands."""
        if self._raw and self._media_type == b"application/x-www-form-urlencoded":
            if FILE_NAME.fullmatch(self._raw):
                return RefusalError(400, "The body is a file's name, not the file. Use curl --data-binary @photo.jpg.")
            if b"\n" not in self._raw and b"\r" not in self._raw:
                return type(error)(f"{error} If you used curl -d, which mangles files, use --data-binary @photo.jpg.")
        return error

    async def _files(self, limit: int, too_many: Callable[[], RefusalError]) -> list[Upload]:
        chunk, more = await self._next()
        if self._media_type.startswith(b"multipart/") and (chunk or more) and not identify(chunk):
            try:
                with closing(Form(self._content_type, limit, too_many)) as form:
                    form.write(chunk)
                    while more:
                        chunk, more = await self._next()
                        form.write(chunk)
                    files = form.finish()
            except FormParserError:
                raise RefusalError(400, f"The multipart form is malformed, so it holds no picture. {HOW}") from None
        else:
            buffer = io.BytesIO(chunk)
            buffer.seek(0, io.SEEK_END)
            while more:
                chunk, more = await self._next()
                buffer.write(chunk)
            self._raw = buffer.getvalue()
            files = [Upload(None, self._raw)] if self._raw else []
        if not files:
            raise RefusalError(400, f"The request is empty: it holds no picture. {HOW}")
        return files

    async def _next(self) -> tuple[bytes, bool]:
        message = await (self._receive() if self._connection.body_ready else self._wait())
        if message["type"] == "http.disconnect":
            raise RefusalError(400, "The connection closed during the upload. Send it again.")
        chunk: bytes = message["body"]
        self._room.check(self._size + len(chunk), len(chunk))
        self._room.held += len(chunk)
        self._size += len(chunk)
        # Bytes buy time, but none can be saved up: a silent client and one that only trickles both run out.
        bought = self._deadline + len(chunk) / SLOWEST_BYTES_PER_SECOND
        self._deadline = min(bought, time.monotonic() + self._room.timeout)
        return chunk, message["more_body"]

    async def _wait(self) -> Message:
        try:
            async with asyncio.timeout(self._deadline - time.monotonic()):
                return await self._receive()
        except TimeoutError:
            detail = f"The upload stalled for {self._room.timeout:g} seconds. Send it again."
            raise RefusalError(408, detail, {"Connection": "close"}) from None

"""A request's pictures as bytes in memory, whether it is a form or the picture itself."""

import io
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager, closing
from typing import NamedTuple

from starlette.requests import Request

from app.http import advice
from app.http.body import Body
from app.http.errors import RefusalError
from app.http.forms import Field, Form, Upload
from app.http.room import Rank, Room
from app.settings import Settings
from model.errors import DamagedPictureError, OversizedPictureError, UnsupportedPictureError
from model.images import identify
from model.runtime.memory import MIB

MAX_FIELDS = 64  # beyond one for each file
FORM_BYTES = MIB  # a form's allowance for its boundaries and fields


class Single(NamedTuple):
    data: bytes
    fields: list[Field]


class Parts:
    """Reads a body one piece at a time, and gives the files that end in each. A raw body is one file."""

    def __init__(self, body: Body, max_bytes: int, max_fields: int) -> None:
        self.fields: list[Field] = []
        self.files = 0
        self.unfinished = 0
        """Bytes of a file that has not ended yet."""
        self._body = body
        self._max_bytes = max_bytes
        self._max_fields = max_fields

    async def pieces(self) -> AsyncGenerator[list[Upload]]:
        first = await self._body.read()
        while not first and not self._body.ended:
            first = await self._body.read()
        if first and self._body.declared.is_form and not identify(first):
            with closing(Form(self._body.declared.content_type, self._max_bytes)) as form:
                yield self._sort(form, first)
                while not self._body.ended:
                    yield self._sort(form, await self._body.read())
            if not form.ended:
                raise RefusalError(400, "The form ends before its closing boundary. Send the whole request.")
        elif first:
            self.files = 1
            yield [Upload(None, await self._raw(first))]
        if not self.files:
            raise advice.no_picture(self.fields)

    def _sort(self, form: Form, piece: bytes) -> list[Upload]:
        parts = form.write(piece)
        files = [part for part in parts if isinstance(part, Upload)]
        self.fields += [part for part in parts if isinstance(part, Field)]
        self.files += len(files)
        self.unfinished = form.held
        if len(self.fields) > self._max_fields:
            raise RefusalError(413, "The form has too many fields. Send only the pictures and their options.")
        return files

    async def _raw(self, first: bytes) -> bytes | None:
        buffer = io.BytesIO(first)
        buffer.seek(0, io.SEEK_END)
        while not self._body.ended and buffer.tell() <= self._max_bytes:
            buffer.write(await self._body.read())
        return buffer.getvalue() if buffer.tell() <= self._max_bytes else None


class Uploads:
    """The limits that all of an application's requests share."""

    def __init__(self, settings: Settings) -> None:
        self.max_bytes = int(settings.max_request_mib * MIB)
        self.max_files = settings.max_files
        self.most_held = self.max_bytes + min(FORM_BYTES, self.max_bytes // 64)
        self._timeout = settings.upload_timeout
        self._room = Room(settings.upload_memory_mib * MIB, settings.max_wait)

    def too_large(self) -> OversizedPictureError:
        return OversizedPictureError(
            f"The picture is over the limit of {self.max_bytes / MIB:g} MiB. Send a smaller copy."
        )

    def open(self, request: Request, pictures: int, rank: Rank | None = None) -> tuple[Body, Parts]:
        """For a request that may hold this many."""
        body = Body(request, self._room, self.most_held, self._timeout, rank)
        length, _, encoding = body.declared
        if encoding.lower() not in {"identity", "binary", "utf-8", ""}:  # some clients put a charset there
            detail = (
                f"The request has Content-Encoding: {encoding[:20]}. Send it as it is; pictures are compressed already."
            )
            raise RefusalError(415, detail, {"Accept-Encoding": "identity"})
        if (length or 0) > (pictures * self.most_held if body.declared.is_form else self.max_bytes):
            raise self.too_large()
        return body, Parts(body, self.max_bytes, self.max_files + MAX_FIELDS)

    @asynccontextmanager
    async def single(self, request: Request, rank: Rank | None = None) -> AsyncIterator[Single]:
        """The request's one picture, which counts against the room until the block ends."""
        body, parts = self.open(request, 1, rank)
        with body:
            data = await self._only_file(body, parts)
            try:
                yield Single(data, parts.fields)
            except (DamagedPictureError, UnsupportedPictureError) as error:
                if body.declared.content_type.startswith("application/x-www-form-urlencoded"):
                    raise advice.about_urlencoded(error, data) from None
                raise

    async def _only_file(self, body: Body, parts: Parts) -> bytes:
        files: list[Upload] = []
        async with aclosing(parts.pieces()) as pieces:
            async for finished in pieces:
                files += finished
                if len(files) > 1:
                    raise RefusalError(
                        400, "This route takes one picture, and several came. Send them to /classify/batch."
                    )
                if body.received > self.most_held:
                    raise self.too_large()
        if files[0].data is None:
            raise self.too_large()
        return files[0].data

"""A multipart body's files and fields, as it streams."""

import io
import re
from typing import NamedTuple
from urllib.parse import unquote

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from app.http.errors import RefusalError
from model.images import identify

MAX_FIELD_BYTES = 1024  # an option is never this long
EXTENDED_NAME = re.compile(rb"filename\*\s*=\s*(?i:utf-8)'[^']*'([^;\s]*)")


class Upload(NamedTuple):
    filename: str | None
    data: bytes | None
    """None if it is over the limit."""


class Field(NamedTuple):
    name: str
    value: bytes
    """Only its start, if it is long."""


def _is_file(filename: str | None, data: bytes) -> bool:
    """A browser sends an empty name and no bytes for a file input that was left blank."""
    return bool(filename or identify(data) or (data and filename is not None) or b"\0" in data[:512])


class Form:
    def __init__(self, content_type: str, max_bytes: int) -> None:
        boundary = parse_options_header(content_type)[1].get(b"boundary")
        if not boundary:
            raise RefusalError(400, "The multipart Content-Type has no boundary. Let your client set that header.")
        self.ended = False
        self._max_bytes = max_bytes
        self._finished: list[Upload | Field] = []
        self._head = bytearray()
        self._data: io.BytesIO | None = io.BytesIO()
        try:
            self._parser = MultipartParser(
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
        except FormParserError:
            raise _malformed() from None

    @property
    def held(self) -> int:
        """Bytes of the part that has not ended yet."""
        return self._data.tell() if self._data else 0

    def write(self, piece: bytes) -> list[Upload | Field]:
        """The parts that end in this piece."""
        try:
            self._parser.write(piece)
        except FormParserError:
            raise _malformed() from None
        finished, self._finished = self._finished, []
        return finished

    def close(self) -> None:
        """Breaks the cycle with the parser, so that the bytes go at once rather than at the next collection."""
        del self._parser

    def _on_data(self, data: bytes, start: int, end: int) -> None:
        if self._data and self._data.tell() + end - start <= self._max_bytes:
            self._data.write(memoryview(data)[start:end])
        else:
            self._data = None

    def _on_end(self) -> None:
        self.ended = True

    def _on_part_end(self) -> None:
        disposition = bytes(self._head).partition(b"content-disposition")[2].partition(b"\n")[0]
        options = parse_options_header(disposition)[1]
        filename = options[b"filename"].decode(errors="replace") if b"filename" in options else None
        if extended := EXTENDED_NAME.search(disposition):
            filename = unquote(extended[1], errors="replace")
        data = self._data.getvalue() if self._data else None
        if data is None or _is_file(filename, data):
            self._finished.append(Upload(filename, data))
        else:
            self._finished.append(Field(options.get(b"name", b"").decode(errors="replace"), data[:MAX_FIELD_BYTES]))
        self._head, self._data = bytearray(), io.BytesIO()


def _malformed() -> RefusalError:
    return RefusalError(400, "The multipart form is malformed, so it holds no picture. Let your client build it.")

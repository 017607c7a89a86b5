"""uvicorn's httptools protocol, with what it lacks for facing real clients."""

import asyncio
import time
from typing import Any, cast

import httptools
from starlette.types import Receive, Scope, Send
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from app.errors import BusyError, RefusalError

CONNECTION = "tenfold.connection"
MAX_HEAD_BYTES = 32 << 10
MAX_PIPELINE = 32
MAX_PIPELINING_CONNECTIONS = 64  # each may hold a whole read of requests that nothing has counted yet
MAX_UNSENT_BYTES = 32 << 20


class _OneWrite:
    """Holds a response's head until its body comes. A second packet costs both ends more than our routing."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._write, self.close, self.is_closing = transport.write, transport.close, transport.is_closing
        self._head: bytes | None = None

    def write(self, data: bytes) -> None:
        if self._head is None:
            self._head = data
        else:
            data, self._head = self._head + data, b""
            self._write(data)


class Connection(HttpToolsProtocol):
    """Keeps bodies sent with `Upgrade`, bounds what a connection can hold, and stops work when it closes."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._gateway: Any = self.app
        self.app = self._run
        self._task: asyncio.Task[Any] | None = None
        self._replay = b""
        self._unparsed = 0
        self._close_after_body = False
        self._active = time.monotonic()
        self.gone = False

    @property
    def draining(self) -> bool:
        return self.server_state.lame_duck

    @property
    def body_ready(self) -> bool:
        """Whether `receive` will return without waiting."""
        return self.cycle.message_event.is_set() and not self.pipeline

    async def _run(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope[CONNECTION] = self
        task = self._task = asyncio.current_task()
        try:
            await self._gateway(scope, receive, send)
        finally:
            self._active = time.monotonic()
            if self._task is task:
                self._task = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._watchdog = self.loop.call_later(self._gateway.settings.upload_timeout, self._watch)
        if len(self.connections) > self._gateway.settings.max_connections:
            self._gateway.service.monitor.refusals("connections").inc()
            self._refuse(BusyError("connections", "Too many connections are open."))

    def connection_lost(self, exc: Exception | None) -> None:
        self.gone = True
        self._watchdog.cancel()
        if self._task:
            self._task.cancel()
        super().connection_lost(exc)

    def _watch(self) -> None:
        """Ends a connection that dawdles over its headers, a refused body, or reading its response."""
        timeout = self._gateway.settings.upload_timeout
        working = self._task is not None and not self.flow.write_paused
        if not working and time.monotonic() - self._active > timeout:
            self.transport.abort()
        else:
            self._watchdog = self.loop.call_later(timeout / 2, self._watch)

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        self._unparsed += len(data)
        while data and not self.transport.is_closing():
            try:
                self.parser.feed_data(data)
                break
            except httptools.HttpParserUpgrade as upgrade:
                # The parser skips the body of such a request, so parse it again without the header.
                data, self._replay = self._replay + data[upgrade.args[0] :], b""
                self.parser = httptools.HttpRequestParser(self)
                self.parser.set_dangerous_leniencies(lenient_data_after_close=True)
            except httptools.HttpParserError:
                self._refuse(RefusalError(400, "This is not valid HTTP/1.1. Use http://, and no other version."))
        if self._unparsed > MAX_HEAD_BYTES:
            self._refuse(_long_head())

    def on_headers_complete(self) -> None:
        self._unparsed = 0
        if len(self.url) + sum([len(name) + len(value) + 32 for name, value in self.headers]) > MAX_HEAD_BYTES:
            self._refuse(_long_head())
        if self.cycle and not self.cycle.response_complete:
            pipelining = sum(bool(each.pipeline) for each in self._all() if each is not self)
            if len(self.pipeline) >= MAX_PIPELINE or pipelining >= MAX_PIPELINING_CONNECTIONS:
                self.transport.close()
        if self.transport.is_closing() or self.parser.get_method() == b"CONNECT":
            raise ValueError("stops the parser")
        if self.parser.should_upgrade():
            start = b"%s %s HTTP/1.1\r\n" % (self.parser.get_method(), self.url)
            self._replay = b"".join([start, *(b"%s: %s\r\n" % h for h in self.headers if h[0] != b"upgrade"), b"\r\n"])
            return
        super().on_headers_complete()
        if self.scope["method"] == "POST" and not self.expect_100_continue:
            self.cycle.transport = _OneWrite(self.transport)  # type: ignore[assignment]
        # Closing while the body is still coming would reset the connection, and lose an early refusal.
        self._close_after_body, self.cycle.keep_alive = not self.cycle.keep_alive, True

    def on_body(self, body: bytes) -> None:
        self._unparsed = 0
        if self.cycle.body or self.cycle.response_complete:
            super().on_body(body)
        else:  # the reader is keeping up: no copies, and no pause
            self.cycle.body = body  # type: ignore[assignment]
            self.cycle.message_event.set()

    def on_message_complete(self) -> None:
        if self._replay:
            return
        self._unparsed = 0
        super().on_message_complete()
        if self._close_after_body:
            self.cycle.keep_alive = False
            if self.cycle.response_complete:
                self.transport.close()
        if not self.pipeline:
            self.flow.resume_reading()  # or a client that leaves now would go unnoticed

    def pause_writing(self) -> None:
        """Clients that ask and never read must not pile up their responses here."""
        super().pause_writing()
        others = sum(each.transport.get_write_buffer_size() for each in self._all() if each is not self)
        if others > MAX_UNSENT_BYTES:
            self.transport.abort()

    def _all(self) -> "set[Connection]":
        return cast("set[Connection]", self.connections)

    def shutdown(self) -> None:
        """A connection that has only just been accepted is about to send a request."""
        if self.cycle is None:
            self.loop.call_later(1, super().shutdown)
        else:
            super().shutdown()

    def _refuse(self, refusal: RefusalError) -> None:
        if not self.transport.is_closing():
            response = refusal.response()
            head = [b"%s: %s\r\n" % header for header in [*response.raw_headers, (b"connection", b"close")]]
            self.transport.write(b"".join([STATUS_LINE[refusal.status], *head, b"\r\n", response.body]))
            self.transport.close()


def _long_head() -> RefusalError:
    return RefusalError(
        431, f"The request's headers are over {MAX_HEAD_BYTES >> 10} KiB. Send the picture as the body."
    )

"""What every request passes: its id, the key, errors, metrics and the log.

It also calls `POST /classify` directly. FastAPI's middleware, routing and dependency solving would
cost a quarter of a small request.
"""

import asyncio
import hmac
import itertools
import re
import secrets
import time
import traceback
from contextlib import suppress

from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.errors import EXPECTED, BusyError, RefusalError, as_refusal
from app.logs import AccessLog, logger
from app.protocol import CONNECTION
from app.routes.classify import classify, read_options
from app.service import Service
from app.settings import Settings

PROBES = {"/healthz", "/readyz"}
OPEN = {*PROBES, "/", "/docs", "/openapi.json", "/favicon.ico"}
STATIC = "/static/"
CLIENT_GONE = 499  # nginx's code; it appears only in logs and metrics
USABLE_ID = re.compile(rb"[\w.-]{1,64}")
ROUTE = "tenfold.route"


class Gateway:
    service: Service

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self.app = app
        self.settings = settings
        self._key = settings.api_key.get_secret_value().encode() if settings.api_key else None
        self._log = AccessLog(settings) if settings.access_log else None
        self._id_prefix, self._ids = secrets.token_hex(4).encode(), itertools.count(1)
        self._inner: ASGIApp = self._answer
        if settings.cors_origins:
            origins = [origin.rstrip("/") for origin in settings.cors_origins]
            exposed = ["X-Request-ID", "Retry-After", "ETag", "X-Label"]
            self._inner = CORSMiddleware(self._answer, origins, ["GET", "POST"], ["*"], expose_headers=exposed)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._live(scope, receive, send)
        started, status = time.perf_counter(), CLIENT_GONE
        request_id = scope["tenfold.id"] = self._request_id(scope)

        async def send_marked(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start" and not scope[CONNECTION].gone:
                status = message["status"]
                marks = [(b"x-request-id", request_id), (b"x-content-type-options", b"nosniff")]
                message["headers"] = [*message["headers"], *marks]
            await send(message)

        with suppress(asyncio.CancelledError):  # the client left while its response was being sent
            await self._inner(scope, receive, send_marked)
        seconds = time.perf_counter() - started
        route = scope.get(ROUTE) or getattr(scope.get("route"), "path", "other")
        self.service.monitor.answered(route, status, seconds)
        if self._log and (route not in PROBES or status != 200):
            self._log.add(request_id, scope["method"], scope["raw_path"], status, seconds)
        return None

    async def _live(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def note(message: Message) -> None:
            if message["type"] == "lifespan.startup.complete":
                self.service = scope["state"]["service"]
            elif self._log:
                self._log.flush()
            await send(message)

        await self.app(scope, receive, note)

    def _request_id(self, scope: Scope) -> bytes:
        for name, value in scope["headers"]:
            if name == b"x-request-id" and USABLE_ID.fullmatch(value):
                return bytes(value)
        return b"%s-%d" % (self._id_prefix, next(self._ids))

    def _check_key(self, scope: Scope, key: bytes) -> None:
        if scope["path"] in OPEN or scope["path"].startswith(STATIC):
            return
        scheme, _, given = dict(scope["headers"]).get(b"authorization", b"").partition(b" ")
        if not (hmac.compare_digest(given.strip(), key) and scheme.lower() == b"bearer"):
            detail = "The API key is missing or wrong. Send it as the header `Authorization: Bearer KEY`."
            raise RefusalError(401, detail, {"WWW-Authenticate": "Bearer"})

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            if direct := scope["path"] == "/classify" and scope["method"] == "POST":
                scope[ROUTE] = "/classify"
            if self._key is not None:
                self._check_key(scope, self._key)
            if not direct:
                return await self.app(scope, receive, send)
            request = Request(scope, receive)
            response = await classify(request, read_options(request))
        except (Exception, asyncio.CancelledError) as error:
            if scope[CONNECTION].gone:
                return release(error)
            response = self._refuse(scope, error)
        return await response(scope, receive, send)

    def _refuse(self, scope: Scope, error: BaseException) -> Response:
        if isinstance(error, asyncio.CancelledError):
            refusal: RefusalError = BusyError("shutdown", "The server is shutting down.")
        else:
            refusal = as_refusal(error)
            if not isinstance(error, EXPECTED):
                logger.error("Request %s failed", scope["tenfold.id"].decode(), exc_info=error)
        if isinstance(refusal, BusyError):
            self.service.monitor.refusals(refusal.reason).inc()
        release(error)
        return refusal.response()


def release(error: BaseException | None) -> None:
    """An exception's frames hold the upload, in a cycle that would last until the next full collection."""
    while error:
        traceback.clear_frames(error.__traceback__)
        error.__traceback__, error = None, error.__context__

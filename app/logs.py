"""One line for each event, as text or JSON, on standard error."""

import asyncio
import logging
import sys
import time
from contextlib import suppress
from functools import lru_cache
from typing import Any

from pydantic_core import to_json

from app.settings import Settings

FLUSH_SECONDS = 0.05
LINES_PER_WRITE = 10
MAX_PATH = 200

logger = logging.getLogger("tenfold")


@lru_cache(1)
def _second(whole: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(whole))


def _line(as_json: bool, when: float, level: str, message: str, **fields: Any) -> str:
    stamp = f"{_second(int(when))}.{int(when % 1 * 1000):03}Z"
    if as_json:
        return to_json({"time": stamp, "level": level, "message": message, **fields}).decode()
    return " ".join([stamp, level, message, *[f"{name}={value}" for name, value in fields.items()]])


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self.as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        message = record.getMessage().strip()
        if record.exc_info:
            message += "\n" + self.formatException(record.exc_info)
        return _line(
            self.as_json, record.created, record.levelname, message if self.as_json else message.replace("\n", "\\n")
        )


def configure(settings: Settings) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(settings.log_format == "json"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    for name in ("tenfold", "uvicorn.error"):
        logging.getLogger(name).setLevel(logging.INFO)
    for name in ("python_multipart", "PIL"):  # they quote bytes of uploads
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)


class AccessLog:
    """Bypasses `logging`, and writes in bursts: together they would cost a tenth of a small request."""

    def __init__(self, settings: Settings) -> None:
        self._as_json = settings.log_format == "json"
        self._requests: list[tuple[float, bytes, str, bytes, int, float]] = []

    def add(self, request_id: bytes, method: str, path: bytes, status: int, seconds: float) -> None:
        if not self._requests:
            asyncio.get_running_loop().call_later(FLUSH_SECONDS, self.flush)
        self._requests.append((time.time(), request_id, method, path[:MAX_PATH], status, seconds))

    def flush(self) -> None:
        requests, self._requests = self._requests, []
        lines = [
            _line(
                self._as_json,
                when,
                "INFO",
                "request",
                id=request_id.decode(),
                method=method,
                path=path.decode("ascii", "backslashreplace"),
                status=status,
                ms=int(seconds * 1e5) / 100,
            )
            for when, request_id, method, path, status, seconds in requests
        ]
        with suppress(OSError):  # a closed log is no reason to stop answering
            # A pipe keeps writes of up to 4 KiB whole, so workers' lines do not cut into each other.
            for start in range(0, len(lines), LINES_PER_WRITE):
                sys.stderr.write("\n".join(lines[start : start + LINES_PER_WRITE]) + "\n")

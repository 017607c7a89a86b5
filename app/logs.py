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

logger = logging.getLogger("tenfold")


@lru_cache(1)
def _second(whole: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(whole))


def _line(as_json: bool, level: str, message: str, **fields: Any) -> str:
    now = time.time()
    stamp = f"{_second(int(now))}.{int(now % 1 * 1000):03}Z"
    if as_json:
        return to_json({"time": stamp, "level": level, "message": message, **fields}).decode()
    return f"{stamp} {level} {message} {' '.join([f'{k}={v}' for k, v in fields.items()])}".rstrip()


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self.as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        message = record.getMessage().strip()
        if record.exc_info:
            message += "\n" + self.formatException(record.exc_info)
        return _line(self.as_json, record.levelname, message if self.as_json else message.replace("\n", "\\n"))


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
        self._lines: list[str] = []

    def add(self, **fields: Any) -> None:
        if not self._lines:
            asyncio.get_running_loop().call_later(FLUSH_SECONDS, self.flush)
        self._lines.append(_line(self._as_json, "INFO", "request", **fields) + "\n")

    def flush(self) -> None:
        lines, self._lines = self._lines, []
        with suppress(OSError):  # a closed log is no reason to stop answering
            # A pipe keeps writes of up to 4 KiB whole, so workers' lines do not cut into each other.
            for start in range(0, len(lines), LINES_PER_WRITE):
                sys.stderr.write("".join(lines[start : start + LINES_PER_WRITE]))

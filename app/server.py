"""Runs the application in one process or several."""

import ctypes
import gc
import os
import signal
import sys
import tempfile
from functools import partial

import uvicorn
from uvicorn.supervisors import Multiprocess

from app import logs
from app.gateway import Gateway
from app.main import create_app
from app.monitoring import SHARED_FOLDER
from app.protocol import Connection
from app.service import load_models
from app.settings import Settings
from model.runtime.memory import MIB

GRACE_SECONDS = 6  # then what is unfinished gets 503; with the drain and the threads' exit, under Docker's 10
KEEP_ALIVE_SECONDS = 75
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8  # malloc.h


def _tune_allocator() -> None:
    """glibc would keep each thread's largest picture for ever, yet hand back and re-fault the small buffers."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(M_MMAP_THRESHOLD, 4 * MIB)
        mallopt(M_TRIM_THRESHOLD, 8 * MIB)
        mallopt(M_ARENA_MAX, 1)


def _start(settings: Settings) -> Gateway:
    _tune_allocator()
    logs.configure(settings)
    return create_app(settings, load_models(settings))


def serve(settings: Settings) -> None:
    config = uvicorn.Config(
        partial(_start, settings),
        factory=True,
        host=settings.host,
        port=settings.port,
        workers=settings.workers,
        http=Connection,
        ws="none",
        lifespan="on",
        interface="asgi3",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_lame_duck=settings.drain_seconds,
        timeout_graceful_shutdown=GRACE_SECONDS,
    )
    if settings.workers == 1:
        # uvicorn raises the signal again once it has shut down; a clean stop should exit with 0.
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, lambda *_: sys.exit(0))
        uvicorn.Server(config).run()
        return
    load_models(settings)  # so that a bad model fails once, here
    gc.enable()
    logs.configure(settings)
    with tempfile.TemporaryDirectory(prefix="tenfold-") as folder:
        os.environ[SHARED_FOLDER] = folder
        Multiprocess(config, [config.bind_socket()]).run()

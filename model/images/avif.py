"""AVIF, decoded in helper processes.

Its decoder believes the size in the coded data, which a forged header can hide, and Pillow then copies the picture
while it holds the interpreter lock. In a helper, the system enforces the memory that was planned, and no one stalls.
"""

import atexit
import io
import os
import pickle
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from PIL import Image

from model.images.boxes import primary_cicp
from model.images.framing import Region
from model.images.plugins import PluginSource
from model.images.source import REDUCING_GAP, ColourSpace
from model.runtime.cores import available_cores
from model.runtime.memory import MIB

HELPER = Path(__file__).with_name("avif_helper.py")
ALLOCATOR = {"MALLOC_ARENA_MAX": "1", "MALLOC_MMAP_THRESHOLD_": str(4 * MIB)}  # so that glibc gives pictures back
THREAD_BYTES = 12 * MIB  # a decoding thread's stack and buffers
PIXELS_A_THREAD = 1_000_000
MAX_THREADS = 4
MAX_IDLE = 2
EXIF_ITEM = re.compile(rb"(infe[\2\3]\0\0.{5,7})Exif", re.DOTALL)


class _Helper:
    def __init__(self) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-P", HELPER],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | ALLOCATOR,
            start_new_session=True,  # Ctrl-C is for its parent, which then closes its input
        )

    def decode(self, *request: object) -> Image.Image:
        assert self.process.stdin and self.process.stdout
        try:
            pickle.dump(request, self.process.stdin)
            self.process.stdin.flush()
            answer = pickle.load(self.process.stdout)
        except (BrokenPipeError, EOFError, pickle.UnpicklingError):
            answer = "it takes more memory than its header says"
        if isinstance(answer, str):
            raise ValueError(answer)
        return Image.frombytes(*answer)

    def close(self) -> None:
        with suppress(BrokenPipeError), self.process:
            self.process.kill()


_idle: list[_Helper] = []


def _take_helper() -> _Helper:
    with suppress(IndexError):
        while (helper := _idle.pop()).process.poll() is not None:
            helper.close()
        return helper
    return _Helper()


@atexit.register
def _close_idle(keep: int = 0) -> None:
    with suppress(IndexError):
        while len(_idle) > keep:
            _idle.pop().close()


class Avif(PluginSource):
    plain_bytes, converted_bytes = 14, 17

    def __init__(self, data: bytes) -> None:
        from PIL.AvifImagePlugin import AvifImageFile

        # Orientation comes from the container, so Exif is of no use here, and a bad one would fail the picture.
        self._data = EXIF_ITEM.sub(rb"\1skip", data)
        super().__init__(AvifImageFile(io.BytesIO(self._data)))
        self._factor = self._threads = 1
        self._memory = 0

    def plan(self, shrink: float) -> int:
        self._factor = max(int(shrink / REDUCING_GAP), 1)
        if self.pixels >= 2 * PIXELS_A_THREAD:
            self._threads = min(self.pixels // PIXELS_A_THREAD, available_cores(), MAX_THREADS)
        self._memory = super().plan(shrink) + 2 * len(self._data) + self._threads * THREAD_BYTES
        return self._memory

    def decode(self, region: Region | None) -> Image.Image:
        helper = _take_helper()
        try:
            image = helper.decode(self._data, region and tuple(region), self._factor, self._threads, self._memory)
        except BaseException:
            helper.close()
            raise
        _idle.append(helper)
        _close_idle(keep=MAX_IDLE)
        return image

    def colour_space(self) -> ColourSpace:
        return super().colour_space() or primary_cicp(self._data)

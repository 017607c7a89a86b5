"""The program that `avif.py` starts. It imports only Pillow, to start quickly and stay small."""

import io
import mmap
import pickle
import sys
from pathlib import Path

from PIL import AvifImagePlugin

Box = tuple[int, int, int, int]
Pixels = tuple[str, tuple[int, int], bytes]


def _limit_memory(more: int) -> None:
    if sys.platform == "linux":
        import resource

        used = int(Path("/proc/self/statm").read_text().split()[5]) * mmap.PAGESIZE
        _, hard = resource.getrlimit(resource.RLIMIT_DATA)
        resource.setrlimit(resource.RLIMIT_DATA, (hard if more < 0 else used + more, hard))


def _decode(data: bytes, region: Box | None, factor: int, threads: int, memory: int) -> Pixels:
    AvifImagePlugin.DEFAULT_MAX_THREADS = threads
    _limit_memory(memory)
    try:
        with AvifImagePlugin.AvifImageFile(io.BytesIO(data)) as image:
            image.load()
        small = image.reduce(factor, region)
        return small.mode, small.size, small.tobytes()
    finally:
        _limit_memory(-1)


def _answer() -> Pixels | str:
    request = pickle.load(sys.stdin.buffer)
    try:
        return _decode(*request)
    except Exception as error:
        return str(error) or "it takes more memory than its header says"


if __name__ == "__main__":
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        pickle.dump(_answer(), sys.stdout.buffer)
        sys.stdout.buffer.flush()

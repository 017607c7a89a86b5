"""Starting servers, loading them, and printing what was measured."""

import base64
import http.client
import os
import re
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import psutil

HERE = Path(__file__).parent
WORK = HERE / "work"
TENFOLD = str(Path(sys.executable).with_name("tenfold"))
CORES = sorted(os.sched_getaffinity(0))[:2]
SERVER_CORE, CLIENT_CORE = CORES
BOUNDARY = "----------------------------0123456789abcdef"


class Body(NamedTuple):
    data: bytes
    content_type: str


def raw(picture: bytes) -> Body:
    return Body(picture, "application/octet-stream")


def form(*pictures: bytes) -> Body:
    kind = "png" if pictures[0].startswith(b"\x89PNG") else "jpeg"  # BentoML believes the declared type
    headers = f'Content-Disposition: form-data; name="file"; filename="a"\r\nContent-Type: image/{kind}'
    parts = b"".join(f"--{BOUNDARY}\r\n{headers}\r\n\r\n".encode() + picture + b"\r\n" for picture in pictures)
    return Body(parts + f"--{BOUNDARY}--\r\n".encode(), f"multipart/form-data; boundary={BOUNDARY}")


def in_json(picture: bytes) -> Body:
    return Body(b'{"picture": "%s"}' % base64.b64encode(picture), "application/json")


def pinned(command: Sequence[object], cores: Iterable[int] = (SERVER_CORE,)) -> list[str]:
    return ["taskset", "-c", ",".join(map(str, cores)), *map(str, command)]


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The median."""

    def once() -> float:
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    return statistics.median(once() for _ in range(repeats))


@dataclass
class Server:
    process: psutil.Process
    port: int
    first_answer: float = 0

    @property
    def family(self) -> list[psutil.Process]:
        return [self.process, *self.process.children(recursive=True)]

    def resident_mb(self) -> float:
        return float(sum(member.memory_info().rss for member in self.family) / 1e6)

    def peak_mib(self) -> float:
        """Of the main process."""
        return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[0]) / 1024

    def connect(self) -> closing[http.client.HTTPConnection]:
        return closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60))

    def latency(self, path: str, body: Body | None, repeats: int = 1) -> float:
        """Seconds, for one request at a time on one connection."""

        def ask() -> None:
            headers = {"Content-Type": body.content_type} if body else {}
            connection.request("POST" if body else "GET", path, body and body.data, headers)
            response = connection.getresponse()
            if response.read() and response.status != 200:
                raise http.client.HTTPException(f"{path} answered {response.status}")

        with self.connect() as connection:
            return seconds(ask, repeats)

    def throughput(self, body: Body, duration: int, path: str = "/classify", connections: int = 16) -> float:
        """Answers a second that say "cat". Returns once the server is idle again."""
        (file := WORK / "body").write_bytes(body.data)
        command = ["wrk", "-t1", f"-c{connections}", f"-d{duration}s", "--timeout", "60s", "-s", HERE / "wrk.lua"]
        command += [f"http://127.0.0.1:{self.port}{path}", "--", file, body.content_type]
        rate, wrong = subprocess.check_output(pinned(command, [CLIENT_CORE])).split()[-2:]
        if int(wrong):
            print(f"{int(wrong)} wrong answers from {self.process.cmdline()}", file=sys.stderr)
        for _ in range(100):
            before = self._cpu_seconds()
            time.sleep(0.1)
            if self._cpu_seconds() - before < 0.03:
                break
        return float(rate)

    def _cpu_seconds(self) -> float:
        return float(sum(sum(member.cpu_times()[:2]) for member in self.family))

    @contextmanager
    def awake(self) -> Iterator[None]:
        """Leaves it suspended, so that its idling takes nothing from the next server."""
        for member in self.family:
            member.resume()
        yield
        for member in self.family:
            member.suspend()


@contextmanager
def started(
    command: Sequence[object], probe: Body, env: Mapping[str, str] = {}, cores: Iterable[int] = (SERVER_CORE,)
) -> Iterator[Server]:
    """`{port}` in the command becomes a free port."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    launch = [part.replace("{port}", str(port)) for part in pinned(command, cores)]
    with (WORK / "servers.log").open("w") as log:
        began = time.perf_counter()
        process = psutil.Popen(launch, cwd=HERE / "peers", env={**os.environ, **env}, stdout=log, stderr=log)
    server = Server(process, port)
    try:
        while not server.first_answer:
            if process.poll() is not None or time.perf_counter() - began > 60:
                raise RuntimeError(f"{launch} did not start; see {WORK / 'servers.log'}")
            time.sleep(0.005)
            with suppress(OSError, http.client.HTTPException):
                server.latency("/classify", probe)
                server.first_answer = time.perf_counter() - began
        yield server
    finally:
        with suppress(psutil.NoSuchProcess):
            for member in server.family:
                member.kill()
        process.wait()


def tenfold(*options: str) -> list[str]:
    return [TENFOLD, "serve", "--port", "{port}", *options]


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in chain([headings, ["---"] * len(headings)], rows):
        print("|", " | ".join(map(str, row)), "|", flush=True)
    print()

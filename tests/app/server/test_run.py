import http.client
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psutil
import pytest

from app.http.logs import MAX_WAITING
from tests.pictures import encode, flat, photo, send_huge
from tests.support import (
    CAT,
    TENFOLD,
    Server,
    environment,
    free_port,
    head,
    problem,
    program,
    read_response,
    running,
    serve,
    wait_for,
)

SMALL = flat("red")


def test_it_listens_on_loopback_connects_nowhere_and_writes_no_upload(tmp_path):
    trace, calls = tmp_path / "trace", "connect,sendto,sendmsg,openat,creat"
    command = [program("strace"), "-D", "-f", "--seccomp-bpf", "-e", f"trace={calls}", "-o", trace, TENFOLD]
    with serve(
        tmp_path, command=command, env={"PYTHONDONTWRITEBYTECODE": "1", "COVERAGE_PROCESS_CONFIG": ""}
    ) as server:
        listening = [c for c in psutil.Process(server.process.pid).net_connections() if c.status == "LISTEN"]
        assert [c.laddr.ip for c in listening] == ["127.0.0.1"]
        assert server.post("/classify", files={"f": CAT.ljust(20 << 20, b"\0")}).json()["label"] == "cat"
    lines = trace.read_text().splitlines()
    assert any("default.onnx" in line for line in lines)
    assert [line for line in lines if "AF_INET" in line or "O_CREAT" in line or "O_TMPFILE" in line] == []


@pytest.mark.parametrize("workers", [1, 2])
def test_sigterm_under_load_answers_every_accepted_request(tmp_path, workers):
    statuses, stopping = [], threading.Event()

    def hammer(port):
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=20)
        while True:
            connection.request("POST", "/classify", SMALL)
            with connection.getresponse() as response:
                statuses.append(response.status)
                if response.read() and response.will_close:
                    return stopping.set()

    with (
        serve(tmp_path, workers=workers, drain_seconds=1) as server,
        ThreadPoolExecutor(8) as pool,
        ExitStack() as stack,
    ):
        clients = [pool.submit(hammer, server.port) for _ in range(8)]
        slow = send_huge(stack, server, 3)
        wait_for(lambda: len(statuses) > 100)
        server.process.send_signal(signal.SIGTERM)
        assert stopping.wait(20)
        wait_for(lambda: server.get("/readyz").status_code == 503)
        assert [read_response(connection).status_code for connection in slow] == [200] * 3
        assert [client.exception() for client in clients] == [None] * 8
        assert server.process.wait(20) == 0
    assert set(statuses) == {200}


def test_what_cannot_finish_by_the_end_of_shutdown_gets_503(tmp_path):
    with serve(tmp_path) as server, server.connect() as stalled:
        stalled.sendall(head(1000, extra="Expect: 100-continue\r\n"))
        assert stalled.recv(100).startswith(b"HTTP/1.1 100")
        server.process.terminate()
        assert "shutting down" in problem(read_response(stalled), 503)
        assert server.process.wait(20) == 0


def test_workers_exit_when_their_parent_is_killed(tmp_path):
    with serve(tmp_path, workers=2, env={"TMPDIR": str(tmp_path)}) as server:
        workers = psutil.Process(server.process.pid).children()
        server.process.kill()

        def ended(worker):
            return not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE

        wait_for(lambda: all(map(ended, workers)))
        with pytest.raises(ConnectionRefusedError):
            server.connect()


@pytest.mark.parametrize(("limit", "statuses"), [("-Sn", {200}), ("-n", {200, 503})])
def test_a_low_limit_on_open_files_drops_nothing(tmp_path, limit, statuses):
    picture = encode(photo(), "WEBP")  # its plugin has yet to be imported
    command = ["sh", "-c", f'ulimit {limit} 200 && exec "$0" "$@"', TENFOLD]
    with serve(tmp_path, command=command) as server, ExitStack() as stack:
        connections = []
        for _ in range(250):
            connections.append(stack.enter_context(server.connect()))
            connections[-1].sendall(head(len(picture)) + picture)
        assert {read_response(connection).status_code for connection in connections} == statuses
    assert ("ulimit" in server.log) == (503 in statuses)


def test_a_stalled_log_reader_stops_neither_serving_nor_shutdown():
    port, request = free_port(), b"GET /%s HTTP/1.1\r\n\r\n" % (b"x" * 150)
    with running(
        [TENFOLD, "serve", "--port", port], stderr=subprocess.PIPE, env=environment(drain_seconds=0)
    ) as process:
        assert any(b"running on" in line for line in process.stderr)
        with Server(process, None, port) as server, server.connect() as connection:
            for _ in range(MAX_WAITING + 1000):
                connection.sendall(request)
                assert read_response(connection).status_code == 404
            assert 0 < server.sample("tenfold_log_lines_dropped_total") < 1010
        process.terminate()
        assert process.wait(20) == 0

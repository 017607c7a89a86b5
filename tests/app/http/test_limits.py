"""Limits, overload, access and shutdown, against real server processes."""

import http.client
import re
import select
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psutil
import pytest

from model.runtime.cores import available_cores
from model.runtime.memory import Budget
from tests.pictures import flat, huge_png, raw_png, write_files
from tests.support import CAT, COFFEE, TENFOLD, head, problem, program, read_response, serve, wait_for

HUGE = huge_png()
SMALL = flat("red")


def send_huge(stack, server, count):
    connections = [stack.enter_context(server.connect()) for _ in range(count)]
    for connection in connections:
        connection.sendall(head(len(HUGE)) + HUGE)
    return connections


def test_a_declared_length_past_the_limit_is_refused_before_the_body(server):
    with server.connect() as connection:
        connection.sendall(head((64 << 20) + 1, extra="Expect: 100-continue\r\n"))
        assert connection.recv(12) == b"HTTP/1.1 413"


def test_files_and_pixels_past_the_default_limits(server):
    assert len(server.post("/classify/batch", files=[("f", SMALL)] * 256).json()["results"]) == 256
    assert "256 files" in problem(server.post("/classify/batch", files=[("f", SMALL)] * 257), 413)
    assert "fields" in problem(server.post("/classify", files={"f": SMALL}, data={"x": ["y"] * 500}), 413)
    assert "megapixels" in problem(server.post("/classify", content=raw_png(50000, 50000, 8, 2, [])), 413)


def test_limits_can_be_set(tmp_path):
    with serve(tmp_path, max_request_mib=0.5, max_files=2, max_pixels=1000, upload_timeout=0.3) as server:
        with server.connect() as connection:  # counted as it streams, and refused before it ends
            connection.sendall(
                b"POST /classify HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nfffff\r\n" + bytes(600_000)
            )
            assert "0.5 MiB" in problem(read_response(connection), 413)
        assert "2 files" in problem(server.post("/classify/batch", files=[("f", SMALL)] * 3), 413)
        assert "megapixels" in problem(server.post("/classify", content=CAT), 413)
        with server.connect() as connection:
            connection.sendall(head(1000) + b"\x89PNG")
            assert "stalled" in problem(read_response(connection), 408)
        with server.connect() as connection, pytest.raises(ConnectionError):
            connection.sendall(b"POST /classify HTTP/1.1\r\nHo")
            read_response(connection)


def test_a_fast_start_does_not_excuse_a_trickle(tmp_path):
    with serve(tmp_path, upload_timeout=0.5) as server, server.connect() as connection:
        connection.sendall(head(2 << 20) + bytes(1 << 20))
        wait_for(lambda: select.select([connection], [], [], 0)[0] or not connection.send(b"x"))
        assert "stalled" in problem(read_response(connection), 408)


def test_pipelined_requests_are_answered_in_order(server):
    with server.connect() as connection:
        connection.sendall(b"".join(head(len(body)) + body for body in (CAT, b"text", COFFEE)))
        connection.sendall(b"GET /healthz HTTP/1.1\r\nConnection: close\r\n\r\n")
        answers = b"".join(iter(lambda: connection.recv(65536), b""))
    assert re.findall(rb'"(?:label|status)":"?(\w+)', answers) == [b"cat", b"415", b"unknown", b"ok"]


def test_held_uploads_are_bounded_and_leave_room_for_small_ones(tmp_path):
    large = CAT.ljust(3 << 20, b"\0")
    with serve(tmp_path, max_request_mib=4, upload_memory_mib=4) as server:
        with server.connect() as slow:
            slow.sendall(head(4 << 20) + large)
            wait_for(lambda: server.post("/classify", content=large).status_code == 503)
            assert server.post("/classify", content=large).headers["retry-after"] == "1"
            assert server.post("/classify", content=CAT).json()["label"] == "cat"
        wait_for(lambda: server.post("/classify", content=large).status_code == 200)
        assert server.sample('tenfold_refusals_total{reason="uploads"}') >= 2


def test_small_pictures_and_probes_pass_huge_ones_and_abandoned_work_is_dropped(tmp_path):
    with serve(tmp_path, threads=1) as server:
        with ExitStack() as stack:
            send_huge(stack, server, 30)
            wait_for(lambda: server.sample("tenfold_queue_depth") > 20)
            assert server.post("/classify", content=CAT).json()["label"] == "cat"
            assert server.get("/healthz").status_code == server.get("/readyz").status_code == 200
            assert server.sample("tenfold_queue_depth") > 10
        wait_for(lambda: server.sample("tenfold_queue_depth") == 0)
        assert server.post("/classify", content=HUGE).status_code == 200  # after all that was ahead of it
        assert server.sample('tenfold_batch_size_sum{model="default"}') < 22
        assert server.sample('tenfold_requests_total{route="/classify",status="499"}') > 10


@pytest.mark.parametrize(("settings", "reason"), [({"max_queue": 3}, "queue"), ({}, "decoding")])
def test_a_full_server_says_503(tmp_path, settings, reason):
    with serve(tmp_path, threads=1, **settings) as server, ExitStack() as stack:
        last = send_huge(stack, server, 90)[-1]
        assert problem(response := read_response(last), 503)
        assert response.headers["retry-after"] == "1"
        assert server.sample(f'tenfold_refusals_total{{reason="{reason}"}}') > 0


def test_connections_are_bounded(tmp_path):
    with serve(tmp_path, max_connections=1) as server, server.connect(), server.connect() as second:
        assert "connections" in problem(read_response(second), 503)


def test_decoding_memory_is_bounded_and_given_back(tmp_path):
    with serve(tmp_path, threads=6, decode_memory_mib=300) as server, ExitStack() as stack:
        before, peak = server.resident_mib, 0
        with ThreadPoolExecutor(6) as pool:
            responses = [pool.submit(read_response, each) for each in send_huge(stack, server, 6)]
            while not all(response.done() for response in responses):
                peak = max(peak, server.resident_mib)
                time.sleep(0.005)
        assert [response.result().status_code for response in responses] == [200] * 6
        assert peak - before < 300
        assert server.resident_mib - before < 80
        assert "limit is 270" in problem(server.post("/classify", content=raw_png(7000, 7000, 8, 6, [])), 413)


def test_a_budget_is_never_overspent():
    budget, spent, seen = Budget(10), [], []

    def spend(amount):
        with budget.claim(amount):
            spent.append(min(amount, 10))
            seen.append(sum(spent))
            time.sleep(0.001)
            spent.remove(min(amount, 10))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(spend, [3, 4, 99, 1, 7] * 20))
    assert (len(seen), max(seen)) == (100, 10)


@pytest.mark.parametrize(
    "files",
    [
        {"cpu.max": b"50000 100000"},
        {"pods/cpu.max": b"100000 100000", "pods/ours/cpu.max": b"max 100000"},
        {"cpu/cpu.cfs_quota_us": b"100000\n", "cpu/cpu.cfs_period_us": b"100000\n"},
    ],
)
def test_a_cpu_quota_caps_the_cores(tmp_path, files):
    write_files(tmp_path, files | {"membership": b"0::/pods/ours\n"})
    assert available_cores(tmp_path, tmp_path / "membership") == 1


def test_the_key_guards_all_but_probes_and_pages(tmp_path):
    with serve(tmp_path, api_key="sécret\n") as server:
        for path in ["/healthz", "/readyz", "/", "/docs", "/openapi.json", "/static/page.js"]:
            assert server.get(path).status_code == 200
        paths = server.get("/openapi.json").json()["paths"]
        for path in set(paths) - {"/healthz", "/readyz"}:
            assert "Bearer" in problem(server.request(next(iter(paths[path])), path), 401)
        for wrong in ["Bearer", "Bearer secret", "Basic sécret", "sécret"]:
            assert server.get("/models", headers={"Authorization": wrong.encode()}).status_code == 401
        assert server.post("/classify", content=CAT, headers={"Authorization": "bearer sécret".encode()}).is_success
        with server.connect() as connection:
            connection.sendall(head(1000, extra="Expect: 100-continue\r\n"))
            assert connection.recv(12) == b"HTTP/1.1 401"
        with server.connect() as connection:
            connection.sendall(b"GET /static/../models HTTP/1.1\r\n\r\n")
            assert read_response(connection).status_code == 404
    assert "cret" not in server.log


def test_cors_is_off_unless_set(server, tmp_path):
    origin = {"Origin": "https://app.example"}
    assert "access-control-allow-origin" not in server.post("/classify", content=CAT, headers=origin).headers
    with serve(tmp_path, cors_origins="https://app.example/", api_key="k") as open_:
        asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
        assert open_.options("/classify", headers=origin | asking).status_code == 200
        assert open_.post("/classify", headers=origin).headers["access-control-allow-origin"] == origin["Origin"]
        assert (
            "access-control-allow-origin" not in open_.get("/healthz", headers={"Origin": "https://b.example"}).headers
        )


def test_it_listens_on_loopback_connects_nowhere_and_writes_no_upload(tmp_path):
    trace, calls = tmp_path / "trace", "connect,sendto,sendmsg,openat,creat"
    command = [program("strace"), "-D", "-f", "--seccomp-bpf", "-e", f"trace={calls}", "-o", trace, TENFOLD]
    with serve(tmp_path, command=command, env={"PYTHONDONTWRITEBYTECODE": "1"}) as server:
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

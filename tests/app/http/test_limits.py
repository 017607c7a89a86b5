"""Limits and overload, against real server processes."""

import select
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import pytest

from tests.pictures import encode, flat, huge_png, padded, photo, raw_png, send_huge
from tests.support import CAT, COFFEE, head, problem, read_response, serve, wait_for

SMALL = flat("red")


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


def test_a_fast_start_does_not_excuse_a_trickle(tmp_path):
    with serve(tmp_path, upload_timeout=0.5) as server, server.connect() as connection:
        connection.sendall(head(2 << 20) + bytes(1 << 20))
        wait_for(lambda: select.select([connection], [], [], 0)[0] or not connection.send(b"x"))
        assert "stalled" in problem(read_response(connection), 408)


def test_small_pictures_and_probes_pass_huge_ones_and_abandoned_work_is_dropped(tmp_path):
    with serve(tmp_path, threads=1) as server:
        with ExitStack() as stack:
            send_huge(stack, server, 30)
            wait_for(lambda: server.sample("tenfold_queue_depth") > 20)
            assert server.post("/classify", content=CAT).json()["label"] == "cat"
            assert server.get("/healthz").status_code == server.get("/readyz").status_code == 200
            assert server.sample("tenfold_queue_depth") > 10
        wait_for(lambda: server.sample("tenfold_queue_depth") == 0)
        assert server.post("/classify", content=huge_png()).status_code == 200  # after all that was ahead of it
        assert server.sample('tenfold_batch_size_sum{model="default"}') < 22
        assert server.sample('tenfold_requests_total{route="/classify",status="499"}') > 10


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


def test_a_picture_that_waits_too_long_gets_503(tmp_path):
    with serve(tmp_path, threads=1, max_wait=0.3) as server, ExitStack() as stack:
        responses = [read_response(connection) for connection in send_huge(stack, server, 20)]
        assert responses[0].is_success
        assert "waited 0.3 seconds" in problem(responses[-1], 503)
        assert responses[-1].headers["retry-after"] == "1"
        assert server.sample('tenfold_refusals_total{reason="decoding"}') == sum(not r.is_success for r in responses)


def test_a_burst_far_beyond_the_room_is_all_answered_in_bounded_memory(tmp_path):
    def upload(number):
        body = padded(3 << 20, CAT)
        options = [{"content": body}, {"files": {"f": body}}, {"content": iter([body])}][number % 3]
        return (response := server.post("/classify", **options)).json().get("label", response.text)

    with serve(tmp_path, max_request_mib=4, upload_memory_mib=12) as server, ThreadPoolExecutor(90) as pool:
        before = server.resident_mib
        assert list(pool.map(upload, range(180))) == ["cat"] * 180
        assert server.peak_mib - before < 120


def test_slow_uploads_leave_room_and_waiting_for_it_is_no_stall(tmp_path):
    large, photo_ = padded(20 << 20, CAT), padded(3 << 20, CAT)
    with serve(tmp_path, upload_memory_mib=32, upload_timeout=1) as server, ThreadPoolExecutor(1) as pool:
        with server.connect() as slow:
            slow.sendall(head(len(large)) + large[:-20_000])
            second = pool.submit(server.post, "/classify", content=large)
            for _ in range(10):
                assert server.post("/classify", content=photo_).json()["label"] == "cat"
                time.sleep(0.2)
                assert not second.done()
                slow.sendall(bytes(2000))
            assert read_response(slow).json()["label"] == "cat"
        assert second.result().json()["label"] == "cat"


def test_an_upload_that_waits_too_long_for_room_gets_503(tmp_path):
    large = padded(3 << 20, CAT)
    with serve(tmp_path, upload_memory_mib=4, max_wait=0.2) as server:
        with server.connect() as slow:
            slow.sendall(head(4 << 20) + large)
            wait_for(lambda: server.post("/classify", content=large).status_code == 503)
            assert server.post("/classify", content=CAT).json()["label"] == "cat"
        wait_for(lambda: server.post("/classify", content=large).status_code == 200)
        assert server.sample('tenfold_refusals_total{reason="uploads"}') >= 1


@pytest.mark.parametrize(("max_wait", "status"), [(30, 200), (3, 503)])
def test_an_upload_that_was_held_up_may_be_slow_to_resume(tmp_path, max_wait, status):
    large = padded(3 << 20, CAT)
    with (
        serve(tmp_path, upload_memory_mib=4, upload_timeout=1, max_wait=max_wait) as server,
        server.connect() as slow,
        server.connect() as held,
    ):
        slow.sendall(head(len(large)) + large[:-35_000])
        assert server.post("/classify", content=CAT).is_success  # by now the first has the room
        held.sendall(head(len(large)))
        for _ in range(17):
            time.sleep(0.2)
            slow.sendall(bytes(2000))
        slow.sendall(bytes(1000))
        time.sleep(1.5)
        held.sendall(large)
        assert read_response(held).status_code == status


def test_a_batch_may_be_far_larger_than_a_picture(tmp_path):
    files = [("f", padded(size << 20, picture)) for size, picture in [(3, CAT), (5, CAT), (1, COFFEE)] * 30]
    with serve(tmp_path, max_request_mib=4, upload_memory_mib=8) as server:
        before = server.resident_mib
        results = server.post("/classify/batch", files=files, data={"top_k": 1}).json()["results"]
        assert [each.get("label") or each["error"]["status"] for each in results] == ["cat", 413, "unknown"] * 30
        assert list(results[0]["probabilities"]) == ["cat"]
        assert server.peak_mib - before < 60
        late = [*files[:6], ("threshold", (None, "0.9"))]
        assert "before the files" in problem(server.post("/classify/batch", files=late), 422)


def test_a_refused_or_abandoned_batch_leaves_nothing_behind(tmp_path):
    with serve(tmp_path, max_request_mib=1, upload_memory_mib=1, max_files=20, threads=1) as server:
        assert "20 files" in problem(server.post("/classify/batch", files=[("f", huge_png()), ("f", b"\0")] * 11), 413)
        with pytest.raises(httpx.ReadTimeout):
            server.post("/classify/batch", files=[("f", huge_png())] * 6, timeout=httpx.Timeout(20, read=0.1))
        wait_for(lambda: server.sample("tenfold_queue_depth") == 0)
        assert server.post("/classify", content=padded(1 << 20, CAT)).json()["label"] == "cat"
    assert "never retrieved" not in server.log


def test_batches_of_huge_pictures_take_turns_with_other_requests(tmp_path):
    form = httpx.Request("POST", "/", files=[("f", huge_png())] * 256)
    request = (
        head(len(form.read()), "/classify/batch", f"Content-Type: {form.headers['content-type']}\r\n") + form.read()
    )
    with serve(tmp_path, threads=1) as server, ThreadPoolExecutor(4) as pool, ExitStack() as stack:
        for _ in range(4):
            connection = stack.enter_context(server.connect())
            pool.submit(connection.sendall, request)
            stack.callback(connection.shutdown, socket.SHUT_RDWR)
        wait_for(lambda: server.sample("tenfold_queue_depth") > 90)
        assert server.post("/classify", content=CAT).json()["label"] == "cat"
        assert server.post("/classify", content=encode(photo((4032, 3024)), "BMP")).json()["label"] == "cat"
        assert server.sample('tenfold_batch_size_sum{model="default"}') < 50

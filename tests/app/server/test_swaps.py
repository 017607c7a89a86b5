"""Replacing a model's file under a real server."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psutil

from tests.pictures import flat, tinted
from tests.support import put, serve, tenfold, wait_for

RED, FRENCH = flat("red"), ["rouge", "vert", "bleu"]
ANOTHER_CONNECTION = {"Connection": "close"}


def test_a_hundred_swaps_under_load_fail_and_mix_nothing(tmp_path, colour_model):
    files = [colour_model([f"red {number}", "b", "c"]).read_bytes() for number in range(101)]
    put(files[0], path := tmp_path / "mine.onnx")
    answers, done = set(), threading.Event()

    def hammer():
        while not done.is_set():
            results = server.post("/classify/batch", files=[("f", RED)] * 3).raise_for_status().json()["results"]
            (answer,) = {(each["version"], each["label"], next(iter(each["probabilities"]))) for each in results}
            answers.add(answer)

    with serve(tmp_path, model=path) as server, ThreadPoolExecutor(3) as pool, ExitStack() as stack:
        stack.callback(done.set)
        clients, memory = [pool.submit(hammer) for _ in range(3)], []
        for number, file in enumerate(files):
            put(file, path)
            server.process.send_signal(signal.SIGHUP)
            wait_for(lambda number=number: f"red {number}" in {label for _, label, _ in answers.copy()})
            memory.append(server.resident_mib)
    assert [client.exception() for client in clients] == [None] * 3
    assert len(answers) == len({version for version, _, _ in answers}) == 101
    assert all(label == first for _, label, first in answers)
    assert memory[-1] < memory[20] + 8


def test_metrics_plots_and_gauges_follow_the_file(tmp_path, colour_model):
    tinted(tmp_path / "data", {"red": ((255, 0, 0), 2), "green": ((0, 255, 0), 2)})
    tenfold("evaluate", tmp_path / "data", "--model", path := colour_model(), "--save")
    with serve(tmp_path, model=path) as server:

        def state():
            tags = [server.get(route).headers.get("etag") for route in ("/metrics", "/metrics/confusion.png")]
            return [server.post("/classify", content=RED).json()["version"], *tags]

        old = state()
        assert old[0] == server.get("/models").json()["models"][0]["digest"][:12]
        colour_model(["green", "red", "blue"])
        wait_for(lambda: server.get("/metrics").status_code == 404)
        assert f"--model {path} --save" in server.get("/metrics").json()["detail"]
        tenfold("evaluate", tmp_path / "data", "--model", path, "--save")
        assert wait_for(lambda: server.get("/metrics").json().get("confusions"))
        assert not set(old) & set(new := state())
        text = server.get("/metrics?format=prometheus").text
        assert old[0] not in text and f'model_version="{new[0]}"' in text
        assert 'tenfold_model_accuracy_ratio{model="colours"} 0.0' in text

        path.write_bytes(b"half")
        wait_for(lambda: server.sample('tenfold_model_reloads_total{model="colours",outcome="failed"}'))
        assert server.sample('tenfold_model_file_unusable{model="colours"}') == 1
        assert state() == new
        wait_for(lambda: "goes on serving" in server.log)


def test_every_worker_follows_and_a_new_one_serves_what_the_others_do(tmp_path, colour_model):
    with serve(tmp_path, model=(path := colour_model()), workers=2) as server:

        def workers():
            return [
                each for each in psutil.Process(server.process.pid).children() if "spawn_main" in str(each.cmdline())
            ]

        def labels():
            return {
                server.post("/classify", content=RED, headers=ANOTHER_CONNECTION).json()["label"] for _ in range(20)
            }

        first = workers()
        put(colour_model(FRENCH, "new").read_bytes(), path)
        server.process.send_signal(signal.SIGHUP)
        wait_for(lambda: server.log.count("Serving version") == 2 and labels() == {"rouge"})
        assert workers() == first

        path.write_bytes(b"half")
        for worker in first:
            worker.kill()
        wait_for(lambda: server.log.count("startup complete") == 4, 60)
        assert labels() == {"rouge"}
        put(colour_model(name="new").read_bytes(), path)
        wait_for(lambda: server.log.count("Serving version") == 4 and labels() == {"red"})

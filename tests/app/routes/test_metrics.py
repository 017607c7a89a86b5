import io
import json
import subprocess

import httpx
import onnx
import pytest
from PIL import Image

from app.http.accept import prefers_prometheus
from tests.pictures import tinted
from tests.support import CAT, CLASSES, COFFEE, problem, program, serve, tenfold

PROMETHEUS_3 = (
    "application/openmetrics-text;version=1.0.0;escaping=allow-utf-8;q=0.6,application/openmetrics-text;"
    "version=0.0.1;q=0.5,text/plain;version=1.0.0;escaping=allow-utf-8;q=0.4,text/plain;version=0.0.4;q=0.3,*/*;q=0.2"
)


@pytest.mark.parametrize(
    ("accept", "expected"),
    [
        (PROMETHEUS_3, True),
        ("text/plain", True),
        ("application/json;q=0.5, text/*", True),
        ("", False),
        ("*/*", False),
        ("application/json, text/plain, */*", False),  # axios
        ("text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8", False),
        ("text/plain;q=nonsense", False),
    ],
)
def test_accept_decides_the_format(server, accept, expected):
    response = server.get("/metrics", headers={"Accept": accept})
    assert prefers_prometheus(accept) == expected == response.headers["content-type"].startswith("text/plain")
    assert response.headers["vary"] == "Accept"


def test_the_cached_evaluation_has_an_etag(server):
    response = server.get("/metrics")
    report = response.json()
    assert (report["classes"], report["samples"], report["unknown"]["samples"]) == (CLASSES, 10_000, 1980)
    assert sum(report["confusion_matrix"][i][i] for i in range(10)) / 10_000 == report["accuracy"]
    held = {"If-None-Match": f'"other", W/{response.headers["etag"]}'}
    assert server.get("/metrics", headers=held).status_code == 304
    assert server.get("/metrics?model=classic", headers=held).json()["accuracy"] >= 0.75


def test_evaluations_are_chosen_by_name(server):
    names = server.get("/models").json()["models"][0]["evaluations"]
    assert names == ["scenes", "everyday", server.get("/metrics").json()["dataset"]]
    assert [server.get("/metrics", params={"dataset": name}).json()["samples"] for name in names] == [209, 140, 10_000]
    assert len({server.get("/metrics/top-k.png", params={"dataset": name}).content for name in names}) == 3
    assert "'scenes', 'everyday'" in problem(server.get("/metrics?dataset=nope"), 404)


@pytest.mark.parametrize("plot", ["confusion", "top-k", "confidence"])
def test_plots(server, plot):
    light, dark = (server.get(f"/metrics/{plot}.png?theme={theme}") for theme in ("light", "dark"))
    corners = [Image.open(io.BytesIO(each.content)).convert("L").getpixel((0, 0)) for each in (light, dark)]
    assert corners[0] == 255 and corners[1] < 50
    assert server.get(f"/metrics/{plot}.png", headers={"If-None-Match": light.headers["etag"]}).status_code == 304


def test_a_missing_or_outdated_evaluation_says_what_to_do(tmp_path, colour_model):
    never, saved, changed = (colour_model(name=name) for name in ("never", "saved", "changed"))
    data = tinted(tmp_path / "data", {"red": ((200, 0, 0), 3)})
    printed = json.loads(tenfold("evaluate", data, "--model", saved, "--save", "--json").stdout)
    proto = onnx.load(saved)
    proto.graph.initializer[-1].raw_data = b"\0\0\x80\x3f" + proto.graph.initializer[-1].raw_data[4:]
    onnx.save(proto, changed)
    with serve(tmp_path, model=f"{never},{saved},{changed}") as server:
        assert server.get("/metrics?model=saved").json() == printed
        assert "never been evaluated. On the server, run `tenfold evaluate" in problem(server.get("/metrics"), 404)
        assert "has changed" in problem(server.get("/metrics/top-k.png?model=changed"), 404)
        assert "tenfold_model_info" in server.get("/metrics?format=prometheus").text


@pytest.mark.parametrize("workers", [1, 2])
def test_counters_add_up_and_hold_nothing_from_clients(tmp_path, workers):
    with serve(tmp_path, workers=workers) as server:
        for body in [CAT] * 12 + [COFFEE] * 5 + [b"text"] * 3:
            httpx.post(f"{server.url}/classify", content=body, trust_env=False)  # a new connection each time
        for path in ["/EVIL", "/models/EVIL", "/classify?model=EVIL", "/static/EVIL", "/metrics/EVIL.png"]:
            server.post(path, content=CAT)
        text = server.get("/metrics?format=prometheus").text
        expected = {
            'tenfold_requests_total{route="/classify",status="200"}': 17,
            'tenfold_requests_total{route="/classify",status="415"}': 3,
            'tenfold_requests_total{route="/models/{name}",status="404"}': 1,
            'tenfold_request_duration_seconds_count{route="/classify"}': 21,
            'tenfold_predictions_total{label="cat",model="default"}': 12,
            'tenfold_predictions_total{label="unknown",model="default"}': 5,
            'tenfold_batch_size_sum{model="default"}': 17,
        }
        assert {series: server.sample(series) for series in expected} == expected
    assert "EVIL" not in text
    assert text.count("tenfold_model_info{") == 2
    subprocess.run([program("promtool"), "check", "metrics"], input=text.encode(), check=True)


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_each_request_is_one_log_line_with_its_id(tmp_path, log_format):
    with serve(tmp_path, log_format=log_format) as server:
        made = server.post("/classify", files={"f": ("private.png", CAT)}).headers["x-request-id"]
        assert server.get("/a%0Ab", headers={"X-Request-ID": "mine-1"}).headers["x-request-id"] == "mine-1"
        assert " " not in server.get("/models", headers={"X-Request-ID": "a status=1"}).headers["x-request-id"]
    (line,) = [line for line in server.log.splitlines() if made in line]
    assert "private" not in server.log
    if log_format == "json":
        assert json.loads(line).items() >= {"id": made, "path": "/classify", "status": 200}.items()
        assert all(json.loads(each)["time"] for each in server.log.splitlines())
    else:
        assert "path=/classify status=200" in line
        assert "id=mine-1 method=GET path=/a%0Ab status=404" in server.log

"""The shipped configuration, run by the real programs on loopback."""

import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import httpx
import kubernetes_validate
import pytest
import yaml

from app.settings import read_settings
from tests.pictures import encode, flat, photo
from tests.support import CAT, ROOT, environment, free_port, problem, program, running, serve, wait_for, with_clients

DEPLOY = ROOT / "deploy"
COMPOSE_HOSTS = re.search(r"ALLOWED_HOSTS:-(.*)}", (DEPLOY / "service.yml").read_text())[1]


def answers(client, path):
    with suppress(httpx.TransportError):
        return client.get(path).is_success


@contextmanager
def nginx_before(tmp_path, *settings):
    with ExitStack() as stack:
        replicas, port = [stack.enter_context(serve(tmp_path, **each)) for each in settings], free_port()
        text = (DEPLOY / "nginx.conf").read_text().replace("/tmp/", f"{tmp_path}/")
        entry = next(line for line in text.splitlines() if "server tenfold:8000" in line)
        text = text.replace(entry, "\n".join(entry.replace("tenfold:8000", f"127.0.0.1:{r.port}") for r in replicas))
        (tmp_path / "nginx.conf").write_text(text.replace("listen 8080", f"listen 127.0.0.1:{port}"))
        alone = "daemon off; master_process off;"  # so that it stays the user who owns the folder
        stack.enter_context(running([program("nginx"), "-e", "stderr", "-c", tmp_path / "nginx.conf", "-g", alone]))
        client = stack.enter_context(httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False))
        wait_for((tmp_path / "nginx.pid").exists)  # it is written once the port is open
        yield client, replicas


@pytest.fixture
def behind_nginx(tmp_path):
    with nginx_before(tmp_path, *[{"drain_seconds": 1, "allowed_hosts": COMPOSE_HOSTS}] * 2) as both:
        yield both


def test_nginx_tries_the_next_replica_on_503(tmp_path):
    with nginx_before(tmp_path, {"max_connections": 1}, {}) as (client, (full, _)), full.connect():
        for path in ["/classify", "/classify/batch"] * 4:
            assert '"label":"cat"' in client.post(path, files={"f": CAT}).text
        wait_for(lambda: "status=503" in full.log)


def test_compose_answers_for_its_own_names_only(behind_nginx):
    client, _ = behind_nginx
    hosts = ["localhost:8000", "tenfold:8000", "nginx:8080", "172.18.0.3:8000", "evil.example:8000"]
    assert [client.get("/models", headers={"Host": host}).status_code for host in hosts] == [200] * 4 + [421]


def test_a_60_mb_photo_passes_through_nginx(behind_nginx):
    client, _ = behind_nginx
    large = encode(photo((5480, 3650)), "TIFF")
    assert len(large) > 60e6
    assert client.post("/classify", files={"file": large}).json()["label"] == "cat"
    assert "64 MiB" in problem(client.post("/classify", content=bytes(66 << 20)), 413)
    results = client.post("/classify/batch", files=[("f", large)] * 3).json()["results"]
    assert [result["label"] for result in results] == ["cat"] * 3


@pytest.mark.parametrize("stop", ["terminate", "kill"])
def test_stopping_a_replica_under_load_fails_no_request(behind_nginx, stop):
    (client, replicas), statuses, done, body = behind_nginx, [], threading.Event(), flat("red")

    def hammer():
        while not done.is_set():
            statuses.append(client.post("/classify", content=body).status_code)

    with ThreadPoolExecutor(8) as pool, ExitStack() as stack:
        stack.callback(done.set)
        clients = [pool.submit(hammer) for _ in range(8)]
        wait_for(lambda: all(r.sample('tenfold_requests_total{route="/classify",status="200"}') > 50 for r in replicas))
        getattr(replicas[0].process, stop)()
        replicas[0].process.wait(20)
        count = len(statuses)
        wait_for(lambda: len(statuses) > count + 200)
    assert [client.exception() for client in clients] == [None] * 8
    assert set(statuses) == {200}


def test_prometheus_scrapes_each_replica(tmp_path):
    subprocess.run([program("promtool"), "check", "config", DEPLOY / "prometheus.yml"], check=True)
    with ExitStack() as stack:
        replicas, port = [stack.enter_context(serve(tmp_path, api_key="k")) for _ in range(2)], free_port()
        for replica in replicas:
            assert replica.post("/classify", content=CAT, headers={"Authorization": "Bearer k"}).is_success
        config = yaml.safe_load((DEPLOY / "prometheus.yml").read_text())
        (job,) = config["scrape_configs"]
        del job["dns_sd_configs"]  # Compose's DNS is not here
        job["static_configs"] = [{"targets": [f"127.0.0.1:{replica.port}" for replica in replicas]}]
        job |= {"authorization": {"credentials": "k"}, "scrape_interval": "1s"}
        (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(config | {"rule_files": [str(DEPLOY / "alerts.yml")]}))
        stack.enter_context(
            running(
                [
                    program("prometheus"),
                    f"--config.file={tmp_path}/prometheus.yml",
                    f"--storage.tsdb.path={tmp_path}/data",
                    f"--web.listen-address=127.0.0.1:{port}",
                ]
            )
        )
        client = stack.enter_context(httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False))
        wait_for(lambda: answers(client, "/-/ready"))

        def cats():
            found = client.get("/api/v1/query", params={"query": 'tenfold_predictions_total{label="cat"}'})
            return [series["value"][1] for series in found.json()["data"]["result"]]

        assert wait_for(lambda: len(cats()) == 2 and cats()) == ["1", "1"]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_kubernetes_manifests_fit_the_schemas():
    documents = list(yaml.safe_load_all((DEPLOY / "kubernetes.yaml").read_text()))
    assert {"Deployment", "Service", "HorizontalPodAutoscaler"} <= {document["kind"] for document in documents}
    for document in documents:
        kubernetes_validate.validate(document, "1.35", strict=True)
    (container,) = documents[0]["spec"]["template"]["spec"]["containers"]
    (key,) = [each for each in container["env"] if each["name"] == "TENFOLD_API_KEY"]
    assert not key["valueFrom"]["secretKeyRef"].get("optional")


def test_a_service_named_tenfold_does_not_break_the_settings(monkeypatch):
    for name, value in {
        "PORT": "tcp://10.0.0.1:80",
        "SERVICE_HOST": "10.0.0.1",
        "PORT_80_TCP_PORT": "80",
    }.items():
        monkeypatch.setenv(f"TENFOLD_{name}", value)
    assert (read_settings().port, read_settings().host) == (8000, "127.0.0.1")


def test_the_health_check(server):
    for port, status in [(server.port, 0), (free_port(), 1)]:
        command = [sys.executable, "-I", "-m", "app.healthcheck"]
        assert subprocess.run(command, env=environment(port=port), capture_output=True).returncode == status


def test_the_inference_service_fits_kserves_schema(server):
    manifest = yaml.safe_load((DEPLOY / "kserve.yaml").read_text())
    assert with_clients("kserve_schema.py", DEPLOY / "kserve.yaml") == manifest
    (container,) = manifest["spec"]["predictor"]["containers"]
    assert server.get(container["readinessProbe"]["httpGet"]["path"]).is_success

import pytest
from starlette.testclient import TestClient

from app.main import create_app
from app.settings import Settings
from tests.support import (
    CAT,
    head,
    problem,
    read_response,
    serve,
)


def test_the_key_guards_all_but_probes_and_pages(tmp_path):
    with serve(tmp_path, api_key="sécret\n") as server:
        for path in ["/healthz", "/readyz", "/", "/docs", "/openapi.json", "/static/page.js"]:
            assert server.get(path).status_code == 200
        paths = server.get("/openapi.json").json()["paths"]
        for path in set(paths) - {"/healthz", "/readyz", "/v2/health/live", "/v2/health/ready"}:
            for response in (server.request(method, path) for method in paths[path]):
                assert response.status_code == 401 and "Bearer" in response.text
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


def status_for(server, host, path="/models"):
    return server.get(path, headers={"Host": host}).status_code


def test_on_loopback_with_no_key_a_foreign_host_is_refused(server):
    for host in ["localhost", "LOCALHOST.:80", "app.localhost:1", "127.0.0.1:8000", "[::1]:8000", "192.0.2.7"]:
        assert status_for(server, host) == 200
    for host in ["evil.example", "localhost.evil.example", "127.0.0.1.evil.example:8000"]:
        assert [status_for(server, host, path) for path in ("/models", "/", "/healthz")] == [421, 421, 200]
    assert "TENFOLD_ALLOWED_HOSTS" in problem(server.post("/classify", headers={"Host": "a.example"}), 421)


@pytest.mark.parametrize(
    ("settings", "statuses"),
    [
        ({"allowed_hosts": "A.example:443"}, [200, 421]),
        ({"allowed_hosts": "*"}, [200, 200]),
        ({"api_key": "k"}, [200, 200]),
        ({"host": "0.0.0.0"}, [200, 200]),
        ({"host": "0.0.0.0", "allowed_hosts": "a.example"}, [200, 421]),
    ],
)
def test_who_else_may_be_named(settings, statuses):
    with TestClient(create_app(Settings(model="classic", **settings)), "http://127.0.0.1") as client:
        assert [status_for(client, host, "/") for host in ("a.example", "b.example")] == statuses

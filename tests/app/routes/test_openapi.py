import subprocess
from pathlib import Path

from jsonschema_rs import validate

from tests.support import CAT, TENFOLD, serve


def test_schemathesis_finds_nothing(tmp_path):
    # A picture cannot be described in a schema, so valid requests may be refused, and raw bodies take any type.
    options = [
        "--seed=0",
        "-n15",
        "--exclude-checks=positive_data_acceptance",
        "--phases=coverage,fuzzing",
        "--no-color",
    ]
    with serve(tmp_path, feedback=tmp_path / "feedback") as server:
        command = [Path(TENFOLD).with_name("schemathesis"), "run", f"{server.url}/openapi.json", *options]
        done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, timeout=240)
    assert done.returncode == 0, done.stdout


def test_real_answers_match_the_schema(server):
    schema = server.get("/openapi.json").json()
    for path, count in [("/classify", 1), ("/classify/batch", 2), ("/layers", 1), ("/models/{name}", 1)]:
        response = server.post(path.format(name="default"), files=[("f", CAT), ("f", b"text")][:count])
        declared = schema["paths"][path]["post"]["responses"]["200"]["content"]["application/json"]["schema"]
        assert response.is_success and declared
        validate(declared | {"components": schema["components"]}, response.json())


def test_a_generated_client_can_send_a_key_even_if_this_server_has_none(server):
    schema = server.get("/openapi.json").json()
    assert schema["components"]["securitySchemes"] == {"key": {"type": "http", "scheme": "bearer"}}
    assert schema["security"] == [{"key": []}, {}]
